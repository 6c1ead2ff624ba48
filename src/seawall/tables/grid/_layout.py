"""Where a table starts and ends among the rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from seawall._core import InputError, counted, listed, quoted
from seawall.tables.cells import looks_like_date, looks_like_number
from seawall.tables.reading import Job, check_size

Row = Sequence[str]

SAMPLE_ROWS = 200
FOOTER_ROWS = 10
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|totale|totaal", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    first: int  # the index of the first row of data
    header: Row | None
    width: int
    quantities: frozenset[int]  # the columns that hold numbers or dates


def looks_like_quantity(cell: str) -> bool:
    # With a unit it could be a name, as "2019 sales" is.
    return looks_like_number(cell, units=False) or looks_like_date(cell)


def find_layout(sample: Sequence[Row], job: Job, lines: Sequence[int]) -> Layout:
    """From the first rows. ``lines`` gives the number of the line on which each begins."""
    rows = [[cell.strip() for cell in row] for row in sample]
    if not any(map(any, rows)):
        raise InputError(f"{job.name} is empty. Give a table with at least one row.")
    check_size(job.name, 1, max(map(len, rows)))
    filled = [row for row in rows if any(row)]
    quantities = _quantity_columns(filled[max(1, len(filled) // 2) :], job)
    top = next(index for index, row in enumerate(rows) if any(row))
    start = top if job.reading.skip_rows is not None else _start(rows, quantities, job)
    has_header = job.reading.header
    if has_header is None:
        has_header = _is_header(rows[start], [row for row in rows[start + 1 :] if any(row)], quantities, job)
    while not has_header and start > top and _may_be_data(rows[start - 1], len(rows[start]), quantities):
        start -= 1
    if start > top:
        job.notes.append(
            f"Skipped {counted(lines[start] - 1, 'line')} above the table in {job.name}, starting with "
            f"{quoted(next(filter(None, rows[top])))}; --skip-rows sets how many."
        )
    first = start + has_header
    job.found.header = job.reading.header if has_header else False
    if has_header and job.reading.header is None and not job.habits.header and _is_units(rows[first:], quantities, job):
        job.notes.append(
            f"Skipped line {lines[first]} of {job.name} as a row of units ({listed(filter(None, rows[first]), 3)}); "
            "--header keeps it."
        )
        first += 1
    usual = Counter(len(row) for row in rows[start:] if any(row)).most_common(1)[0][0]
    return Layout(first, rows[start] if has_header else None, max(usual, len(rows[start])), quantities)


def _quantity_columns(rows: Sequence[Row], job: Job) -> frozenset[int]:
    votes: Counter[int] = Counter()
    for row in rows[-30:]:
        for index, cell in enumerate(row):
            if cell.lower() not in job.quantity_markers:
                votes[index] += 1 if looks_like_quantity(cell) else -2
    return frozenset(index for index, vote in votes.items() if vote > 0)


def _start(rows: Sequence[Row], quantities: frozenset[int], job: Job) -> int:
    """The first row that is no title: titles fill few cells, or fewer than a header soon after them."""
    known = [job.known_names(row) for row in rows[: SAMPLE_ROWS // 2]]
    if max(known) > len(job.expected) / 2:
        return known.index(max(known))
    fills = [sum(map(bool, row)) for row in rows]
    full = sorted(filter(None, fills))[sum(map(bool, fills)) * 3 // 4]
    for index, row in enumerate(rows):
        # A frame's index is saved under an empty name, or one for each level.
        levels = len(row) - fills[index]
        if fills[index] and len(row) == full and levels and not any(row[:levels]):
            below = rows[index + 1] if index + 1 < len(rows) else ()
            if levels == 1 or any(map(looks_like_quantity, below[levels:])):
                return index
        if fills[index] > full / 2:
            break
    for later in range(index + 1, min(index + 30, len(rows) - 1)):
        ends_comments = all(map(_is_comment, rows[index:later]))
        is_fuller = fills[later] > max(fills[index:later]) or (ends_comments and not _is_comment(rows[later]))
        if is_fuller and quantities and _names_all(rows[later], quantities, job):
            return later
    return index


def _is_comment(row: Row) -> bool:
    return not any(row) or row[0].startswith("#")


def is_text(cell: str, job: Job) -> bool:
    return cell.lower() not in job.quantity_markers and not looks_like_quantity(cell)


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
    words = [index for index, cell in enumerate(row) if is_text(cell, job)]
    numbers = [cell for cell in row if looks_like_quantity(cell)]
    repeated = sum(any(other[index : index + 1] == [row[index]] for other in body) for index in words)
    over_quantities = len(quantities.intersection(words))
    if job.habits.header is False:
        trained = job.defaults.names or ()
        names = [name for name in trained if name != job.optional or len(row) >= len(trained)]
        # A code such as V57 above one such as 250 is no name.
        measured = {index for index, name in enumerate(names) if index in quantities and name not in job.textual}
        return bool(measured) and measured <= set(words) and not numbers
    if over_quantities:
        return over_quantities >= len(numbers) or not repeated
    if numbers:
        below = [cell for cell in (body[0] if body else ()) if looks_like_quantity(cell)]
        is_header = not repeated and bool(below) and _are_numbered_names(numbers, below)
        if is_header:
            job.notes.append(f"Took {listed(numbers, 3)} in {job.name} as names; --no-header takes them as data.")
        return is_header
    is_header = repeated < len(words) / 2 and (bool(body) or not (job.defaults.names or job.reading.names))
    if is_header and body and not quantities and job.reading.names is None:
        job.notes.append(f"Took {listed(row, 3)} in {job.name} as names; --no-header takes them as data.")
    return is_header


def _counts_up(cells: Sequence[str]) -> bool:
    are_small = all(cell.isdecimal() and len(cell) < 5 for cell in cells)
    return are_small and len(cells) > 1 and all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def _are_numbered_names(cells: Sequence[str], below: Sequence[str]) -> bool:
    """Columns are often named by dates, by consecutive years, or 0, 1, 2 and so on."""
    if len(cells) > 1 and all(map(looks_like_date, cells)):
        return not any(map(looks_like_date, below))
    is_run = _counts_up(cells) and not _counts_up(below)
    return is_run and (1800 <= int(cells[0]) <= 2100 or (len(cells) > 2 and int(cells[0]) <= 1))


def _is_units(rows: Sequence[Row], quantities: frozenset[int], job: Job) -> bool:
    if len(rows) < 4 or any(map(looks_like_quantity, rows[0])):
        return False
    marked = [index for index, cell in enumerate(rows[0]) if cell.lower() not in job.label_markers]
    units = [rows[0][index] for index in marked if index in quantities]
    return len(units) >= 2 and (len(units) == len(marked) or sum(is_text(unit, job) for unit in units) >= 2)


def footer_length(last_rows: Sequence[Row], layout: Layout, job: Job) -> int:
    """How many of the last rows, which may be empty, are totals or remarks."""
    rows = [[cell.strip() for cell in row] for row in last_rows]
    filled = [index for index, row in enumerate(rows) if any(row)]
    footer = []
    while len(filled) > 1 and _is_footer(rows, filled[-1], layout):
        footer.append(filled.pop())
    if footer:
        job.notes.append(
            f"Skipped {counted(len(footer), 'row')} below the table in {job.name}, starting with "
            f"{quoted(next(filter(None, rows[footer[-1]])))}; --skip-footer sets how many."
        )
    return len(footer)


def _is_footer(rows: Sequence[Row], index: int, layout: Layout) -> bool:
    cells = {place: cell for place, cell in enumerate(rows[index]) if cell}
    place, label = next(iter(cells.items()))
    if layout.width == 1 or looks_like_quantity(label):
        return False
    if len(cells) == 1:
        after_gap = not all(map(any, rows[max(0, index - 3) : index]))
        return place == 0 and (len(rows[index]) == 1 or (len(label) > 4 and (place in layout.quantities or after_gap)))
    is_level = any(label in row for row in rows[:index])
    only_sums = all(looks_like_quantity(cell) for other, cell in cells.items() if other != place)
    return bool(_TOTAL.fullmatch(label)) and only_sums and not is_level
