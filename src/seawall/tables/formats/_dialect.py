"""Splitting text into records, and finding what separates their cells."""

import codecs
import csv
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

from seawall._core import InputError, Message, Option
from seawall.tables.cells import looks_like_date, looks_like_number
from seawall.tables.formats._bytes import Content
from seawall.tables.formats._layout import SAMPLE_ROWS, VOTING_ROWS, Row, looks_like_quantity
from seawall.tables.formats._margins import FOOTER_ROWS, lines_above, remember_skipped
from seawall.tables.reading import DELIMITER_NAMES, MAX_CELL_LENGTH, MAX_LINE_BYTES, Job, refuse_long_cell

_CANDIDATES = ",;\t|"
_UNSPLIT = re.compile(r'[,;\t|"]')
_SEP_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*\r?\n', re.IGNORECASE)
_TAB_OUTSIDE_QUOTES = re.compile(r'("[^"]*")|\t')
_QUOTED_NAMES = re.compile(r'\s*"[^"]+"( +"[^"]+")+\s*')
# A sample of very long rows stops early, but not before a title and a header are behind it.
_SAMPLE_BYTES, _FEWEST_SAMPLE_ROWS = 2**19, 5
_ALIGNED_SHARE = 0.8  # of the rows must split alike at white space, which leaves room for titles
_FIELD_LIMIT_LOCK = threading.RLock()


class Place(NamedTuple):
    offset: int
    line: int


class Record(NamedTuple):
    cells: list[str]
    place: Place


@contextmanager
def long_cells() -> Iterator[None]:
    """The csv module's limit is global, and lower than ours."""
    with _FIELD_LIMIT_LOCK:
        before = csv.field_size_limit(MAX_CELL_LENGTH)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _spaced(line: str) -> str:
    """Prepare a line for the csv module, which takes a run of spaces as one delimiter."""
    line = _TAB_OUTSIDE_QUOTES.sub(lambda match: match[1] or " ", line) if "\t" in line else line
    return line.strip() + "\n"


def split_line(line: str, delimiter: str) -> list[str]:
    line = _spaced(line) if delimiter == " " else line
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
            taken.append(_spaced(line) if delimiter == " " else line)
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
    """Take a sample from below any skipped lines, and set the job's delimiter."""
    top = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
    sep_line = _SEP_LINE.match(content[top : top + 4096])
    given = job.options.delimiter or (sep_line[1].decode() if sep_line else None)
    skipped = _lines_to_skip(content, top, job) or (1 if sep_line else 0)
    offset = top
    for _ in range(skipped):
        if offset == len(content):
            raise InputError(Message(Option("skip_rows", skipped), f" skips all of {job.name}. Skip fewer."))
        offset = line_end(content, offset)
    start = Place(offset, skipped + 1)
    job.delimiter = given or _trained_delimiter(content, start, job) or _guess_delimiter(content, start, job)
    if job.options.skip_rows:
        remember_skipped(*_split_at(content, top, skipped, job.delimiter), job)
    if not given and job.delimiter != ",":
        words = {character: f"{word}s" for word, character in DELIMITER_NAMES.items()}
        word = words.get(job.delimiter, repr(job.delimiter))
        job.note(f"Read {job.name} as separated by {word}; ", Option("delimiter"), " names another separator.")
    return _with_row_names(content, list(_sample(content, start, job.delimiter, job)), job.delimiter, job)


def _lines_to_skip(content: Content, top: int, job: Job) -> int | None:
    trained, delimiter = job.trained_file.skip_rows, job.options.delimiter or job.trained.delimiter
    if job.options.skip_rows is None and trained and delimiter:
        return lines_above(*_split_at(content, top, trained, delimiter), job)
    return job.options.skip_rows


def _split_at(content: Content, offset: int, count: int, delimiter: str) -> tuple[list[list[str]], list[list[str]]]:
    """Split the first lines and a few after them, each by itself, since a title may leave a quote open."""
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
        if filled == SAMPLE_ROWS or (
            filled > _FEWEST_SAMPLE_ROWS and record.place.offset > start.offset + _SAMPLE_BYTES
        ):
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
    """Use the training table's delimiter if it gives that table's names or its number of columns."""
    delimiter, names = job.trained.delimiter, job.trained.names
    if delimiter is None or job.revision == 1:
        return None
    rows = _rows_under(delimiter, content, start, job)
    if not rows or (delimiter == " " and any(_UNSPLIT.search(cell[:1] + cell[-1:]) for cell in rows[-1])):
        return None
    if any(len(row) > 1 and job.known_names(row) == len(job.expected) for row in rows):
        return delimiter
    has_width = names is not None and max(2, len(names) - 1) <= len(rows[-1]) <= len(names)
    return delimiter if has_width and all(map(_is_fully_split, rows[-1])) else None


def _is_fully_split(cell: str) -> bool:
    return not _UNSPLIT.search(cell) or looks_like_quantity(cell.strip())


def _guess_delimiter(content: Content, start: Place, job: Job) -> str:
    samples = {delimiter: _rows_under(delimiter, content, start, job) for delimiter in _CANDIDATES}
    best = max(samples, key=lambda delimiter: _score(samples[delimiter]))
    if any(map(job.is_header, samples[best][:FOOTER_ROWS])):
        return best
    first_line = content[start.offset : start.offset + 4096].partition(b"\n")[0].decode(errors="ignore")
    if _QUOTED_NAMES.fullmatch(first_line) or _is_aligned(_rows_under(" ", content, start, job), samples[best]):
        return " "
    return best


def _score(rows: Sequence[Row]) -> tuple[int, float]:
    """The best delimiter splits the most rows alike and, among equals, leaves the tidiest cells."""
    split = [row for row in rows if len(row) > 1]
    if not split or (len(split) < len(rows) / 2 and len(rows[-1]) == 1):
        return 0, 0.0
    cells = [cell for row in split[-10:] for cell in row[:100]]
    alike = max(Counter(map(len, split)).values())
    return len(split) + alike, len(list(filter(_is_fully_split, cells))) / len(cells)


def _is_aligned(rows: Sequence[Row], otherwise: Sequence[Row]) -> bool:
    """Whether the rows split at white space are the table, and not those that another delimiter gives."""
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    if not rows:
        return False
    width, alike = Counter(map(len, rows[::-1])).most_common(1)[0]
    body = [row for row in rows if len(row) == width][alike // 2 :][-VOTING_ROWS:]
    if width < 2 or alike < _ALIGNED_SHARE * len(rows) - 1 or any(map(_has_delimiter, body)):
        return False
    return _splits_quantities(body, otherwise, is_ragged=alike < len(rows))


def _splits_quantities(body: Sequence[Row], otherwise: Sequence[Row], *, is_ragged: bool) -> bool:
    """Whether white space parts numbers or dates that the other delimiter leaves in one cell."""
    cells = [cell.strip() for row in otherwise[-VOTING_ROWS:] for cell in row]
    several = [cell.split() for cell in cells if not _is_one_quantity(cell)]
    is_split = any(len(row) > 1 for row in otherwise[-VOTING_ROWS:])
    if is_split and is_ragged and len(set(map(len, otherwise))) == 1:
        return False
    if is_split or is_ragged:
        return len([words for words in several if _count_quantities(words) > 1]) >= len(body)
    has_numbers = any(_count_quantities(column) > len(body) / 2 for column in zip(*body, strict=True))
    return has_numbers and len(several) > len(cells) / 2


def _count_quantities(cells: Row) -> int:
    return len(list(filter(looks_like_quantity, cells)))


def _is_one_quantity(cell: str) -> bool:
    """Whether it is like "5 kg", "1 234" or "31 Jan 2024", and not like "10 20 30"."""
    return looks_like_number(cell) or (looks_like_date(cell) and re.search("[A-Za-z:]", cell) is not None)


def _has_delimiter(row: Row) -> bool:
    return any(cell.startswith((";", "|")) or cell.endswith((",", ";", "|")) for cell in row)


def _with_row_names(content: Content, sample: list[Record], delimiter: str, job: Job) -> list[Record]:
    """Put an empty heading over R's row names, which are quoted or else are row numbers."""
    filled = [each for each in sample if any(each.cells)]
    if len(filled) < 2 or job.options.header is False or job.options.names is not None:
        return sample
    header, *body = (each.cells for each in filled)
    names = [row[0] for row in body]
    if not _lacks_one_name(header, body) or len(set(names)) < len(names):
        return sample
    are_quoted = all(content[each.place.offset] == ord('"') for each in filled)
    if are_quoted or (delimiter.isspace() and _are_row_numbers(names)):
        return [Record(["", *sample[0].cells], sample[0].place), *sample[1:]]
    return sample


def _lacks_one_name(header: Row, body: Sequence[Row]) -> bool:
    if {len(row) for row in body} != {len(header) + 1} or not any(row[-1].strip() for row in body):
        return False
    is_second_row_names = "NA" not in body[0][1:] and not _count_quantities(body[0][1:])
    is_title = len(header) == 1 or (is_second_row_names and _count_quantities(body[-1][1:]) > 0)
    return not is_title


def _are_row_numbers(names: Row) -> bool:
    are_numbers = all(name.isdecimal() and len(name) < 12 for name in names)
    return are_numbers and all(int(before) < int(after) for before, after in pairwise(names))
