"""Several Parquet files as one table."""

import os
from itertools import groupby
from urllib.parse import unquote

import polars as pl

from seawall._core import InputError, listed, quoted

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def scan_parts(paths: list[str], name: str) -> pl.LazyFrame:
    """Folders such as ``year=2024`` give columns. A column may be whole in one part, and empty or not in the next."""
    root = os.path.commonpath([os.path.dirname(os.path.abspath(each)) for each in paths])
    root = os.path.abspath(name) if os.path.isdir(name) else root
    layouts = [(_schema(path, name), _keys(os.path.relpath(path, root))) for path in paths]
    first = layouts[0][1] | layouts[0][0]
    for path, (schema, keys) in zip(paths, layouts, strict=True):
        if odd := first.keys() ^ (keys | schema).keys():
            has, lacks = (paths[0], path) if odd & first.keys() else (path, paths[0])
            raise InputError(
                f"{name}: {has} has {listed(sorted(odd & first.keys() or odd))}, which {lacks} lacks. "
                "Give files with the same columns, by a glob if need be."
            )
    for column in layouts[0][0]:
        kinds = {
            _kind(schema[column]): path for path, (schema, _) in zip(paths, layouts, strict=True) if column in schema
        }
        kinds.pop("Null", None)
        if len(kinds) > 1:
            where = " and ".join(f"{kind} in {path}" for kind, path in list(kinds.items())[:2])
            raise InputError(f"{name}: column {quoted(column)} holds {where}. Save it with one type.")
    scans = []
    for (schema, keys), run in groupby(zip(layouts, paths, strict=True), key=lambda each: each[0]):
        scan = pl.scan_parquet([path for _, path in run], glob=False, hive_partitioning=False)
        added = (pl.lit(value, pl.String).alias(key) for key, value in keys.items() if key not in schema)
        scans.append(scan.with_columns(added))
    return pl.concat(scans, how="diagonal_relaxed")


def _schema(path: str, name: str) -> dict[str, pl.DataType]:
    try:
        return dict(pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_schema())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read {name}: {path} is unreadable, cut short or damaged. Copy it again.") from error


def _keys(path: str) -> dict[str, str | None]:
    pairs = (each.partition("=") for each in os.path.dirname(path).split(os.sep))
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, sign, value in pairs if sign}


def _kind(dtype: pl.DataType) -> str:
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    return "numbers" if dtype.is_numeric() else "dates" if dtype in (pl.Date, pl.Datetime) else str(dtype.base_type())
