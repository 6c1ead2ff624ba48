"""Arrow's rarer types: which cannot be read, and the others as the text that pandas would show."""

import json
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, quoted

# A period is stored as a count of these from 1970, as NumPy's dates are.
_PERIODS = {"Y-DEC": "Y", "A-DEC": "Y", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s"}
_BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def unreadable_type(dtype: pl.DataType) -> str | None:
    """What a column of this type holds, if it cannot be read."""
    if isinstance(dtype, pl.Decimal) and dtype.precision > 38:
        return f"decimals of {dtype.precision} digits, and the limit is 38"
    if isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period":
        frequency = _setting(dtype, "freq")
        return None if frequency in (*_PERIODS, "Q-DEC") else f"pandas periods of the frequency {frequency}"
    parts = _parts(dtype)
    if any(map(has_bare_offset, parts)):
        return "nested times whose zone has no name"
    return next(filter(None, map(unreadable_type, parts)), None)


def has_bare_offset(dtype: Any) -> bool:
    """A zone such as +05:30, which polars cannot work with."""
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    return zone is not None and (zone == "Z" or zone.startswith(("+", "-")))


def _parts(dtype: pl.DataType) -> list[Any]:
    if isinstance(dtype, pl.BaseExtension):
        return [dtype.ext_storage()]
    if isinstance(dtype, pl.Struct):
        return [each.dtype for each in dtype.fields]
    return [getattr(dtype, part) for part in ("inner", "key", "value") if hasattr(dtype, part)]


def unwrapped(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return column
    if what := unreadable_type(dtype):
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
