"""A column of any stored type as Int64, a float, Boolean, String, Date or Datetime."""

import datetime
import json
import uuid
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, is_missing, quoted

# A period is stored as a count of these from 1970, as NumPy's dates are.
_PERIODS = {"Y-DEC": "Y", "A-DEC": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s"}
_BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}
_MOST_DECIMAL_DIGITS = 38  # polars' limit


def plain(column: pl.Series) -> pl.Series:
    """Convert a polars column. Times are given in UTC, and durations in seconds."""
    column = unwrapped(column)
    dtype = column.dtype
    if dtype.is_integer():
        return _as_int64_or_text(column)
    if dtype.is_decimal():  # whole ones can be keys, which doubles would merge
        is_whole = dtype == pl.Decimal(getattr(dtype, "precision", None), 0)
        return plain(column.cast(pl.Int128)) if is_whole else column.cast(pl.Float64)
    if dtype.is_numeric():
        return (column if dtype == pl.Float32 else column.cast(pl.Float64)).fill_nan(None)
    if isinstance(dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return from_values(column.to_list()).alias(column.name)
    return column if dtype in (pl.Date, pl.Boolean) else column.cast(pl.String)


def from_pandas_column(column: Any) -> pl.Series:
    """Convert a pandas column without polars' own conversion, which needs pyarrow."""
    if getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32:
        return plain(pl.Series(column.to_numpy(np.float32, na_value=np.nan)))
    arrow = getattr(column.dtype, "pyarrow_dtype", None)
    if arrow is not None:  # pandas fails on some of Arrow's types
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
    """Convert Python objects, which keep their type if they share one."""
    if not set(map(type, values)) <= {str, int, type(None)}:
        values = list(map(_simple, values))
    kinds = set(map(type, values)) - {type(None)}

    if not kinds:
        return pl.Series(values, dtype=pl.String)
    if kinds <= {bool, np.bool_}:
        return pl.Series([None if value is None else bool(value) for value in values], dtype=pl.Boolean)
    if kinds == {datetime.date}:
        return pl.Series(values, dtype=pl.Date)
    if _are_all(kinds, datetime.date):
        return pl.Series([value and _in_utc(value) for value in values], dtype=pl.Datetime("us"))
    text = pl.Series([None if value is None else as_text(value) for value in values], dtype=pl.String)
    if _are_all(kinds, int | np.integer):
        return _as_int64_or_text(text)
    return text.cast(pl.Float64, strict=False) if _are_all(kinds, int | float | Decimal | np.number) else text


def _are_all(kinds: set[type], wanted: Any) -> bool:
    return bool not in kinds and all(issubclass(kind, wanted) for kind in kinds)


def _as_int64_or_text(integers: pl.Series) -> pl.Series:
    narrow = integers.cast(pl.Int64, strict=False)
    return narrow if narrow.null_count() == integers.null_count() else integers.cast(pl.String)


def _simple(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if hasattr(value, "tolist") and not isinstance(value, np.generic):  # an array or a tensor
        value = value.tolist()
    is_gap = value.is_nan() if isinstance(value, Decimal) else is_missing(value)
    if is_gap:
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


def unreadable_type(dtype: pl.DataType) -> str | None:
    """Say what a column of this type holds, if it cannot be read."""
    if isinstance(dtype, pl.Decimal) and dtype.precision > _MOST_DECIMAL_DIGITS:
        return f"decimals of {dtype.precision} digits, and the limit is {_MOST_DECIMAL_DIGITS}"
    if isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period":
        frequency = _setting(dtype, "freq")
        return None if frequency in (*_PERIODS, "Q-DEC") else f"pandas periods of the frequency {frequency}"
    parts = _parts(dtype)
    if any(map(has_bare_offset, parts)):
        return "nested times whose zone has no name"
    return next(filter(None, map(unreadable_type, parts)), None)


def has_bare_offset(dtype: Any) -> bool:
    """Whether it has a zone such as +05:30, which polars cannot work with."""
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    return zone is not None and (zone == "Z" or zone.startswith(("+", "-")))


def _parts(dtype: pl.DataType) -> list[Any]:
    if isinstance(dtype, pl.BaseExtension):
        return [dtype.ext_storage()]
    if isinstance(dtype, pl.Struct):
        return [each.dtype for each in dtype.fields]
    return [getattr(dtype, part) for part in ("inner", "key", "value") if hasattr(dtype, part)]


def unwrapped(column: pl.Series) -> pl.Series:
    """Turn Arrow's extension types into their storage, or into the text that pandas would show."""
    dtype = column.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return column
    what = unreadable_type(dtype)
    if what:
        raise InputError(f"Column {quoted(column.name)} holds {what}. Give it as dates or text.")
    stored = column.ext.storage()
    match dtype.ext_name():
        case "pandas.period":
            return _periods(stored, _setting(dtype, "freq"))
        case "pandas.interval":
            opening, closing = tuple(_BRACKETS[_setting(dtype, "closed")])
            ends = (stored.struct.field(end) for end in ("left", "right"))
            texts = [
                None if low is None else f"{opening}{low}, {high}{closing}" for low, high in zip(*ends, strict=True)
            ]
            return pl.Series(column.name, texts, pl.String)
        case "arrow.bool8":
            return stored != 0
    return stored


def _setting(dtype: pl.BaseExtension, name: str) -> str:
    return str(json.loads(dtype.ext_metadata() or "{}").get(name))


def _periods(counts: pl.Series, frequency: str) -> pl.Series:
    if frequency == "Q-DEC":
        return (counts // 4 + 1970).cast(pl.String) + "Q" + (counts % 4 + 1).cast(pl.String)
    unit = _PERIODS[frequency]
    moments = counts.fill_null(0).to_numpy().astype(f"M8[{unit}]").astype(f"M8[{unit.replace('h', 'm')}]")
    text = pl.Series(counts.name, np.datetime_as_string(moments), pl.String)
    return text.str.replace("T", " ").set(counts.is_null(), None)
