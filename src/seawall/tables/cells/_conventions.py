"""The decimal mark and the order of dates, where a column's own cells leave them open."""

import polars as pl

from seawall._core import InputError, quoted
from seawall.tables.cells._dates import ORDERS, WrittenDates
from seawall.tables.cells._numbers import AMBIGUOUS_NUMBER, WrittenNumbers
from seawall.tables.cells._units import POINT_CURRENCIES, unit_key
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

    @property
    def expected_mark(self) -> str | None:
        """The one under which a later table's row would be read by itself."""
        job = self.job
        if job.defaults.decimal is None:
            return "." if job.defaults.cells is not None and job.delimiter != ";" else None
        return job.defaults.decimal if job.has_trained_dialect else None

    def decimal_mark(self, column: str, written: WrittenNumbers) -> str:
        job = self.job
        if job.reading.decimal:
            return job.reading.decimal
        mark, example = written.proven_mark, written.first_with("^[0-9]+[.,][0-9]+$")
        if mark is None and example is not None:
            if not self._is_closed:
                raise Undecided
            mark = self.mark or self._usual_mark(written)
            if mark is None:
                raise self._open_mark(column, example, "")
        trained = self.expected_mark
        # By itself, such a cell would be read as in training.
        is_contradicted = mark and trained and mark != trained and not (job.delimiter == "," and mark == ".")
        if is_contradicted and (doubtful := written.first_with(AMBIGUOUS_NUMBER)):
            reason = f", since the decimal mark was {trained!r} in training" if job.defaults.decimal else ""
            raise self._open_mark(column, doubtful, reason)
        return mark or "."

    def _usual_mark(self, written: WrittenNumbers) -> str | None:
        """The mark to take where nothing in the table shows one."""
        job, has_comma = self.job, written.first_with(",") is not None
        if job.defaults.cells is not None and job.defaults.decimal == "," and not has_comma:
            # Programs write plain numbers between commas, whatever people wrote in training.
            if job.delimiter == job.defaults.delimiter:
                return None if job.delimiter == "," else ","
            return "." if job.delimiter == "," else None
        if job.defaults.decimal and job.defaults.delimiter == job.delimiter:
            return job.defaults.decimal
        if job.defaults.cells is not None and job.defaults.decimal == ",":
            return None if job.delimiter == "," else ","
        # Where decimal commas are usual, cells are separated by semicolons.
        is_usual = job.delimiter == "," or (job.delimiter != ";" and not has_comma)
        is_usual |= has_comma and unit_key(written.unit) in POINT_CURRENCIES
        return "." if is_usual and "," not in self.marks else None

    def _open_mark(self, column: str, example: str, reason: str) -> InputError:
        return InputError(
            f"{self.job.name}: {quoted(example)} in column {quoted(column)} may have a decimal mark or a thousands "
            f"separator{reason}. Say which mark is the decimal one with --decimal point or --decimal comma."
        )

    def date_order(self, column: str, cells: pl.Series, written: WrittenDates) -> tuple[str, pl.Series]:
        """The order, and the cells' values under it."""
        job = self.job
        if job.reading.date_order is not None:
            return job.reading.date_order, written.values(job.reading.date_order)
        order, values = self._shown_order(column, cells, written)
        trained = None if job.is_for_old_model else job.defaults.date_order
        if trained not in (None, order) and written.needs_order:
            # By itself, such a cell would be read as in training.
            for row in (written.values(str(trained)) != values).arg_true().head(1):
                raise InputError(
                    f"{job.name}: dates had the {ORDERS[str(trained)]} in training, but here some have the "
                    f"{ORDERS[order]}, so {quoted(cells[row])} in column {quoted(column)} could be either. Give "
                    f"--date-order {order} if that holds for all of them."
                )
        return order, values

    def _shown_order(self, column: str, cells: pl.Series, written: WrittenDates) -> tuple[str, pl.Series]:
        job, readings = self.job, written.readings()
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
