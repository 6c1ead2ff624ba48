"""Splitting text into records, and finding what separates their cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from seawall._core import InputError
from seawall.tables.csv._spaces import is_aligned, spaced
from seawall.tables.files import Content
from seawall.tables.grid import FOOTER_ROWS, SAMPLE_ROWS, lines_above, looks_like_quantity, remember_skipped
from seawall.tables.reading import DELIMITER_NAMES, MAX_CELL_LENGTH, MAX_LINE_BYTES, Job, refuse_long_cell

_CANDIDATES = ",;\t|"
_UNSPLIT = re.compile(r'[,;\t|"]')
_SEP_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*\r?\n', re.IGNORECASE)
_SAMPLE_BYTES = 2**19


class Place(NamedTuple):
    offset: int
    line: int


class Record(NamedTuple):
    cells: list[str]
    place: Place


@contextmanager
def long_cells() -> Iterator[None]:
    """The csv module's limit is global, and lower than ours."""
    before = csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def split_line(line: str, delimiter: str) -> list[str]:
    line = spaced(line) if delimiter == " " else line
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def line_end(content: Content, offset: int) -> int:
    return content.find(b"\n", offset) + 1 or len(content)


def records(content: Content, start: Place, stop: int, delimiter: str, job: Job) -> Iterator[Record]:
    """A stray quote is forgiven within a line, but not where it would swallow other lines."""
    end, taken = start.offset, []

    def lines() -> Iterator[str]:
        nonlocal end
        while end < stop:
            begin, end = end, line_end(content, end)
            if end - begin > MAX_LINE_BYTES:
                raise InputError(
                    f"{job.name}: line {start.line:,} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                    "Save one row to a line."
                )
            line = content[begin:end].decode()
            taken.append(spaced(line) if delimiter == " " else line)
            yield taken[-1]

    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(taken) > 1:
                list(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Record(cells, start)
            start = Place(end, start.line + len(taken))
            taken.clear()
    except csv.Error as error:
        if "field limit" in str(error):
            refuse_long_cell(job.name, f"line {start.line:,}")
        raise InputError(
            f"{job.name}: a quote on line {start.line:,} is never closed. Close it or remove it."
        ) from error


def first_records(content: Content, job: Job) -> list[Record]:
    """A sample from below any skipped lines. Sets the job's delimiter."""
    offset = 3 if content[:3] == codecs.BOM_UTF8 else 0
    declared = _SEP_LINE.match(content[offset : offset + 4096])
    top, skip_rows = offset, job.reading.skip_rows
    if skip_rows is None and job.habits.skip_rows and (delimiter := job.reading.delimiter or job.defaults.delimiter):
        skip_rows = lines_above(*_split_at(content, top, job.habits.skip_rows, delimiter), job)
    skipped = max(skip_rows or 0, bool(declared))
    for _ in range(skipped):
        if offset == len(content):
            raise InputError(f"--skip-rows {skipped} skips all of {job.name}. Skip fewer.")
        offset = line_end(content, offset)
    start = Place(offset, skipped + 1)
    given = job.reading.delimiter or (declared and declared[1].decode())
    job.delimiter = given or _trained_delimiter(content, start, job) or _guess_delimiter(content, start, job)
    if job.reading.skip_rows:
        remember_skipped(*_split_at(content, top, skipped, job.delimiter), job)
    if not given and job.delimiter != ",":
        words = {character: f"{word}s" for word, character in DELIMITER_NAMES.items()}
        word = words.get(job.delimiter, repr(job.delimiter))
        job.notes.append(f"Read {job.name} as separated by {word}; --delimiter names another separator.")
    return list(_sample(content, start, job.delimiter, job))


def _split_at(content: Content, offset: int, count: int, delimiter: str) -> tuple[list[list[str]], list[list[str]]]:
    """The first lines and a few after them, each by itself, since a title may leave a quote open."""
    rows: list[list[str]] = []
    while len(rows) < count + FOOTER_ROWS and offset < len(content):
        begin, offset = offset, line_end(content, offset)
        rows.append(split_line(content[begin : min(offset, begin + _SAMPLE_BYTES)].decode(errors="ignore"), delimiter))
    return rows[:count], rows[count:]


def _sample(content: Content, start: Place, delimiter: str, job: Job) -> Iterator[Record]:
    filled = 0
    for record in records(content, start, len(content), delimiter, job):
        if filled or any(record.cells):
            yield record
            filled += 1
        if filled == SAMPLE_ROWS or (filled > 5 and record.place.offset > start.offset + _SAMPLE_BYTES):
            return


def _rows_under(delimiter: str, content: Content, start: Place, job: Job) -> list[list[str]]:
    rows = []
    try:
        for record in _sample(content, start, delimiter, job):
            rows.append(record.cells)
    except InputError:
        pass  # under a wrong delimiter, quotes do not pair up; the rows before that still count
    return [row for row in rows if "".join(row).strip() or len(row) > 1]


def _trained_delimiter(content: Content, start: Place, job: Job) -> str | None:
    """The training table's, if it gives that table's names or its number of columns."""
    delimiter, names = job.defaults.delimiter, job.defaults.names
    if delimiter is None or job.is_for_old_model:
        return None
    rows = _rows_under(delimiter, content, start, job)
    if not rows or any(_UNSPLIT.match(cell) or _UNSPLIT.match(cell[-1:]) for cell in rows[-1] if delimiter == " "):
        return None
    if any(len(row) > 1 and job.known_names(row) == len(job.expected) for row in rows):
        return delimiter
    if names is None or len(rows[-1]) < 2:
        return None
    is_split = all(not _UNSPLIT.search(cell) or looks_like_quantity(cell.strip()) for cell in rows[-1])
    return delimiter if is_split and len(names) - 1 <= len(rows[-1]) <= len(names) else None


def _guess_delimiter(content: Content, start: Place, job: Job) -> str:
    """The one that splits the most rows alike and, among equals, leaves the tidiest cells."""
    scores, samples = {}, {delimiter: _rows_under(delimiter, content, start, job) for delimiter in _CANDIDATES}
    for delimiter, rows in samples.items():
        split = [row for row in rows if len(row) > 1]
        if split and (len(split) >= len(rows) / 2 or len(rows[-1]) > 1):
            cells = [cell for row in split[-10:] for cell in row[:100]]
            tidy = sum(not _UNSPLIT.search(cell) or looks_like_quantity(cell.strip()) for cell in cells) / len(cells)
            alike = max(Counter(map(len, split)).values())
            scores[delimiter] = (len(split) + alike, tidy)
    best = max(scores, key=scores.__getitem__, default=",")
    if any(map(job.is_header, samples[best][:FOOTER_ROWS])):
        return best
    first_line = content[start.offset : start.offset + 4096].partition(b"\n")[0].decode(errors="ignore")
    return " " if is_aligned(_rows_under(" ", content, start, job), first_line, samples[best]) else best
