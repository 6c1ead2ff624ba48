"""Numbers and dates that stand for a missing cell."""

import functools
import re

import polars as pl

from seawall._core import counted, quoted
from seawall.tables.cells._dates import WrittenDates
from seawall.tables.cells._numbers import AMBIGUOUS_NUMBER

_SENTINEL = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-[1-9]00+|-(7{3,}|8{3,}|9{2,}[78])|-32768")
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.005


def are_marked(values: pl.Series, markers: tuple[str, ...], unit: str = "") -> pl.Series:
    """Which numbers or dates have the value of a marker, however either is written."""
    marked = _moments(markers) if values.dtype.is_temporal() else _numbers(markers, unit == "%")
    return values.cast(marked.dtype).is_in(marked.implode()).fill_null(False)


@functools.lru_cache(8)
def _moments(markers: tuple[str, ...]) -> pl.Series:
    """A marker whose order is open is matched only as text."""
    written = WrittenDates.of(pl.Series(markers, dtype=pl.String))
    return written.values("ymd").filter(written.parts["order"].is_not_null()).drop_nulls()


@functools.lru_cache(8)
def _numbers(markers: tuple[str, ...], are_percentages: bool) -> pl.Series:
    """A marker such as 1,000 is matched only as text."""
    texts = pl.Series(markers, dtype=pl.String)
    texts = texts.zip_with(texts.str.contains(AMBIGUOUS_NUMBER), texts.str.replace(",", "."))
    numbers = (texts + "e-2" * are_percentages).cast(pl.Float64, strict=False).drop_nulls()
    fractional = numbers.filter(numbers != numbers.floor())
    return numbers.append(fractional.cast(pl.Float32).cast(pl.Float64))  # as a file of 32-bit floats holds them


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
