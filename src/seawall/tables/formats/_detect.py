"""Which reader a source needs. The content decides, not the name."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import polars as pl

from seawall._core import InputError
from seawall.tables.csv import delimited_parts, read_delimited
from seawall.tables.files import Content, as_utf8, in_memory, parquet_paths, read_bytes
from seawall.tables.formats._frames import from_dict, from_pandas, from_polars, from_rows, read_json
from seawall.tables.formats._parquet import MAGIC, Source, parquet_parts, read_parquet
from seawall.tables.formats._statistical import read_statistical, statistical_format
from seawall.tables.formats._workbook import read_workbook
from seawall.tables.reading import Job, Parts

_Cells = TypeVar("_Cells")


# Past a comment or a code fence, so that the message is about that line and not about commas.
_JSON = re.compile(rb'(\xef\xbb\xbf)?(?:\s*+(?://|```).*+\n)*+\s*(\[\s*)?\{\s*["}]')
_TEXT_ONLY, _GRID_ONLY = ("delimiter", "encoding"), ("header", "skip_rows", "skip_footer")


def source_name(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return "Standard input" if source == "-" else os.fspath(source)
    return "The table"


def read_cells(source: Any, job: Job) -> pl.DataFrame:
    """The rows under their names. Text is still as it was written."""
    return _by_format(source, job, read_parquet, read_delimited, any_size=False)


def cells_in_parts(source: Any, job: Job) -> pl.DataFrame | Parts:
    """As `read_cells`, but in parts where the format allows it."""
    return _by_format(source, job, parquet_parts, delimited_parts, any_size=True)


def _by_format(
    source: Any,
    job: Job,
    parquet: Callable[[Source, Job], _Cells],
    delimited: Callable[[Content, Job], pl.DataFrame | _Cells],
    *,
    any_size: bool,
) -> pl.DataFrame | _Cells:
    """The content decides the format, not the name."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return from_polars(source.lazy().collect(), job)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return from_pandas(source, job)
    if isinstance(source, Mapping):
        return from_dict(source, job)
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        return from_rows(source, job)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "A table must be a path, a pandas or polars frame, a dict, or a list that holds a dict for each row, "
            f"got {type(source).__name__}."
        )
    if paths := parquet_paths(source):
        return parquet(paths, job)
    content = read_bytes(source, job.name, any_size=any_size)
    if content[: len(MAGIC)] == MAGIC:
        return parquet(content, job)
    if content[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        job.applicable = (*_GRID_ONLY, "sheet")
        return read_workbook(in_memory(content, job.name), job)
    if statistical := statistical_format(content):
        job.applicable = ("encoding",)
        return read_statistical(content, *statistical, job)
    content = as_utf8(content, job)
    if job.reading.delimiter is None and _JSON.match(content):
        job.applicable = ("encoding",)
        return read_json(in_memory(content, job.name), job)
    job.applicable = (*_TEXT_ONLY, *_GRID_ONLY)
    return delimited(content, job)


def refuse_unused_overrides(job: Job) -> None:
    for name in (*_TEXT_ONLY, *_GRID_ONLY, "sheet"):
        if name not in job.applicable and getattr(job.reading, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to the format of {job.name}. Leave it out.")


def parquet_source(source: Any) -> Source | None:
    """None unless ``source`` is the path of a Parquet file, or a folder or glob of them. A pipe is left unread."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(path := os.path.expanduser(source)):
        return parquet_paths(source) or None
    try:
        with open(path, "rb") as file:
            is_parquet = file.read(len(MAGIC)) == MAGIC
    except OSError:
        return None  # the reader says why
    return read_bytes(source, source_name(source), any_size=True) if is_parquet else None
