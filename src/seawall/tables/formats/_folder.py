"""A folder or a glob of Parquet files, as Spark, Dask and databases write one table."""

import glob
import os
import re
from collections.abc import Collection
from fnmatch import fnmatch
from itertools import groupby
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from seawall._core import InputError, listed, quoted

_SUFFIXES = (".parquet", ".pq", ".parq")
_GZIPPED = tuple(f"{suffix}.gz" for suffix in _SUFFIXES)
# In these a log says which files hold the current rows. Polars reads them only through large optional packages.
_VERSIONED_TABLES = {
    "_delta_log": ("a Delta Lake table", "polars.read_delta"),
    "metadata/*.metadata.json*": ("an Iceberg table", "polars.scan_iceberg"),
    ".hoodie": ("a Hudi table", "a Hudi client"),
}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_PATH = "\0path"

_Schema = dict[str, pl.DataType]
_Keys = dict[str, str | None]


def parquet_paths(source: Any) -> list[str]:
    """List the parts in the order of their numbered names. There are none unless ``source`` is a folder or a glob."""
    if not isinstance(source, str | os.PathLike):
        return []
    path = os.path.expanduser(source)
    if os.path.isfile(path) or not (os.path.isdir(path) or glob.has_magic(path)):
        return []
    found = _matches(os.path.join(glob.escape(path), "**") if os.path.isdir(path) else path)
    _refuse_versioned_table(found, source)
    packed = [each for each in found if each.lower().endswith(_GZIPPED)]
    if packed:
        raise InputError(f"Cannot read {source}: its part {min(packed)} is gzipped. Unpack it, as gunzip does.")
    files = [each for each in found if os.path.isfile(each) and _is_parquet(each)]
    if found and not files:
        raise InputError(
            f"Cannot read {source}: it holds no Parquet file, and a folder or glob is read only as Parquet. "
            "Name one file, or convert them."
        )
    return sorted(files, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(20), each))


def _matches(pattern: str) -> set[str]:
    """A wildcard passes over bookkeeping such as _temporary, unless the pattern spells the underscore out."""
    parts = Path(pattern).parts
    depth = next(at for at, part in enumerate(parts) if glob.has_magic(part))
    spelled_out = [part for part in parts[depth:] if part.startswith("_")]

    def is_passed_over(name: str) -> bool:
        return _is_bookkeeping(name) and not any(fnmatch(name, part) for part in spelled_out)

    found = glob.glob(pattern, recursive=True)
    return {each for each in found if not any(map(is_passed_over, Path(each).parts[depth:]))}


def _is_bookkeeping(name: str) -> bool:
    return name.startswith("_") and "=" not in name


def _is_parquet(path: str) -> bool:
    """A damaged part counts, so that it is refused and not passed over."""
    if path.lower().endswith(_SUFFIXES) or not os.access(path, os.R_OK):
        return True
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1" and not _is_bookkeeping(os.path.basename(path))


def _refuse_versioned_table(paths: Collection[str], source: Any) -> None:
    folders = {folder for path in paths for folder in Path(os.path.abspath(path)).parents}
    for folder in sorted(folders):
        for sign, (what, reader) in _VERSIONED_TABLES.items():
            if glob.glob(sign, root_dir=folder):
                raise InputError(
                    f"Cannot read {source}: {folder} is {what}, whose files also hold rows that were deleted or "
                    f"replaced. Read it with {reader}, and pass the frame or save it as Parquet."
                )


def scan_files(files: IO[bytes] | list[str], int96: Collection[str] = (), **options: Any) -> pl.LazyFrame:
    """The ``int96`` columns are read in microseconds, since nanoseconds reach only from 1677 to 2262."""
    options |= {"glob": False, "hive_partitioning": False}
    if int96:
        schema = pl.scan_parquet(files, glob=False, hive_partitioning=False).collect_schema()
        options["schema"] = {name: pl.Datetime("us") if name in int96 else dtype for name, dtype in schema.items()}
    return pl.scan_parquet(files, **options)


def scan_parts(paths: list[str], name: str, int96: Collection[str] = ()) -> pl.LazyFrame:
    """Folders such as ``year=2024`` give columns. A column may be whole in one part, and empty or not in the next."""
    folders = [os.path.dirname(os.path.abspath(each)) for each in paths]
    root = name if os.path.isdir(name) else os.path.commonpath(folders)
    schemas = {path: _schema(path, name) for path in paths}
    keys = {path: _keys(os.path.relpath(path, root)) for path in paths}
    _check_same_columns({path: {*keys[path], *schemas[path]} for path in paths}, name)
    _check_same_types(schemas, name)
    scans = []
    # The time to plan a concatenation grows with the square of its scans, so like files share one.
    for schema, group in groupby(paths, key=schemas.__getitem__):
        run = list(group)
        added = [key for key in keys[run[0]] if key not in schema]
        scan = scan_files(run, int96, include_file_paths=_PATH if added else None)
        values = (_by_path({path: keys[path][key] for path in run}).alias(key) for key in added)
        scans.append(scan.with_columns(values).drop(_PATH, strict=False))
    return pl.concat(scans, how="diagonal_relaxed")


def _by_path(values: dict[str, str | None]) -> pl.Expr:
    """polars may spell a path with either kind of slash."""
    paths = [path.replace("\\", "/") for path in values]
    own = pl.col(_PATH).str.replace_all("\\", "/", literal=True)
    return own.replace_strict(paths, list(values.values()), return_dtype=pl.String)


def _check_same_columns(columns: dict[str, set[str]], name: str) -> None:
    first = next(iter(columns))
    for path in columns:
        for has, lacks in ((first, path), (path, first)):
            if not columns[has] <= columns[lacks]:
                raise InputError(
                    f"{name}: {has} has {listed(sorted(columns[has] - columns[lacks]))}, which {lacks} lacks. "
                    "Give files with the same columns, by a glob if need be."
                )


def _check_same_types(schemas: dict[str, _Schema], name: str) -> None:
    for column in next(iter(schemas.values())):
        kinds = {_kind(schema[column]): path for path, schema in schemas.items() if column in schema}
        kinds.pop("Null", None)
        if len(kinds) > 1:
            where = " and ".join(f"{kind} in {path}" for kind, path in list(kinds.items())[:2])
            raise InputError(f"{name}: column {quoted(column)} holds {where}. Save it with one type.")


def _schema(path: str, name: str) -> _Schema:
    try:
        return dict(scan_files([path]).collect_schema())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read {name}: {path} is unreadable, cut short or damaged. Copy it again.") from error


def _keys(path: str) -> _Keys:
    pairs = (each.partition("=") for each in os.path.dirname(path).split(os.sep))
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, sign, value in pairs if sign}


def _kind(dtype: pl.DataType) -> str:
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if dtype.is_numeric():
        return "numbers"
    return "dates" if dtype in (pl.Date, pl.Datetime) else str(dtype.base_type())
