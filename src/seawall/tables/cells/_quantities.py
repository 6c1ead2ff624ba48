"""Reading a column of text as numbers or dates, and deciding what becomes of the cells that are neither."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from seawall._core import InputError, Message, Note, Option, Private, counted, listed, quoted
from seawall.tables.cells._conventions import Conventions
from seawall.tables.cells._dates import WrittenDates, dates_from_numbers, iso_dates, without_midnight
from seawall.tables.cells._labels import are_codes, boolean_words
from seawall.tables.cells._markers import are_marked, without_markers
from seawall.tables.cells._numbers import (
    BOUND_SIGN,
    WrittenNumbers,
    is_common_unit,
    narrowed,
    overflows_integers,
    plain_numbers,
    quick_numbers,
)
from seawall.tables.cells._whole_columns import WholeColumns
from seawall.tables.reading import Job, match_names

# A column with more unparsed cells, or with fewer distinct values, is taken for labels such as 1, 2 and 3+.
_MOST_UNPARSED_SHARE = 0.05
_FEW_VALUES = 10
_EARLY_ROWS = 1000  # enough to see whether a column can be parsed the quick way
_MOST_STORED_UNITS = 100
_ANY_WORD = "*"  # is stored for a word after a number, which could be private to one row

_Part = str | Option | Private
_KEEPS_TEXT = ("; ", Option("types", {"COL": "text"}), " keeps the text.")


class ColumnNotes:
    """Notes on columns, each of which is given once however many parts are read."""

    def __init__(self) -> None:
        self._guesses: dict[str, tuple[tuple[_Part, ...], dict[str, None]]] = {}
        self._remarks: dict[tuple[str, str], Note] = {}

    def guess(self, column: str, before: str, *after: _Part) -> None:
        """Add a sentence around the column's name. Columns with the same sentence share one note."""
        _, columns = self._guesses.setdefault(Message(before, *after), ((before, *after), {}))
        columns[column] = None

    def remark(self, column: str, subject: str, *parts: _Part, casts_doubt: bool = False) -> None:
        """Add a note on the column's cells, in place of an earlier one on the same subject."""
        self._remarks[column, subject] = Note(*parts, column=column, casts_doubt=casts_doubt)

    def written(self, job: Job) -> list[Note]:
        notes = list(self._remarks.values())
        for (before, *after), columns in self._guesses.values():
            dropped = match_names(job.dropped, list(columns)).values()
            used = [name for name in columns if name not in dropped]
            for names in filter(None, [used, *([name] for name in dropped)]):
                notes.append(Note(before, listed(names), *after, column=names[0] if len(names) == 1 else None))
        return notes


class Unparsed(NamedTuple):
    """The cells of a column that are no numbers, or no dates."""

    kind: str
    number: int
    example: str


class _Numbers(NamedTuple):
    values: pl.Series
    written: WrittenNumbers  # of the whole column
    mark: str
    unit: str
    other_units: pl.DataFrame  # the row and the unit of each amount in another one


class QuantityReader:
    """Reads the columns of numbers and dates for a `ColumnReader`, and keeps what they showed."""

    def __init__(
        self, job: Job, declared: Mapping[str, str], types: Mapping[str, str], whole_columns: WholeColumns
    ) -> None:
        self._job, self._declared, self._types, self._whole_columns = job, declared, types, whole_columns
        self.conventions, self.notes = Conventions(job), ColumnNotes()
        self.rows_before = 0
        self.unparsed: dict[str, Unparsed] = {}  # the cells that were taken as missing
        self.with_decimal_comma: set[str] = set()
        self.units: dict[str, str] = {}
        self.other_units: dict[str, list[str]] = {}
        self._bounds: dict[str, Unparsed] = {}
        self._orders: dict[str, tuple[str, WrittenDates, bool]] = {}
        self._filled: set[str] = set()

    def parse(self, column: pl.Series, kind: str) -> pl.Series | None:
        """Return numbers or dates, or None if the column is text after all."""
        job = self._job
        dates = iso_dates(column) if kind == "date" and self._may_be_iso(column.name) else None
        if dates is not None:
            self._filled.add(column.name)
            return without_midnight(dates)
        seen = set(job.markers_seen)
        cells = without_markers(column, job.quantity_markers, job)
        values = self._numbers(cells) if kind == "number" else self._dates(cells)
        if values is None:
            job.markers_seen = seen
        return values

    def unmarked(self, stored: pl.Series) -> pl.Series:
        """Make null the stored numbers or dates that the user listed as missing."""
        markers = self._job.given_markers
        if not markers or (stored.dtype.is_temporal() and not self._job.matches_values):
            return stored
        return _without(stored, are_marked(stored, markers))

    def check_stored(self, numbers: pl.Series) -> pl.Series:
        """Refuse stored numbers that are infinite, or that cannot be the percentages of training."""
        name = numbers.name
        if numbers.dtype == pl.Float64 and not numbers.is_finite().all():
            finite = self._accepted(numbers.cast(pl.String), numbers, "number")
            numbers = numbers if finite is None else finite
        if name not in self._types or not numbers.count():
            return numbers
        self._filled.add(name)
        unit = self._trained_unit(name)
        if unit == "%":  # a bare 15 could be 15% or 1500%
            is_large = (numbers.abs() > 1).fill_null(False)
            self._check_units(numbers, pl.DataFrame({"row": is_large.arg_true()}).with_columns(unit=pl.lit("")), "%")
            numbers = _without(numbers, is_large)
        if unit:
            self._note_bare_numbers(name, unit)
        return numbers

    def refuse_columns_of_text(self) -> None:
        """Refuse a column that was declared to hold numbers or dates, and had none in any part."""
        for name, unparsed in self.unparsed.items():
            if name in self._declared and name not in self._filled and unparsed.number > 1:  # one row proves nothing
                raise InputError(
                    Message(
                        f"{self._job.name}: column {quoted(name)} holds no {unparsed.kind}s, but text such as "
                        f"{unparsed.example}. Correct it, or if that text means missing, list it in ",
                        Option("missing"),
                        ".",
                    )
                )

    def _numbers(self, written_cells: pl.Series) -> pl.Series | None:
        name, is_guessed = written_cells.name, written_cells.name not in self._types
        if is_guessed and overflows_integers(written_cells):
            option = Option("types", {"COL": "number"})
            self.notes.guess(name, "Read the very long integers in ", " as text; ", option, " rounds them.")
            return None
        cells, bounds = self._without_bound_signs(written_cells)
        numbers = self._parse_numbers(cells)
        cells, values = self._without_marked(cells, numbers.values, numbers.unit)
        bounds = bounds.filter(values.gather(bounds).is_not_null()) if len(bounds) else bounds
        if is_guessed and len(bounds) and not _is_varied(values):  # they are bands, such as 1, 2 and >2
            cells, values = written_cells, values.clone().scatter(bounds, None)
        if not is_guessed:
            self._check_units(cells, numbers.other_units, numbers.unit)
        accepted = self._accepted(cells, self._with_named_numbers(cells, values), "number")
        if accepted is None:
            return None
        if is_guessed:
            self._check_units(cells, numbers.other_units, numbers.unit)
        self._note_bounds(written_cells, bounds)
        self._record_spelling(name, numbers)
        return narrowed(accepted)

    def _without_bound_signs(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Make >6.7 the number 6.7, and return the rows of such cells. As missing, just the extremes would be lost."""
        if self._job.revision < 3 or not (cells >= "<").any():  # digits and signs sort before that
            return cells, pl.Series(dtype=pl.UInt32)
        pattern = BOUND_SIGN + "([^<>0-9]*[0-9])"
        rows = cells.str.contains(pattern).arg_true()
        return cells.str.replace(pattern, "$1") if len(rows) else cells, rows

    def _parse_numbers(self, cells: pl.Series) -> _Numbers:
        """Parse by a cast where the first rows allow it, and otherwise take every cell apart."""
        name, given = cells.name, self._job.options.decimal
        whole, trained_unit = self._whole_columns.numbers.get(name), self._trained_unit(name)
        early = whole or WrittenNumbers.of(cells.head(_EARLY_ROWS))
        is_bare = not early.unit and trained_unit != "%"
        quick = quick_numbers(cells, given or early.proven_mark) if is_bare else None
        if quick is None:
            own = WrittenNumbers.of(cells) if whole or len(cells) > _EARLY_ROWS else early
            return self._parse_written(name, own, whole)
        if whole is None and self._contradicts_training(early):
            early = WrittenNumbers.of(cells)  # a cell that could be either may come late
        no_others = pl.DataFrame(schema={"row": pl.UInt32, "unit": pl.String})
        return _Numbers(quick, early, self.conventions.decimal_mark(name, early), trained_unit or "", no_others)

    def _parse_written(self, name: str, own: WrittenNumbers, whole: WrittenNumbers | None) -> _Numbers:
        """Parse the cells at hand by the decimal mark and the unit of the whole column."""
        trained, trained_unit = self._job.trained.cells, self._trained_unit(name)
        if self._job.revision > 1:
            own = own.with_units_respelled(trained_unit)
        written = whole or own
        mark = self.conventions.decimal_mark(name, written)
        unit = written.unit if trained_unit is None else trained_unit
        values = own.values(mark, unit)
        if trained is not None and name in trained.fractions:
            values = pl.select(pl.coalesce(values, own.values(mark, "%"))).to_series()
        return _Numbers(values, written, mark, unit, own.in_other_units(mark, unit, values.is_null()))

    def _contradicts_training(self, written: WrittenNumbers) -> bool:
        expected = self.conventions.expected_mark
        return expected is not None and written.proven_mark not in (None, expected)

    def _without_marked(self, cells: pl.Series, values: pl.Series, unit: str = "") -> tuple[pl.Series, pl.Series]:
        if not self._job.matches_values:
            return cells, values
        is_marked = are_marked(values, self._job.given_markers or (), unit)
        return _without(cells, is_marked), _without(values, is_marked)

    def _with_named_numbers(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """Add infinities and, in a column that is known to hold numbers, booleans."""
        is_unread = values.is_null() & cells.is_not_null()
        if not is_unread.any():
            return values
        rest = cells.set(~is_unread, None)
        named = plain_numbers(rest.set(~rest.str.contains("(?i)^[-+]?inf"), None))
        if cells.name in self._types:
            named = named.fill_null((boolean_words(rest) == "true").cast(pl.Int64))
        return pl.select(pl.coalesce(values, named)).to_series() if named.count() else values

    def _record_spelling(self, name: str, numbers: _Numbers) -> None:
        """Keep the unit and the decimal mark of a column that was accepted, and note each guess about them."""
        written, guess = numbers.written, self.notes.guess
        if written.proven_mark:
            self.conventions.marks.add(written.proven_mark)
        as_text = Option("types", {"COL": "text"})
        if numbers.mark == "," and written.first_with("[.,]"):
            self.with_decimal_comma.add(name)
            guess(name, "Read ", " with a decimal comma; ", Option("decimal", "point"), " says otherwise.")
        elif written.first_with("[, ']"):
            comma = Option("decimal", "comma")
            guess(name, "Read ", " with thousands separators; ", comma, " or ", as_text, " says otherwise.")
        if numbers.unit:
            self.units[name] = numbers.unit
        if numbers.unit and not written.unit:
            self._note_bare_numbers(name, numbers.unit)
        elif (numbers.unit or written.unit) == "%":
            guess(name, "Read the percentages in ", " as fractions", *_KEEPS_TEXT)
        elif numbers.unit:
            unit = Private(numbers.unit, "one unit")
            self.notes.remark(name, "unit", f"Read {quoted(name)} as amounts of ", unit, *_KEEPS_TEXT)
        if name not in self._types and written.first_with("^0[0-9]+$"):
            guess(name, "Read ", " as numbers despite leading zeros; ", as_text, " reads codes.")

    def _note_bare_numbers(self, name: str, unit: str) -> None:
        meaning = "fractions" if unit == "%" else Private(f"amounts of {unit}", "amounts of one unit")
        self.notes.remark(name, "unit", f"Took the bare numbers in {quoted(name)} as ", meaning, ", as in training.")

    def _note_bounds(self, cells: pl.Series, rows: pl.Series) -> None:
        if rows.is_empty():
            return
        name = cells.name
        self._bounds[name] = total = self._added(self._bounds.get(name), "number", cells, rows)
        self.notes.remark(
            name,
            "bounds",
            f"{quoted(name)} has {counted(total.number, 'cell')} with only a bound",
            Private(f", such as {total.example}"),
            ". Each was read as the bound itself; list them in ",
            Option("missing"),
            " to take them as missing.",
            casts_doubt=True,
        )

    def _trained_unit(self, name: str) -> str | None:
        """The unit is empty for bare numbers, and None where the column is left to show its own."""
        trained = self._job.trained.cells
        return None if trained is None else trained.units.get(name, "")

    def _check_units(self, cells: pl.Series, others: pl.DataFrame, usual: str) -> None:
        """Amounts in another unit are missing only where that was asked for, or was so in training."""
        if others.is_empty():
            return
        name, trained = cells.name, self._job.trained.cells
        firsts = dict(others.unique("unit", keep="first", maintain_order=True).select("unit", "row").rows())
        stored_as = {unit: unit if is_common_unit(unit) else _ANY_WORD for unit in firsts}
        self.other_units[name] = list(dict.fromkeys(stored_as.values()))[:_MOST_STORED_UNITS]
        if name in self._declared or (trained is None and (not usual or name in self._types)):
            return
        forgiven = [] if trained is None else trained.other_units.get(name, [])
        refused = [unit for unit in firsts if unit not in forgiven and stored_as[unit] not in forgiven]
        if refused:
            raise self._other_unit(name, self._example(cells, firsts[refused[0]]), refused[0], usual)

    def _other_unit(self, name: str, example: str, found: str, usual: str) -> InputError:
        ours, theirs = (f"in {quoted(unit)}" if unit else "without a unit" for unit in (usual, found))
        state = f"is mostly {ours}" if self._job.trained.cells is None else f"was {ours} in training"
        wanted = f"{ours}, or as a fraction up to 1" if usual == "%" else ours
        return InputError(
            Message(
                f"{self._job.name}: column {quoted(name)} {state}, but has {example}, {theirs}. "
                f"Write every amount {wanted}, or read the others as missing with ",
                Option("types", {name: "number"}),
                ".",
            )
        )

    def _may_be_iso(self, name: str) -> bool:
        if self._job.given_markers is not None:
            return False
        return name not in self._whole_columns.dates or not self._order_of_whole(name)[1].needs_order

    def _dates(self, cells: pl.Series) -> pl.Series | None:
        name, spellings = cells.name, cells.drop_nulls().unique(maintain_order=True)
        written = WrittenDates.of(spellings)
        if name in self._whole_columns.dates:
            order, whole, has_dates = self._order_of_whole(name)
            values, written = written.values(order), whole
        else:
            order, values = self.conventions.date_order(name, spellings, written)
            has_dates = values.count() > 0
        are_numbers = len(values) > 0 and not has_dates and name in self._types
        if are_numbers:
            values = dates_from_numbers(spellings.cast(pl.Float64, strict=False))
        dates = cells.replace_strict(spellings, values, default=None) if len(values) else cells.cast(pl.Date)
        accepted = self._accepted(*self._without_marked(cells, dates), "date")
        if accepted is None:
            return None
        if are_numbers:
            advice = " as spreadsheet day counts or as YYYYMMDD; write 2024-01-31 to be sure."
            self.notes.guess(name, "Read the numbers in ", advice)
        else:
            self._record_date_spelling(name, written, order)
        return without_midnight(accepted)

    def _record_date_spelling(self, name: str, written: WrittenDates, order: str) -> None:
        guess = self.notes.guess
        if written.needs_order:
            self.conventions.orders.add(order)
            guess(name, "Read the dates in ", f" as {order}; ", Option("date_order"), " gives another order.")
        if written.has_months:
            guess(name, "Read the months in ", " as their first days", *_KEEPS_TEXT)
        if written.has_offsets:
            guess(name, "Converted the times in ", " to UTC", *_KEEPS_TEXT)

    def _order_of_whole(self, name: str) -> tuple[str, WrittenDates, bool]:
        """Find the order of a column that was seen whole, how its dates are written, and whether it has any."""
        if name not in self._orders:
            written = WrittenDates.of(self._whole_columns.dates[name])
            order, values = self.conventions.date_order(name, self._whole_columns.dates[name], written)
            self._orders[name] = order, written, values.count() > 0
        return self._orders[name]

    def _accepted(self, cells: pl.Series, values: pl.Series, kind: str) -> pl.Series | None:
        """Return the values if few enough cells failed to give one, and None if the column is text after all."""
        name = cells.name
        is_lenient = name in self._declared or name in self._job.trained.lenient
        if values.dtype == pl.Float64 and values.is_infinite().any():
            if not is_lenient:
                raise self._not_of_type(cells, values.is_infinite().arg_true()[0], kind)
            values = values.set(values.is_infinite(), None)
        if values.count():
            self._filled.add(name)
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        if rows.is_empty():
            return values
        if name in self._types and not is_lenient:
            raise self._not_of_type(cells, rows[0], kind)
        total = self._added(self.unparsed.get(name), kind, cells, rows)
        count = f"{quoted(name)} has {counted(total.number, 'cell')} with no {kind}"
        opening = Message(count, Private(f", such as {total.example}"))
        if not is_lenient and _are_labels(cells, values, len(rows)):
            outcome = (", so it was read as text; ", Option("types", {name: kind}), " takes those as missing.")
            self.notes.remark(name, "unparsed", opening, *outcome)
            return None
        outcome = (", taken as missing; ", Option("types", {name: "text"}), " reads the column as labels.")
        are_many = total.number > max(1, _MOST_UNPARSED_SHARE * (self.rows_before + len(cells)))
        self.notes.remark(name, "unparsed", opening, *outcome, casts_doubt=are_many and name not in self._declared)
        self.unparsed[name] = total
        return values

    def _not_of_type(self, cells: pl.Series, row: int, kind: str) -> InputError:
        wanted = "finite numbers" if kind == "number" else "dates"
        return InputError(
            Message(
                f"{self._job.name}: column {quoted(cells.name)} must hold {wanted}, but has "
                f"{self._example(cells, row)}. Correct it, or read such cells as missing with ",
                Option("types", {cells.name: kind}),
                ".",
            )
        )

    def _added(self, earlier: Unparsed | None, kind: str, cells: pl.Series, rows: pl.Series) -> Unparsed:
        if earlier is None:
            return Unparsed(kind, len(rows), self._example(cells, rows[0]))
        return earlier._replace(number=earlier.number + len(rows))

    def _example(self, cells: pl.Series, row: int) -> str:
        position = self.rows_before + row if self._job.positions is None else self._job.positions[row]
        return f"{quoted(cells[row])} in row {position + 1:,}"


def _are_labels(cells: pl.Series, values: pl.Series, unparsed: int) -> bool:
    if unparsed > max(1, _MOST_UNPARSED_SHARE * cells.count()) or not _is_varied(values):
        return True
    return values.dtype.is_numeric() and are_codes(cells, values)


def _is_varied(values: pl.Series) -> bool:
    return any(part.drop_nulls().n_unique() > _FEW_VALUES for part in (values.head(_EARLY_ROWS), values))


def _without(column: pl.Series, is_left_out: pl.Series) -> pl.Series:
    return column.clone().scatter(is_left_out.arg_true(), None) if is_left_out.any() else column
