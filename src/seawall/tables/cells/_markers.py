"""Words, numbers and dates that stand for a missing cell."""

import functools
import re
from itertools import product

import polars as pl

from seawall._core import Note, Option, Private, counted, quoted
from seawall.tables.cells._dates import WrittenDates
from seawall.tables.cells._numbers import AMBIGUOUS_NUMBER
from seawall.tables.reading import Job

_SENTINEL = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-[1-9]00+|-(7{3,}|8{3,}|9{2,}[78])|-32768")
# A number that is rarer than this is more likely a real outlier than a marker.
_FEWEST_SENTINELS, _LEAST_SENTINEL_SHARE = 3, 0.005
_FEWEST_ROWS_TO_REPORT = 5  # a report holds no cell that fewer rows share
_LONGEST_ENUMERATED_MARKER = 8  # letters, which give 256 spellings


def without_markers(column: pl.Series, markers: frozenset[str], job: Job) -> pl.Series:
    """Strip the cells, and make null those that are one of the markers in any letter case."""
    column = column.str.strip_chars()
    cases = _every_case(markers)
    is_marker = column.str.to_lowercase().is_in(list(markers)) if cases is None else column.is_in(cases)
    if job.matches_values and any(marker[-1:].isdigit() for marker in markers):
        is_marker |= column.str.replace(r"^(-?[0-9]+)[.,](0{1,2}|0{4,})$", "$1").is_in(list(markers))
    if not is_marker.any():
        return column
    job.markers_seen.update(column.filter(is_marker).unique())
    return column.set(is_marker.fill_null(False), None)


@functools.lru_cache(8)
def _every_case(markers: frozenset[str]) -> list[str] | None:
    """Looking up every spelling of short markers is twenty times quicker than lowering a column."""
    if max(map(len, markers)) > _LONGEST_ENUMERATED_MARKER:
        return None
    return ["".join(each) for marker in markers for each in product(*({letter, letter.upper()} for letter in marker))]


def are_marked(values: pl.Series, markers: tuple[str, ...], unit: str = "") -> pl.Series:
    """Find the numbers or dates that have the value of a marker, however either is written."""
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
    numbers = (texts + "e-2" if are_percentages else texts).cast(pl.Float64, strict=False).drop_nulls()
    fractional = numbers.filter(numbers != numbers.floor())
    return numbers.append(fractional.cast(pl.Float32).cast(pl.Float64))  # as a file of 32-bit floats holds them


def sentinel_notes(frame: pl.DataFrame) -> list[Note]:
    """Write a note for each column in which a number such as -999 is frequent and far from the rest."""
    notes = []
    for column in frame.select(pl.selectors.numeric()):
        for value in {column.min(), column.max()}:
            text = str(value).removesuffix(".0")
            count = _count_apart(column, float(text)) if _SENTINEL.fullmatch(text) else 0
            if count:
                notes.append(_sentinel_note(column.name, text, count))
    return sorted(notes)


def _sentinel_note(column: str, text: str, count: int) -> Note:
    is_common = count >= _FEWEST_ROWS_TO_REPORT
    return Note(
        f"{quoted(column)} has ",
        Private(text, text if is_common else "one value"),
        f" in {counted(count, 'row')}, far from its other values, and it was read as a number; "
        "if it stands for a missing cell, give ",
        Option("missing", [text] if is_common else None),
        ".",
        column=column,
        casts_doubt=True,
    )


def _count_apart(column: pl.Series, value: float) -> int:
    rest = column.filter(column != value).cast(pl.Float64).to_numpy()
    count = column.count() - len(rest)
    if count < max(_FEWEST_SENTINELS, _LEAST_SENTINEL_SHARE * column.count()) or not len(rest):
        return 0
    low, high = rest.min(), rest.max()
    is_far = max(low - value, value - high) > high - low or value < 0 <= low
    return count if is_far else 0
