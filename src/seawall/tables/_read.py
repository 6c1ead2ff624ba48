"""The one reader of tables."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from seawall._core._errors import InputError
from seawall.tables._reading import Reading
from seawall.tables._table import Table

_MISSING = ["", "NA", "NaN", "nan"]


def read_table(source: Any, reading: Reading | None = None, *, types: Mapping[str, str] | None = None) -> Table:
    """Read a CSV file or a data frame. ``types`` fixes columns as "number" or "text"; the rest are inferred."""
    if isinstance(source, str | os.PathLike):
        name, frame = str(source), _read_csv(Path(source))
    elif isinstance(source, pl.DataFrame):
        name, frame = "The table", source
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        columns = {str(key): source[key].astype(object).where(source[key].notna(), None).tolist() for key in source}
        name, frame = "The table", pl.DataFrame(columns, strict=False)
    else:
        raise InputError(f"A table must be a path or a pandas or polars frame, got {type(source).__name__}.")
    return Table(pl.DataFrame([_typed(column, (types or {}).get(column.name), name) for column in frame]), name)


def _read_csv(path: Path) -> pl.DataFrame:
    try:
        return pl.read_csv(path.read_bytes(), infer_schema=False)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {path} as CSV: {str(error).splitlines()[0]}. Save it as UTF-8 CSV.") from error


def _typed(column: pl.Series, kind: str | None, table: str) -> pl.Series:
    text = column.cast(pl.String)
    text = text.set(text.is_in(_MISSING).fill_null(False), None)
    numbers = text.cast(pl.Float64, strict=False)
    bad = text.is_not_null() & ~numbers.is_finite().fill_null(False)
    if kind == "text" or (kind is None and numbers.null_count() > text.null_count()):
        return text
    if bad.any():
        row = bad.arg_true()[0]
        raise InputError(
            f"{table}: column {column.name!r} must hold finite numbers, but row {row + 1} has {text[row]!r}. "
            "Correct the cell, or leave it empty."
        )
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == text.null_count() else numbers
