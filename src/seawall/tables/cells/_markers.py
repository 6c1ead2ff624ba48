"""Numbers and dates that stand for a missing cell."""

import re
from collections.abc import Sequence

import polars as pl

from seawall._core import counted, quoted
from seawall.tables.cells._dates import WrittenDates
from seawall.tables.cells._numbers import WrittenNumbers

_SENTINEL = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-[1-9]00+|-(7{3,}|8{3,}|9{2,}[78])|-32768")
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.005


def are_marked(values: pl.Series, markers: Sequence[str], unit: str = "") -> pl.Series:
    """Which numbers or dates have the value of a marker, however either is written."""
    texts = pl.Series(markers, dtype=pl.String)
    if values.dtype.is_temporal():
        written = WrittenDates.of(texts)
        # A marker whose order is open is matched only as text.
        moments = written.values("ymd").filter(written.parts["order"].is_not_null()).drop_nulls()
        return values.cast(pl.Datetime("us")).is_in(moments.implode()).fill_null(False)
    with_comma = WrittenNumbers.of(texts).values(",", "").cast(pl.Float64)
    numbers = texts.cast(pl.Float64, strict=False).fill_null(with_comma).drop_nulls()
    if unit == "%":
        numbers = (numbers.cast(pl.String) + "e-2").cast(pl.Float64, strict=False).drop_nulls()
    fractional = numbers.filter(numbers != numbers.floor())
    numbers = numbers.append(fractional.cast(pl.Float32).cast(pl.Float64))  # as a file of 32-bit floats holds them
    return values.cast(pl.Float64).is_in(numbers.implode()).fill_null(False)


def sentinel_notes(frame: pl.DataFrame) -> list[str]:
    """A sentence for each column in which a number such as -999 is frequent and far from the rest."""
    notes = []
    for column in (column for column in frame if column.dtype.is_numeric()):
        for value in {column.min(), column.max()}:
            text = str(value).removesuffix(".0")
            if _SENTINEL.fullmatch(text) and (count := _count_apart(column, float(text))):
                notes.append(
                    f"{quoted(column.name)} has {text} in {counted(count, 'row')}, far from its other values, and it "
                    f"was read as a number; if it stands for a missing cell, give --missing={text}."
                )
    return sorted(notes)


def _count_apart(column: pl.Series, value: float) -> int:
    rest = column.filter(column != value).cast(pl.Float64).to_numpy()
    count = column.count() - len(rest)
    if count < max(_FEWEST_ROWS, _LEAST_SHARE * column.count()) or not len(rest):
        return 0
    low, high = rest.min(), rest.max()
    is_far = max(low - value, value - high) > high - low or value < 0 <= low
    return count if is_far else 0
