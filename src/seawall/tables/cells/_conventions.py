"""The decimal mark and the order of dates, where a column's own cells leave them open."""

import polars as pl

from seawall._core import InputError, quoted
from seawall.tables.cells._dates import ORDERS, WrittenDates
from seawall.tables.cells._numbers import WrittenNumbers
from seawall.tables.reading import Job


class Undecided(Exception):
    """Ask again when the other columns have been read."""


class Conventions:
    """The user decides first, then the column, the other columns, and the table that a model was trained on."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.marks: set[str] = set()
        self.orders: set[str] = set()
        self._is_closed = False

    def close(self) -> None:
        """Every column that can speak for itself has done so."""
        self._is_closed = True

    @property
    def mark(self) -> str | None:
        return self.job.reading.decimal or (min(self.marks) if len(self.marks) == 1 else None)

    @property
    def order(self) -> str | None:
        return self.job.reading.date_order or (min(self.orders) if len(self.orders) == 1 else None)

    def decimal_mark(self, column: str, written: WrittenNumbers) -> str:
        job = self.job
        mark, example = job.reading.decimal or written.proven_mark, written.first_with("^[0-9]+[.,][0-9]+$")
        if mark or example is None:
            return mark or "."
        if not self._is_closed:
            raise Undecided
        mark = self.mark or (job.defaults.decimal if job.defaults.delimiter == job.delimiter else None)
        # Where decimal commas are usual, cells are separated by semicolons.
        is_usual = job.delimiter == "," or (job.delimiter != ";" and written.first_with(",") is None)
        if mark is None and not (is_usual and "," not in self.marks):
            raise InputError(
                f"{job.name}: {quoted(example)} in column {quoted(column)} may have a decimal mark or a thousands "
                "separator. Say which mark is the decimal one with --decimal point or --decimal comma."
            )
        return mark or "."

    def date_order(self, column: str, cells: pl.Series, written: WrittenDates) -> tuple[str, pl.Series]:
        """The order, and the cells' values under it."""
        job = self.job
        if job.reading.date_order is not None:
            return job.reading.date_order, written.values(job.reading.date_order)
        readings = written.readings()
        (order, values), *others = readings.items()
        doubtful = [row for _, other in others for row in values.ne_missing(other).arg_true().head(1)]
        if not doubtful:
            return order, values
        if not self._is_closed:
            raise Undecided
        for known in (self.order, job.defaults.date_order):
            if known in readings:
                return known, readings[known]
        choices = " or ".join(f"--date-order {order} ({ORDERS[order]})" for order in readings)
        raise InputError(
            f"{job.name}: the order of a date such as {quoted(cells[doubtful[0]])} in column {quoted(column)} "
            f"cannot be told from the table. Give {choices}."
        )
