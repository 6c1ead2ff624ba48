"""A table that has been read."""

from dataclasses import dataclass, field

import polars as pl

from seawall._core import InputError, listed, quoted, suggestion
from seawall.tables.cells import type_name
from seawall.tables.reading import StoredReadOptions, match_names, position_name


@dataclass(frozen=True)
class Table:
    """Each column of ``frame`` holds finite numbers, text or dates, and a missing cell is null."""

    frame: pl.DataFrame
    name: str
    notes: tuple[str, ...] = ()  # a sentence for each guess, with its override
    read_options: StoredReadOptions = field(default_factory=StoredReadOptions)
    declared: tuple[str, ...] = ()  # the columns whose type the user gave
    index_columns: tuple[str, ...] = ()  # saved indexes and row names, which are no features
    unread: dict[str, InputError] = field(default_factory=dict)  # dropped columns that were left empty, and why

    @property
    def types(self) -> dict[str, str]:
        """How to read a second table the same way."""
        return {name: type_name(dtype) for name, dtype in self.frame.schema.items()}

    def find(self, column: str, role: str) -> str:
        """The table's own name for a column that the user named as ``role``."""
        found = find_column(column, self.frame.columns, self.name, role)
        if found in self.unread and "drop" not in role:
            raise self.unread[found]
        return found


def find_column(column: str, columns: list[str], table: str, role: str) -> str:
    wanted = str(column)
    found = match_names([wanted], columns).get(wanted)
    if found is None:
        raise missing_column(wanted, columns, table, role)
    return found


def missing_column(column: str, columns: list[str], table: str, role: str) -> InputError:
    if len(columns) > 1 and columns == [position_name(index) for index in range(len(columns))]:
        advice = (
            f"It has no header, so its columns are {columns[0]} to {columns[-1]}. Use those names, give others with "
            "--names, or take the first row as names with --header."
        )
    else:
        advice = suggestion(column, columns) or f"Its columns are {listed(columns, 30) or 'all in use'}."
        advice += " If that is several columns, give their separator with --delimiter." * (len(columns) == 1)
    return InputError(f"{table} has no column {quoted(column)} ({role}). {advice}")
