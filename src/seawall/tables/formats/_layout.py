"""Where a table starts among the rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from seawall._core import InputError, Message, Option, Private, counted, listed, quoted
from seawall.tables.cells import looks_like_date, looks_like_number
from seawall.tables.reading import Job, check_size

Row = Sequence[str]

SAMPLE_ROWS = 200  # from which the layout is guessed
VOTING_ROWS = 30  # the last of the sample, which are well below any title
_LONGEST_PREAMBLE = 30  # rows of export details that may lie between a title and the header
_YEARS = range(1800, 2101)  # that could name a column


@dataclass(frozen=True)
class Layout:
    first: int  # the index of the first row of data
    header: Row | None
    width: int
    quantities: frozenset[int]  # the columns that hold numbers or dates


def looks_like_quantity(cell: str) -> bool:
    # With a unit it could be a name, as "2019 sales" is.
    return looks_like_number(cell, units=False) or looks_like_date(cell)


def is_text(cell: str, job: Job) -> bool:
    return cell.lower() not in job.quantity_markers and not looks_like_quantity(cell)


def first_cell(row: Row) -> str:
    return next(filter(None, row), "")


def find_layout(sample: Sequence[Row], job: Job, lines: Sequence[int]) -> Layout:
    """Find the layout from the first rows. ``lines`` gives the number of the line on which each begins."""
    rows = [[cell.strip() for cell in row] for row in sample]
    filled = list(filter(any, rows))
    if not filled:
        raise InputError(f"{job.name} is empty. Give a table with at least one row.")
    check_size(job.name, 1, max(map(len, rows)))
    quantities = _quantity_columns(filled[max(1, len(filled) // 2) :], job)
    top = rows.index(filled[0])
    start = top if job.options.skip_rows is not None else _start(rows, quantities, job)
    has_header = job.options.header
    if has_header is None:
        has_header = _is_header(rows[start], list(filter(any, rows[start + 1 :])), quantities, job)
    while not has_header and start > top and _may_be_data(rows[start - 1], len(rows[start]), quantities):
        start -= 1
    if start > top:
        job.note(
            f"Skipped {counted(lines[start] - 1, 'line')} above the table in {job.name}",
            Private(f", starting with {quoted(first_cell(rows[top]))}"),
            "; ",
            Option("skip_rows"),
            " sets how many.",
        )
    job.has_header = job.options.header if has_header else False
    usual = Counter(map(len, filter(any, rows[start:]))).most_common(1)[0][0]
    width = max(usual, len(rows[start]))
    if not has_header:
        return Layout(start, None, width, quantities)
    return Layout(start + _header_length(rows[start:], lines[start:], quantities, job), rows[start], width, quantities)


def _header_length(rows: Sequence[Row], lines: Sequence[int], quantities: frozenset[int], job: Job) -> int:
    """Count the header and any row of units below it, which might instead hold the names that the user knows."""
    if len(rows) < 2:
        return 1
    has_units = _is_units(rows[1:], quantities, job)
    names, below = list(filter(None, rows[0])), listed(filter(None, rows[1]), 3)
    if has_units or (len(set(names)) < len(rows[0]) and not any(map(looks_like_quantity, rows[1]))):
        hint = f"Line {lines[1]} ({below}) may be a second line of the header; "
        job.name_hints.append(Message(hint, Option("skip_rows", lines[1] - 1), " takes the names from it."))
    if not has_units or job.options.header is not None or job.trained_file.header:
        return 1
    skipped = f"Skipped line {lines[1]} of {job.name} as a row of units"
    job.note(skipped, Private(f" ({below})"), "; ", Option("header", True), " keeps it.")
    return 2


def _quantity_columns(rows: Sequence[Row], job: Job) -> frozenset[int]:
    votes: Counter[int] = Counter()
    for row in rows[-VOTING_ROWS:]:
        for index, cell in enumerate(row):
            if cell.lower() not in job.quantity_markers:
                votes[index] += 1 if looks_like_quantity(cell) else -2
    return frozenset(index for index, vote in votes.items() if vote > 0)


def _start(rows: Sequence[Row], quantities: frozenset[int], job: Job) -> int:
    """Find the first row that is no title: titles fill few cells, or fewer than a header soon after them."""
    known = [job.known_names(row) for row in rows[: SAMPLE_ROWS // 2]]
    if max(known) > len(job.expected) / 2:
        return known.index(max(known))
    fills = [len(list(filter(None, row))) for row in rows]
    sizes = sorted(filter(None, fills))
    full = sizes[len(sizes) * 3 // 4]
    for index, row in enumerate(rows):
        if len(row) == full and _is_over_index(row, rows[index + 1 : index + 2]):
            return index
        if fills[index] > full / 2:
            break
    for later in range(index + 1, min(index + _LONGEST_PREAMBLE, len(rows) - 1)):
        ends_comments = all(map(_is_comment, rows[index:later])) and not _is_comment(rows[later])
        is_fuller = ends_comments or fills[later] > max(fills[index:later])
        if is_fuller and quantities and _names_all(rows[later], quantities, job):
            return later
    return index


def _is_over_index(row: Row, below: Sequence[Row]) -> bool:
    """Whether it is the header of a frame whose index was saved under an empty name, or one for each level."""
    levels = row.count("")
    if not 0 < levels < len(row) or any(row[:levels]):
        return False
    return levels == 1 or any(looks_like_quantity(cell) for each in below for cell in each[levels:])


def _is_comment(row: Row) -> bool:
    return not any(row) or row[0].startswith("#")


def _names_all(row: Row, columns: frozenset[int], job: Job) -> bool:
    return all(index < len(row) and is_text(row[index], job) for index in columns)


def _may_be_data(row: Row, width: int, quantities: frozenset[int]) -> bool:
    """Without a header to mark the start, a row with few cells may be a row with much missing."""
    has_quantity = any(looks_like_quantity(cell) for index, cell in enumerate(row) if index in quantities)
    return has_quantity or (len(row) == width and any(row[1:]))


def _is_header(row: Row, body: Sequence[Row], quantities: frozenset[int], job: Job) -> bool:
    if job.is_header(row):
        return True
    body = [other for other in body if other != row]  # files that were joined repeat their header
    words = {index for index, cell in enumerate(row) if is_text(cell, job)}
    numbers = list(filter(looks_like_quantity, row))
    if job.trained_file.header is False:
        measured = _measured_in_training(len(row), job) & quantities
        return bool(measured) and measured <= words and not numbers
    repeated = [index for index in words if any(other[index : index + 1] == [row[index]] for other in body)]
    if words & quantities:
        return len(words & quantities) >= len(numbers) or not repeated
    if numbers:
        return not repeated and _takes_numbers_as_names(numbers, body, job)
    return len(repeated) < len(words) / 2 and _takes_words_as_names(row, body, quantities, job)


def _measured_in_training(width: int, job: Job) -> set[int]:
    """Find the positions that held numbers or dates. Elsewhere a code such as V57 above 250 is no name."""
    trained = job.trained.names or ()
    names = [name for name in trained if name != job.target or width >= len(trained)]
    return {index for index, name in enumerate(names) if name not in job.textual}


def _takes_numbers_as_names(numbers: Row, body: Sequence[Row], job: Job) -> bool:
    below = list(filter(looks_like_quantity, body[0] if body else ()))
    are_names = bool(below) and _are_numbered_names(numbers, below)
    if are_names:
        _note_names(numbers, job)
    return are_names


def _takes_words_as_names(row: Row, body: Sequence[Row], quantities: frozenset[int], job: Job) -> bool:
    if not body:
        return not (job.trained.names or job.options.names)
    if not quantities and job.options.names is None:
        _note_names(row, job)
    return True


def _note_names(names: Row, job: Job) -> None:
    taken = Private(listed(names, 3), "the first row")
    job.note("Took ", taken, f" in {job.name} as names; ", Option("header", False), " takes them as data.")


def _counts_up(cells: Sequence[str]) -> bool:
    are_small = all(cell.isdecimal() and len(cell) < 5 for cell in cells)
    return are_small and len(cells) > 1 and all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def _are_numbered_names(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Columns are often named by dates, by consecutive years, or 0, 1, 2 and so on."""
    if len(cells) > 1 and all(map(looks_like_date, cells)):
        return not any(map(looks_like_date, below))
    is_run = _counts_up(cells) and not _counts_up(below)
    return is_run and (int(cells[0]) in _YEARS or (len(cells) > 2 and int(cells[0]) <= 1))


def _is_units(rows: Sequence[Row], quantities: frozenset[int], job: Job) -> bool:
    if len(rows) < 4 or any(map(looks_like_quantity, rows[0])):
        return False
    marked = [index for index, cell in enumerate(rows[0]) if cell.lower() not in job.label_markers]
    units = [rows[0][index] for index in marked if index in quantities]
    return len(units) >= 2 and (len(units) == len(marked) or len([unit for unit in units if is_text(unit, job)]) >= 2)
