"""The rows that are no data: totals and remarks below a table, and rows that were skipped by request in training."""

import math
import re
import zlib
from collections.abc import Sequence
from itertools import compress, pairwise

import polars as pl

from seawall._core import Option, Private, counted, quoted
from seawall.tables.cells import PROBE_ROWS, WrittenNumbers, looks_like_number
from seawall.tables.formats._layout import Layout, Row, first_cell, is_text, looks_like_quantity
from seawall.tables.reading import Job

FOOTER_ROWS = 10  # the most that are looked at
_GAP_ROWS = 3  # how far below an empty row a remark may be
_LONGEST_CODE = 4  # a lone cell of this many characters is a row with much missing, and no remark
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|totale|totaal", re.IGNORECASE)
_HEADING = re.compile(r"[^:]{1,30}:( |$)|[*#©†]")  # as in "Source: our books" and "* provisional"
_FEWEST_TERMS = 6  # fewer numbers, over all columns, can add up to the last row by chance
_SUM_TOLERANCE = 1e-3  # the cells may have been rounded after they were added up
_MOST_REMEMBERED = 100


def footer_length(last_rows: Sequence[Row], layout: Layout, job: Job) -> int:
    """Count the last rows to skip, not counting empty ones: by request, as in training, or else by a guess."""
    rows, given, trained = _filled(last_rows), job.options.skip_footer, job.trained_file.skip_footer
    if given:
        remember_skipped(rows[-given:], rows[:-given], job)
    if given is not None:
        return given
    if trained == 0:
        return 0
    if trained and len(rows) > trained and all(_is_trained_footer(row, layout, job) for row in rows[-trained:]):
        _note_footer(trained, ", as in training", job)
        return trained
    if trained:
        job.note(
            f"{job.name} does not end as the training table did, so its ", Option("skip_footer"), " was not applied."
        )
    return _guessed_footer_length([[cell.strip() for cell in row] for row in last_rows], layout, job)


def _is_trained_footer(row: Row, layout: Layout, job: Job) -> bool:
    words = _misplaced_words(row, layout, job)
    is_remark = bool(words) and len(words) == len(list(filter(None, row)))
    return len(row) < layout.width or is_remark or _is_known(row, job)


def _guessed_footer_length(rows: Sequence[Row], layout: Layout, job: Job) -> int:
    filled = [index for index, row in enumerate(rows) if any(row)]
    footer = []
    while layout.width > 1 and len(filled) > 1 and _is_footer(rows[filled[-1]], rows[: filled[-1]], layout, job):
        footer.append(rows[filled.pop()])
    if footer:
        _note_footer(len(footer), Private(f", starting with {quoted(first_cell(footer[-1]))}"), job)
    return len(footer)


def _note_footer(rows: int, detail: str | Private, job: Job) -> None:
    skipped = f"Skipped {counted(rows, 'row')} below the table in {job.name}"
    job.note(skipped, detail, "; ", Option("skip_footer"), " sets how many.")


def _is_footer(row: Row, above: Sequence[Row], layout: Layout, job: Job) -> bool:
    label, *others = filter(None, row)
    is_after_gap = not all(map(any, above[-_GAP_ROWS:]))
    if not others:
        is_misplaced = len(label) > _LONGEST_CODE and (0 in layout.quantities or is_after_gap)
        return row[0] == label and not looks_like_quantity(label) and (len(row) == 1 or is_misplaced)
    is_level = any(label in other for other in above)
    is_total = _TOTAL.fullmatch(label) is not None and all(map(looks_like_quantity, others)) and not is_level
    return is_total or _is_wide_remark(row, above, layout, job)


def _is_wide_remark(row: Row, above: Sequence[Row], layout: Layout, job: Job) -> bool:
    """Whether a row of several cells has two signs of a remark: a gap, a heading, or words where numbers belong."""
    if list(row) == layout.header:
        return False
    is_data = [len(list(filter(None, other))) > 1 and not _misplaced_words(other, layout, job) for other in above]
    data = list(compress(above, is_data))
    label = first_cell(row)
    has_heading = _HEADING.match(label) is not None and not (data and _HEADING.match(first_cell(data[0])))
    has_words = any(re.search(r"[^\W\d]{3}", cell) for cell in _misplaced_words(row, layout, job))
    since_data = above[max((at for at, each in enumerate(is_data) if each), default=0) :]
    is_double_spaced = not any(map(all, pairwise(is_data)))
    stands_apart = not all(map(any, since_data)) and not is_double_spaced
    return [stands_apart, has_heading, has_words].count(True) >= 2


def _misplaced_words(row: Row, layout: Layout, job: Job) -> list[str]:
    return [cell for index, cell in enumerate(row) if index in layout.quantities and is_text(cell, job)]


def without_sums(cells: pl.DataFrame, job: Job) -> pl.DataFrame:
    """Leave out a last row that holds the sums of those above it, whatever its label."""
    is_settled = job.options.skip_footer is not None or job.trained_file.skip_footer == 0
    if job.keeps_every_row or is_settled or cells.height < 2 or not _ends_in_sums(cells):
        return cells
    way_out = () if job.has_typed_columns else ("; ", Option("skip_footer", 0), " keeps it")
    job.note(f"Skipped the last row of {job.name}, which holds the sums of the rows above it", *way_out, ".")
    return cells[:-1]


def _ends_in_sums(cells: pl.DataFrame) -> bool:
    """Half of the last row's numbers are enough, since the others may be means, shares or a year."""
    columns = [column for column in cells if _is_number(column[-1])]
    terms, failures = 0, 0
    for column in sorted(columns, key=lambda each: each.dtype == pl.String):  # text is slower to judge
        count = _summed_terms(column)
        if count is None:
            failures += 1
        if failures > len(columns) / 2:
            return False
        terms += count or 0
    return terms >= _FEWEST_TERMS


def _is_number(cell: object) -> bool:
    return looks_like_number(cell.strip()) if isinstance(cell, str) else type(cell) in (int, float)


def _summed_terms(column: pl.Series) -> int | None:
    """Count the numbers that add up to the last one. None means that they do not, and 0 that it shows nothing."""
    probes, last = column[:-1].head(PROBE_ROWS).drop_nulls().to_list(), column[-1]
    if not any(all(_size(cell, mark) < _size(last, mark) for cell in probes) for mark in ".,"):
        return 0 if any(str(cell).startswith("-") for cell in probes) else None  # both signs can give a small sum
    for numbers in filter(_is_extreme, _readings(column)):
        if math.isclose(numbers[:-1].sum(), numbers[-1], rel_tol=_SUM_TOLERANCE):
            return int((numbers[:-1] != 0).sum())
    return None


def _size(cell: str | float, mark: str) -> float:
    """Roughly read a cell's absolute value, which rules out most columns far sooner than parsing them."""
    if not isinstance(cell, str):
        return abs(cell)
    whole, _, fraction = re.sub(f"[^0-9{mark}]", "", cell).partition(mark)
    return float(f"0{whole}.{fraction.replace(mark, '')}")


def _is_extreme(numbers: pl.Series) -> bool:
    return numbers[-1] is not None and (numbers[:-1].abs() < abs(numbers[-1])).all()


def _readings(column: pl.Series) -> list[pl.Series]:
    """Read the column as numbers under each decimal mark that it may have."""
    if column.dtype != pl.String:
        return [column.cast(pl.Float64)]
    written = WrittenNumbers.of(column.str.strip_chars())
    return [written.values(mark, written.unit).cast(pl.Float64) for mark in written.proven_mark or ".,"]


def remember_skipped(skipped: Sequence[Row], data: Sequence[Row], job: Job) -> None:
    """A row is known again by its first words or, if rows of data begin with those too, by all its cells."""
    usual = set(map(_opening, _filled(data)))
    for row in _filled(skipped)[:_MOST_REMEMBERED]:
        is_labelled = _opening(row) not in usual and not looks_like_quantity(first_cell(row))
        job.skipped.append(_opening(row) if is_labelled else _checksum(row))


def lines_above(skipped: Sequence[Row], data: Sequence[Row], job: Job) -> int | None:
    """Return the training table's `skip_rows` if it applies to a file with these rows above and below that point."""
    skipped, data, count = _filled(skipped), _filled(data), job.trained_file.skip_rows
    if not count or not data or any(map(job.is_header, skipped)):
        return None
    if job.is_header(data[0]):
        return count
    if job.trained.names is None or not all(_is_preamble(row, data[-1], job) for row in skipped):
        return None
    job.note(
        f"Skipped {counted(count, 'line')} of {job.name}, as in training; ", Option("skip_rows"), " sets how many."
    )
    return count


def _is_preamble(row: Row, data: Row, job: Job) -> bool:
    lacks_quantities = any(map(looks_like_quantity, data)) and not any(map(looks_like_quantity, row))
    is_odd = len(row) != len(data) or lacks_quantities
    return (is_odd and any(is_text(cell, job) for cell in row)) or _is_known(row, job)


def _filled(rows: Sequence[Row]) -> list[Row]:
    return [row for row in ([cell.strip() for cell in row] for row in rows) if any(row)]


def _is_known(row: Row, job: Job) -> bool:
    return _opening(row) in job.trained_file.skipped or _checksum(row) in job.trained_file.skipped


def _opening(row: Row) -> int:
    return zlib.crc32(re.sub("[0-9]+", "0", first_cell(row)).encode())


def _checksum(row: Row) -> int:
    return zlib.crc32("\0".join(["", *row]).encode())
