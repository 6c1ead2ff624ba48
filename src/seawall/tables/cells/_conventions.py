"""The decimal mark and the order of dates, where a column's own cells leave them open."""

import polars as pl

from seawall._core import InputError, Message, Option, quoted
from seawall.tables.cells._dates import ORDERS, WrittenDates
from seawall.tables.cells._numbers import AMBIGUOUS_NUMBER, POINT_CURRENCIES, WrittenNumbers, may_be_money, unit_key
from seawall.tables.reading import Job


class Undecided(Exception):
    """Ask again when the other columns have been read."""


class Conventions:
    """The user decides first, then the column, the other columns, and the table that a model was trained on."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.marks: set[str] = set()
        self.orders: set[str] = set()
        self._is_closed = False

    def close(self) -> None:
        """Record that every column that can speak for itself has done so."""
        self._is_closed = True

    @property
    def mark(self) -> str | None:
        return self._job.options.decimal or _only(self.marks)

    @property
    def order(self) -> str | None:
        return self._job.options.date_order or _only(self.orders)

    @property
    def expected_mark(self) -> str | None:
        """The mark under which a new table's row would be read by itself."""
        job = self._job
        if job.trained.decimal is None:
            return "." if job.trained.cells is not None and job.delimiter != ";" else None
        return job.trained.decimal if job.has_trained_delimiter or job.trained.is_decimal_given else None

    def decimal_mark(self, column: str, written: WrittenNumbers) -> str:
        job = self._job
        if job.options.decimal:
            return "." if self._is_exempt_from_comma(written) else job.options.decimal
        mark = written.proven_mark or self._unproven_mark(column, written)
        if mark is None or self.expected_mark in (None, mark) or (job.delimiter == "," and mark == "."):
            return mark or "."
        # By itself, such a cell would be read as in training.
        doubtful = written.first_with(AMBIGUOUS_NUMBER)
        if doubtful:
            raise self._open_mark(column, doubtful)
        return mark

    def _is_exempt_from_comma(self, written: WrittenNumbers) -> bool:
        """Programs write plain numbers between commas, whatever people wrote in other columns or tables."""
        job = self._job
        if job.delimiter != "," or job.options.decimal != "," or written.proven_mark != ".":
            return False
        is_from_elsewhere = job.shares_options and job.trained.delimiter != ","
        return is_from_elsewhere or (job.revision > 2 and written.count_under(",") < written.count_under(".") / 2)

    def _unproven_mark(self, column: str, written: WrittenNumbers) -> str | None:
        """Settle a column in which every separator has three digits after it. Without a separator there is no need."""
        job, example = self._job, written.first_with("^[0-9]+[.,][0-9]+$")
        if example is None:
            return None
        if not self._is_closed:
            raise Undecided
        if job.trained.is_decimal_given:
            mark = self._mark_given_in_training(written)
        else:
            mark = self.mark or self._usual_mark(written)
        # Few currencies have thousandths, so 24.000 TL is not 24 just because another column has a decimal point.
        is_money = job.revision > 2 and job.trained.decimal is None and may_be_money(written.unit)
        if mark is None or (is_money and mark in example):
            raise self._open_mark(column, example)
        return mark

    def _mark_given_in_training(self, written: WrittenNumbers) -> str | None:
        job = self._job
        may_be_plain = job.delimiter == "," and not written.unit and written.first_with(",") is None
        return None if may_be_plain and job.trained.decimal == "," else job.trained.decimal

    def _usual_mark(self, written: WrittenNumbers) -> str | None:
        """Choose the mark where nothing in the table shows one."""
        job, has_comma = self._job, written.first_with(",") is not None
        if job.revision > 1 and job.trained.decimal == ",":
            return self._mark_after_commas(has_comma)
        if job.trained.decimal and job.trained.delimiter == job.delimiter:
            return job.trained.decimal
        if "," in self.marks:
            return None
        if has_comma:
            return "." if job.delimiter == "," or unit_key(written.unit) in POINT_CURRENCIES else None
        return None if job.delimiter == ";" else "."  # where decimal commas are usual, semicolons separate cells

    def _mark_after_commas(self, has_comma: bool) -> str | None:
        """Choose the mark if the training table was found to have decimal commas."""
        job = self._job
        is_alike = job.delimiter == job.trained.delimiter
        if job.delimiter != ",":
            return "," if has_comma or is_alike else None
        if is_alike:
            return "," if has_comma else None
        return None if has_comma else "."

    def _open_mark(self, column: str, example: str) -> InputError:
        trained = self._job.trained.decimal
        reason = f", since the decimal mark was {trained!r} in training" if trained else ""
        return InputError(
            Message(
                f"{self._job.name}: {quoted(example)} in column {quoted(column)} may have a decimal mark or a "
                f"thousands separator{reason}. Say which mark is the decimal one with ",
                Option("decimal", "point"),
                " or ",
                Option("decimal", "comma"),
                ".",
            )
        )

    def date_order(self, column: str, cells: pl.Series, written: WrittenDates) -> tuple[str, pl.Series]:
        """Find the order, and the cells' values under it."""
        job = self._job
        if job.options.date_order is not None:
            return job.options.date_order, written.values(job.options.date_order)
        order, values = self._shown_order(column, cells, written)
        trained = job.trained.date_order
        if job.revision == 1 or trained is None or trained == order or not written.needs_order:
            return order, values
        # By itself, such a cell would be read as in training.
        doubtful = cells.filter(written.values(trained) != values)
        if len(doubtful):
            raise InputError(
                Message(
                    f"{job.name}: dates had the {ORDERS[trained]} in training, but here some have the "
                    f"{ORDERS[order]}, so {quoted(doubtful[0])} in column {quoted(column)} could be either. Give ",
                    Option("date_order", order),
                    " if that holds for all of them.",
                )
            )
        return order, values

    def _shown_order(self, column: str, cells: pl.Series, written: WrittenDates) -> tuple[str, pl.Series]:
        job, readings = self._job, written.readings()
        (order, values), *others = readings.items()
        doubtful = [row for _, other in others for row in values.ne_missing(other).arg_true().head(1)]
        if not doubtful:
            return order, values
        if not self._is_closed:
            raise Undecided
        for known in (self.order, job.trained.date_order):
            if known in readings:
                return known, readings[known]
        choices = [part for each in readings for part in (" or ", Option("date_order", each), f" ({ORDERS[each]})")]
        raise InputError(
            Message(
                f"{job.name}: the order of a date such as {quoted(cells[doubtful[0]])} in column {quoted(column)} "
                "cannot be told from the table. Give ",
                *choices[1:],
                ".",
            )
        )


def _only(found: set[str]) -> str | None:
    return min(found) if len(found) == 1 else None
