"""The sizes past which a table is refused, before it can exhaust the machine."""

from typing import NoReturn

from seawall._core import InputError

MAX_BYTES = 16 * 2**30
MAX_COLUMNS = 20_000
MAX_CELL_LENGTH = 1_000_000
MAX_LINE_BYTES = 16 * 2**20
MAX_CELLS = 2_000_000_000
MAX_SHEET_CELLS = 200_000_000

# Tables shrink about tenfold when compressed, so a far larger expansion is stopped early.
_MAX_UNPACKED_BYTES = 4 * 2**30
_ALWAYS_UNPACKED_BYTES = 256 * 2**20
_MAX_EXPANSION = 250


def unpacked_limit(packed_bytes: int) -> int:
    return min(_MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, _MAX_EXPANSION * packed_bytes))


def check_size(table: str, rows: int, columns: int, most_cells: int | None = None) -> None:
    most_cells = most_cells or MAX_CELLS
    if columns > MAX_COLUMNS:
        raise InputError(f"{table} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save fewer of them.")
    if rows * columns > most_cells:
        raise InputError(
            f"{table} spans {rows:,} rows and {columns:,} columns, and the limit is {most_cells:,} cells. "
            "Save a part of it."
        )


def refuse_long_cell(table: str, place: str) -> NoReturn:
    raise InputError(
        f"{table}: {place} has a cell longer than the limit of {MAX_CELL_LENGTH:,} characters. "
        "Shorten it, or close the quote that is left open."
    )
