"""Sources whose columns come with names and types: data frames, Parquet and JSON."""

import datetime
import json
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.tables.grid import own_names
from seawall.tables.reading import Job, check_size


def from_polars(frame: pl.DataFrame, job: Job) -> pl.DataFrame:
    return _assemble([plain(column) for column in frame], frame.columns, job)


def from_pandas(frame: Any, job: Job) -> pl.DataFrame:
    """Column by column, since polars' own conversion needs pyarrow."""
    check_size(job.name, *frame.shape)
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return _assemble([plain(_from_pandas_column(column)) for _, column in frame.items()], names, job)


def read_json(content: bytes, job: Job) -> pl.DataFrame:
    """JSON Lines, or one array of objects. polars' reader fails on a key whose type changes."""
    text, decoder, rows, end = content.decode("utf-8-sig").rstrip(), json.JSONDecoder(strict=False), [], 0
    while end < len(text):
        while text[end] in " \t\r\n":
            end += 1
        try:
            value, end = decoder.raw_decode(text, end)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", text.count("\n", 0, end) + 1)
            raise InputError(f"{job.name}: line {line:,} is not valid JSON. Correct it or remove it.") from error
        rows += value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{job.name} holds JSON values that are not objects. Write one object for each row.")
    names = list({name: None for row in rows for name in row})
    check_size(job.name, len(rows), len(names))
    return _assemble([_from_values([row.get(name) for row in rows]) for name in names], names, job)


def _assemble(columns: list[pl.Series], names: Sequence[str], job: Job) -> pl.DataFrame:
    if not columns:
        raise InputError(f"{job.name} is empty. Give a table with at least one column.")
    check_size(job.name, len(columns[0]), len(columns))
    given = job.reading.names
    if given is not None and len(given) != len(names):
        raise InputError(f"{job.name} has {len(names)} columns, but {len(given)} names were given. Give one for each.")
    return pl.DataFrame(dict(zip(own_names(list(given or names), job), columns, strict=True)))


def plain(column: pl.Series) -> pl.Series:
    """As Int64, Float64, String, Date, or Datetime in UTC."""
    dtype = column.dtype
    if dtype.is_integer():
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if isinstance(dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return _from_values(column.to_list())
    return column if dtype == pl.Date else column.cast(pl.String)


def _from_pandas_column(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(np.float64 if column.dtype.kind == "f" else None))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]"))
    return _from_values([None if gap else value for value, gap in zip(column.tolist(), column.isna(), strict=True)])


def _from_values(values: list[Any]) -> pl.Series:
    text = pl.Series([None if value is None else _as_text(value) for value in values], dtype=pl.String)
    kinds = {type(value) for value in values if value is not None}
    if kinds and all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        whole = text.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == text.null_count() else text
    if kinds and all(issubclass(kind, int | float | Decimal | np.floating) and kind is not bool for kind in kinds):
        return text.cast(pl.Float64, strict=False)
    return text


def _as_text(value: Any) -> str | None:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
