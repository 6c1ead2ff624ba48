"""A column of any stored type as Int64, Float64, String, Date or Datetime."""

import datetime
import uuid
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from seawall._core import is_missing
from seawall.tables.formats._extensions import unwrapped


def plain(column: pl.Series) -> pl.Series:
    """Times are in UTC, and durations in seconds."""
    column = unwrapped(column)
    dtype = column.dtype
    if dtype.is_integer():
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_decimal():  # whole ones can be keys, which doubles would merge
        is_whole = dtype == pl.Decimal(getattr(dtype, "precision", None), 0)
        return plain(column.cast(pl.Int128)) if is_whole else column.cast(pl.Float64)
    if dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if isinstance(dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return from_values(column.to_list()).alias(column.name)
    return column if dtype == pl.Date else column.cast(pl.String)


def from_pandas_column(column: Any) -> pl.Series:
    """Without polars' own conversion, which needs pyarrow."""
    if (arrow := getattr(column.dtype, "pyarrow_dtype", None)) is not None:  # pandas fails on some of Arrow's types
        stored = column.array.__arrow_array__()
        return from_values(list(stored.to_numpy()) if getattr(arrow, "tz", None) else stored.to_pylist())
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return plain(pl.Series(column.to_numpy(np.float64 if column.dtype.kind == "f" else None)))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return plain(pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]")))
    return from_values([None if gap else value for value, gap in zip(column.tolist(), column.isna(), strict=True)])


def from_values(values: list[Any]) -> pl.Series:
    """Python objects, which keep their type if they share one."""
    if not set(map(type, values)) <= {str, int, type(None)}:
        values = list(map(_simple, values))
    kinds = set(map(type, values)) - {type(None)}

    def are_all(wanted: Any) -> bool:
        return bool(kinds) and all(issubclass(kind, wanted) and kind is not bool for kind in kinds)

    if kinds == {datetime.date}:
        return pl.Series(values, dtype=pl.Date)
    if are_all(datetime.date):
        return pl.Series([value and _in_utc(value) for value in values], dtype=pl.Datetime("us"))
    text = pl.Series([None if value is None else as_text(value) for value in values], dtype=pl.String)
    if are_all(int | np.integer):
        whole = text.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == text.null_count() else text
    return text.cast(pl.Float64, strict=False) if are_all(int | float | Decimal | np.number) else text


def _simple(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if hasattr(value, "tolist") and not isinstance(value, np.generic):  # an array or a tensor
        value = value.tolist()
    if value.is_nan() if isinstance(value, Decimal) else is_missing(value):
        return None
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    return value.total_seconds() if isinstance(value, datetime.timedelta) else value


def _in_utc(moment: datetime.date) -> datetime.datetime:
    if not isinstance(moment, datetime.datetime):
        return datetime.datetime.combine(moment, datetime.time())
    return datetime.datetime.combine(moment.date(), moment.time()) - (moment.utcoffset() or datetime.timedelta())


def as_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, datetime.date):
        return value.isoformat()
    text = _bytes_as_text(value) if isinstance(value, bytes) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _bytes_as_text(value: bytes) -> str:
    """polars gives text, UUIDs and other bytes one type, so each cell is told by its content."""
    text = value.decode(errors="surrogateescape")
    if "".join(text.split()).isprintable():
        return text
    return str(uuid.UUID(bytes=value)) if len(value) == 16 else f"0x{value.hex()}"
