"""A table that has been read."""

from dataclasses import dataclass

import polars as pl

from seawall._core._checks import suggestion
from seawall._core._errors import InputError


@dataclass(frozen=True)
class Table:
    """Each column of ``frame`` holds finite numbers or text, and a missing cell is null."""

    frame: pl.DataFrame
    name: str
    notes: tuple[str, ...] = ()

    @property
    def types(self) -> dict[str, str]:
        """How to read a second table the same way."""
        return {column.name: "number" if column.dtype.is_numeric() else "text" for column in self.frame}

    def find(self, column: str, role: str) -> str:
        """The table's own name for a column that the user named as ``role``."""
        if column in self.frame.columns:
            return column
        advice = suggestion(column, self.frame.columns) or f"Its columns are {self.frame.columns[:30]}."
        raise InputError(f"{self.name} has no column {column!r} ({role}). {advice}")
