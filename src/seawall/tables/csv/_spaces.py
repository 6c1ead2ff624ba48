"""Tables whose columns are aligned by white space, and the row names that R writes without a heading."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from seawall.tables.cells import looks_like_date, looks_like_number
from seawall.tables.grid import looks_like_quantity

_Rows = Sequence[Sequence[str]]

_TAB_OUTSIDE_QUOTES = re.compile(r'("[^"]*")|\t')
_QUOTED_NAMES = re.compile(r'\s*"[^"]+"( +"[^"]+")+\s*')


def spaced(line: str) -> str:
    """For the csv module, which takes a run of spaces as one delimiter."""
    line = _TAB_OUTSIDE_QUOTES.sub(lambda match: match[1] or " ", line) if "\t" in line else line
    return line.strip() + "\n"


def is_aligned(rows: _Rows, first_line: str, otherwise: _Rows) -> bool:
    """Whether the rows split at white space are the table, and not those that another delimiter gives."""
    if _QUOTED_NAMES.fullmatch(first_line):
        return True
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    if not rows:
        return False
    width, alike = Counter(map(len, rows[::-1])).most_common(1)[0]
    body = [row for row in rows if len(row) == width][alike // 2 :][-30:]
    if width < 2 or alike < 0.8 * len(rows) - 1 or any(_has_delimiter(cell) for row in body for cell in row):
        return False
    cells = [cell.strip() for row in otherwise[-30:] for cell in row]
    several = [cell.split() for cell in cells if not _is_one_quantity(cell)]
    is_split = max(map(len, otherwise[-30:]), default=1) > 1
    if is_split and alike < len(rows) and len(set(map(len, otherwise))) == 1:
        return False
    if is_split or alike < len(rows):
        return sum(sum(map(looks_like_quantity, words)) > 1 for words in several) >= len(body)
    has_numbers = any(sum(map(looks_like_quantity, column)) > len(body) / 2 for column in zip(*body, strict=True))
    return has_numbers and len(several) > len(cells) / 2


def _is_one_quantity(cell: str) -> bool:
    """Such as "5 kg", "1 234" or "31 Jan 2024", but not "10 20 30"."""
    return looks_like_number(cell) or (looks_like_date(cell) and re.search("[A-Za-z:]", cell) is not None)


def _has_delimiter(cell: str) -> bool:
    return cell.startswith((";", "|")) or cell.endswith((",", ";", "|"))


def _are_words(cells: Sequence[str]) -> bool:
    return all(cell != "NA" and not looks_like_quantity(cell) for cell in cells)


def has_row_names(rows: _Rows, are_quoted: bool, delimiter: str) -> bool:
    """Whether the header lacks its first name, and not its last: R quotes row names, or else they are row numbers."""
    header, *body = rows
    if not body or {len(row) for row in body} != {len(header) + 1} or not any(row[-1].strip() for row in body):
        return False
    is_title = len(header) == 1 or (any(map(looks_like_quantity, body[-1][1:])) and _are_words(body[0][1:]))
    if is_title:
        return False
    names = [row[0] for row in body]
    are_numbers = all(name.isdecimal() and len(name) < 12 for name in names)
    are_row_numbers = are_numbers and delimiter.isspace() and all(int(a) < int(b) for a, b in pairwise(names))
    return len(set(names)) == len(names) and (are_quoted or are_row_numbers)
