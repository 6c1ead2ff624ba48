"""Deciding each column's type from all of its cells."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from seawall._core import InputError, counted, listed, quoted
from seawall.tables.cells._codes import are_codes, code_width, with_zeros
from seawall.tables.cells._conventions import Conventions, Undecided
from seawall.tables.cells._dates import (
    WrittenDates,
    dates_from_numbers,
    iso_dates,
    looks_like_date,
    looks_like_month,
    without_midnight,
)
from seawall.tables.cells._flags import type_flag
from seawall.tables.cells._labels import boolean_words, read_labels, tidy_labels, without_markers
from seawall.tables.cells._markers import are_marked
from seawall.tables.cells._numbers import (
    WrittenNumbers,
    as_displayed,
    looks_like_number,
    narrowed,
    overflows_integers,
    plain_numbers,
    quick_numbers,
)
from seawall.tables.cells._units import other_unit
from seawall.tables.cells._whole_columns import WholeColumns
from seawall.tables.reading import MAX_CELL_LENGTH, CellHabits, Job, refuse_long_cell

_STRAY_SHARE = 0.05
_FEW_VALUES = 10
_PROBES = 100
_EARLY_ROWS = 1000


class _Strays(NamedTuple):
    kind: str
    number: int
    example: str


class ColumnReader:
    """``declared`` types come from the user. ``required`` ones come from an earlier table, and forgive no stray.

    Given what the whole columns show and each one's type, it reads a table in parts.
    """

    def __init__(
        self,
        job: Job,
        declared: Mapping[str, str],
        required: Mapping[str, str],
        whole_columns: WholeColumns | None = None,
    ) -> None:
        self.job, self.declared, self.types = job, declared, {**required, **declared}
        self.conventions, self.whole_columns = Conventions(job), whole_columns or WholeColumns()
        self.untidy: dict[str, _Strays] = {}
        self._guesses: dict[str, dict[str, None]] = defaultdict(dict)
        self._remarks: dict[tuple[str, str], str] = {}  # by column and subject; a later part brings one up to date
        self._orders: dict[str, tuple[str, WrittenDates, bool]] = {}
        self._filled: set[str] = set()
        self._units: dict[str, str] = {}
        self._stray_units: dict[str, list[str]] = {}
        self._rows_before = 0

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A column that is ambiguous by itself waits for what the others show."""
        columns = {}
        for column in frame:
            try:
                columns[column.name] = self._readable(column)
            except Undecided:
                continue
        self.conventions.close()
        columns = {each.name: columns[each.name] if each.name in columns else self._readable(each) for each in frame}
        self._rows_before += frame.height
        return pl.DataFrame(columns)

    def finish(self) -> None:
        """After the last rows, note each guess once."""
        job = self.job
        for name, strays in self.untidy.items():
            if name in self.declared and name not in self._filled and strays.number > 1:  # one row proves nothing
                raise InputError(
                    f"{job.name}: column {quoted(name)} holds no {strays.kind}s, but text such as {strays.example}. "
                    "Correct it, or if that text means missing, list it in --missing."
                )
        job.notes = [*dict.fromkeys(job.notes), *self._remarks.values()]
        job.notes += [guess.replace("{}", listed(names), 1) for guess, names in self._guesses.items()]
        if markers := sorted(job.markers_seen - {""}) if job.given_markers is None else None:
            job.notes.append(f"Read {listed(markers)} as missing; --missing gives another list of markers.")

    def habits(self, frame: pl.DataFrame) -> CellHabits:
        """What later tables must follow, given the table that was read."""
        bare = (each for each in frame if each.dtype.is_numeric() and each.name not in self._units)
        fractions = [
            each.name for each in bare if all(part.is_between(-1, 1).all() for part in (each.head(_PROBES), each))
        ]
        labels = (each for each in frame if each.dtype == pl.String and self.types.get(each.name) != "verbatim")
        widths = {each.name: width for each in labels if (width := code_width(each))}
        return CellHabits(self._units, self._stray_units, tuple(fractions), widths)

    def _readable(self, column: pl.Series) -> pl.Series:
        try:
            return self._column(column)
        except InputError as refusal:
            self.job.leave_unread(column.name, refusal)
            return column.clear(len(column)).cast(pl.String)

    def _column(self, column: pl.Series) -> pl.Series:
        kind = self.types.get(column.name)
        if column.dtype != pl.String:
            column = self._stored(column, kind)
            if column.dtype != pl.String:
                return column
        if kind not in ("text", "verbatim") and (quantity := self._quantity(column, kind)) is not None:
            return quantity
        self._check_length(column)
        column = as_displayed(column) if self.job.has_stored_numbers else column
        return column.replace("", None) if kind == "verbatim" else self._labels(column)

    def _labels(self, column: pl.Series) -> pl.Series:
        if (trained := self.job.defaults.cells) is not None:
            # Each label is matched with the training table's later on, whatever the other rows hold.
            labels, width = tidy_labels(column, self.job), trained.widths.get(column.name)
            filled = labels if width is None else with_zeros(labels, width)
            if width is not None and not filled.equals(labels):
                self._guesses["Gave the codes in {} their leading zeros, as in training."][column.name] = None
            return filled
        labels, merged = read_labels(column, self.job, self.whole_columns.labels.get(column.name))
        if merged:
            old, new = next(iter(merged.items()))
            self._remarks[column.name, "spellings"] = (
                f"Merged {counted(len(merged), 'spelling')} in {quoted(column.name)}, such as {quoted(old)} into "
                f"{quoted(new)}; {type_flag(column.name, 'verbatim')} keeps them apart."
            )
        return labels

    def _check_length(self, column: pl.Series) -> None:
        if (column.str.len_bytes() > MAX_CELL_LENGTH).any() and (column.str.len_chars() > MAX_CELL_LENGTH).any():
            refuse_long_cell(self.job.name, f"column {quoted(column.name)}")

    def _stored(self, column: pl.Series, kind: str | None) -> pl.Series:
        """A column that came as numbers or dates. It becomes text if it is wanted as something else."""
        if self.job.matches_values or not column.dtype.is_temporal():
            column = self._unmarked(column)
        if column.dtype.is_temporal():
            column = self.whole_columns.without_midnight(column)
            return column if kind in (None, "date") else self._as_text(column)
        if kind is None and column.null_count() == len(column):
            return column.cast(pl.String)
        if column.dtype == pl.Float64 and self.job.delimiter is not None:
            self.conventions.marks.add(".")
        elif column.dtype == pl.Float64 and kind in (None, "number") and not column.is_finite().all():
            finite = self._accept(column.cast(pl.String), column, "number")
            column = column if finite is None else finite
        if kind == "number" and column.count():
            self._filled.add(column.name)
            column = self._as_fractions(column) if self._trained_unit(column.name) == "%" else column
            self._note_bare(column.name)
        return narrowed(column) if kind in (None, "number") else self._as_text(self.whole_columns.narrowed(column))

    def _unmarked(self, values: pl.Series) -> pl.Series:
        markers = self.job.given_markers
        return _without(values, are_marked(values, markers)) if markers else values

    def _as_text(self, stored: pl.Series) -> pl.Series:
        """A cell is spelled alike whether or not another has a fraction or a time of day."""
        text = stored.cast(pl.String)
        return text if self.job.is_for_old_model else text.str.replace(r"( 00:00:00)?\.0+$", "")

    def _trained_unit(self, name: str) -> str | None:
        """Empty for bare numbers, and None where the column is left to show its own."""
        trained = self.job.defaults.cells
        return None if trained is None else trained.units.get(name, "")

    def _note_bare(self, name: str) -> None:
        if unit := self._trained_unit(name):
            meaning = "fractions" if unit == "%" else f"amounts of {unit}"
            self._guesses[f"Took the bare numbers in {{}} as {meaning}, as in training."][name] = None

    def _as_fractions(self, stored: pl.Series) -> pl.Series:
        """In a column of percentages, a bare 15 could be 15% or 1500%."""
        large = (stored.abs() > 1).fill_null(False)
        if large.any():
            self._check_units(stored, pl.DataFrame({"unit": "", "row": large.arg_true()}), "%")
        return _without(stored, large)

    def _check_units(self, cells: pl.Series, others: pl.DataFrame, usual: str) -> None:
        """Amounts in another unit are missing only where that was asked for, or was so in training."""
        name, trained = cells.name, self.job.defaults.cells
        others = others.unique("unit", keep="first", maintain_order=True)
        self._stray_units[name] = others["unit"].head(_PROBES).to_list()
        if name in self.declared or (trained is None and (not usual or name in self.types)):
            return
        for unit, row in others.select("unit", "row").rows():
            if trained is None or unit not in trained.stray_units.get(name, ()):
                raise other_unit(self.job.name, name, self._example(cells, row), unit, usual, trained is not None)

    def _example(self, cells: pl.Series, row: int) -> str:
        position = self._rows_before + row if self.job.positions is None else self.job.positions[row]
        return f"{quoted(cells[row])} in row {position + 1:,}"

    def _quantity(self, column: pl.Series, kind: str | None) -> pl.Series | None:
        """Numbers or dates, or None for a column of text."""
        kind = kind or self._likely_kind(column)
        if kind is None:
            return None
        may_be_iso = kind == "date" and self.job.given_markers is None
        if column.name in self.whole_columns.dates:
            may_be_iso &= not self._order_of_whole(column.name)[1].needs_order
        if may_be_iso and (dates := iso_dates(column)) is not None:
            self._filled.add(column.name)
            return without_midnight(dates)
        seen = set(self.job.markers_seen)
        cells = without_markers(column, self.job.quantity_markers, self.job)
        values = self._numbers(cells) if kind == "number" else self._dates(cells)
        if values is None:
            self.job.markers_seen = seen
        return values

    def _likely_kind(self, column: pl.Series) -> str | None:
        filled = column.drop_nulls()
        for step in (max(1, len(filled) // _PROBES), 1):
            probes = filled.gather_every(step).str.strip_chars()
            probes = probes.filter(~probes.str.to_lowercase().is_in(list(self.job.quantity_markers))).head(2 * _PROBES)
            for kind, fits in (("number", looks_like_number), ("date", looks_like_date), ("date", looks_like_month)):
                if sum(map(fits, probes)) > len(probes) / 2:
                    return kind
            if len(probes):
                break
        return None

    def _numbers(self, cells: pl.Series) -> pl.Series | None:
        name, guesses = cells.name, []
        if name not in self.types and overflows_integers(cells):
            self._guesses["Read the very long integers in {} as text; --types COL=number rounds them."][name] = None
            return None
        whole, trained = self.whole_columns.numbers.get(name), self._trained_unit(name)
        written = whole or WrittenNumbers.of(cells.head(_EARLY_ROWS))
        is_bare = not written.unit and trained != "%"
        values = quick_numbers(cells, self.job.reading.decimal or written.proven_mark) if is_bare else None
        is_quick = values is not None
        own = WrittenNumbers.of(cells) if not is_quick and (whole or len(cells) > _EARLY_ROWS) else written
        if not is_quick and not self.job.is_for_old_model:
            own = own.with_units_respelled(trained)
        written = whole or own
        if is_quick and whole is None and self._contradicts_training(written):
            written = WrittenNumbers.of(cells)
        mark, unit = self.conventions.decimal_mark(name, written), written.unit if trained is None else trained
        values = own.values(mark, unit) if values is None else values
        if trained == "" and not is_quick and name in getattr(self.job.defaults.cells, "fractions", ()):
            values = pl.select(pl.coalesce(values, own.values(mark, "%"))).to_series()
        if self.job.matches_values:
            is_marked = are_marked(values, self.job.given_markers or (), unit)
            cells, values = _without(cells, is_marked), _without(values, is_marked)
        others = None if is_quick else own.in_other_units(mark, unit, values.is_null() & cells.is_not_null())
        if others is not None and name in self.types:
            self._check_units(cells, others, unit)
        unread = values.is_null() & cells.is_not_null()
        if unread.any():  # infinities, and for a column known to be numeric, booleans
            rest = cells.set(~unread, None)
            extra = plain_numbers(rest.set(~rest.str.contains("(?i)^[-+]?inf"), None))
            extra = extra.fill_null((boolean_words(rest) == "true").cast(pl.Int64)) if name in self.types else extra
            values = pl.select(pl.coalesce(values, extra)).to_series() if extra.count() else values
        if mark == "," and written.first_with("[.,]"):
            guesses.append("Read {} with a decimal comma; --decimal point says otherwise.")
        elif written.first_with("[, ']"):
            guesses.append("Read {} with thousands separators; --decimal comma or --types COL=text says otherwise.")
        if trained and not written.unit:
            self._note_bare(name)
        elif unit or written.unit == "%":
            action = (
                "Read the percentages in {} as fractions" if unit in ("%", "") else f"Read {{}} as amounts of {unit}"
            )
            guesses.append(f"{action}; --types COL=text keeps the text.")
        if name not in self.types and written.first_with("^0[0-9]+$"):
            guesses.append("Read {} as numbers despite leading zeros; --types COL=text reads codes.")
        accepted = self._accept(cells, values, "number")
        if accepted is None:
            return None
        if others is not None and name not in self.types:
            self._check_units(cells, others, unit)
        self._units |= {name: unit} if unit else {}
        self.conventions.marks.update(filter(None, [written.proven_mark]))
        for guess in guesses:
            self._guesses[guess][name] = None
        return narrowed(accepted)

    def _contradicts_training(self, written: WrittenNumbers) -> bool:
        trained = self.conventions.expected_mark
        return trained is not None and written.proven_mark not in (None, trained)

    def _dates(self, cells: pl.Series) -> pl.Series | None:
        spellings = cells.drop_nulls().unique(maintain_order=True)
        written, guesses = WrittenDates.of(spellings), []
        if cells.name in self.whole_columns.dates:
            order, whole, has_dates = self._order_of_whole(cells.name)
            values, written = written.values(order), whole
        else:
            order, values = self.conventions.date_order(cells.name, spellings, written)
            has_dates = values.count() > 0
        if written.needs_order:
            guesses.append(f"Read the dates in {{}} as {order}; --date-order gives another order.")
        if written.has_months:
            guesses.append("Read the months in {} as their first days; --types COL=text keeps the text.")
        if written.has_offsets:
            guesses.append("Converted the times in {} to UTC; --types COL=text keeps the text.")
        if len(values) and not has_dates and cells.name in self.types:
            values = dates_from_numbers(spellings.cast(pl.Float64, strict=False))
            guesses = ["Read the numbers in {} as spreadsheet day counts or as YYYYMMDD; write 2024-01-31 to be sure."]
        dates = cells.replace_strict(spellings, values, default=None) if len(values) else cells.cast(pl.Date)
        if self.job.matches_values:
            is_marked = are_marked(dates, self.job.given_markers or ())
            cells, dates = _without(cells, is_marked), _without(dates, is_marked)
        accepted = self._accept(cells, dates, "date")
        if accepted is None:
            return None
        self.conventions.orders.update([order] if written.needs_order else [])
        for guess in guesses:
            self._guesses[guess][cells.name] = None
        return without_midnight(accepted)

    def _order_of_whole(self, name: str) -> tuple[str, WrittenDates, bool]:
        """The order of a column that was seen whole, how its dates are written, and whether it has any."""
        if name not in self._orders:
            written = WrittenDates.of(self.whole_columns.dates[name])
            order, values = self.conventions.date_order(name, self.whole_columns.dates[name], written)
            self._orders[name] = order, written, values.count() > 0
        return self._orders[name]

    def _accept(self, cells: pl.Series, values: pl.Series, kind: str) -> pl.Series | None:
        """The values if few enough cells failed to give one, None if the column is text after all, or an error."""
        name = cells.name
        infinite = values.is_infinite().fill_null(False) if values.dtype == pl.Float64 else values.is_null() & False
        values = values.set(infinite, None) if infinite.any() else values
        strays = (values.is_null() & cells.is_not_null()).arg_true()
        if values.count():
            self._filled.add(name)
        if strays.is_empty():
            return values
        is_forgiven = name in self.declared or name in self.job.defaults.untidy
        is_few = len(strays) <= max(1, _STRAY_SHARE * cells.count()) and _is_varied(values)
        row = infinite.arg_true()[0] if infinite.any() else strays[0]
        example = self._example(cells, row)
        if not is_forgiven and (name in self.types or infinite.any()):
            raise InputError(
                f"{self.job.name}: column {quoted(name)} must hold {'finite ' * (kind == 'number')}{kind}s, but has "
                f"{example}. Correct it, or read such cells as missing with {type_flag(name, kind)}."
            )
        earlier = self.untidy.get(name, _Strays(kind, 0, example))
        total = earlier._replace(number=earlier.number + len(strays))
        count = f"{quoted(name)} has {counted(total.number, 'cell')} with no {kind}, such as {total.example}"
        if not is_forgiven and not (is_few and not (kind == "number" and are_codes(cells, values))):
            self._remarks[name, "strays"] = (
                f"{count}, so it was read as text; {type_flag(name, kind)} takes those as missing."
            )
            return None
        self._remarks[name, "strays"] = (
            f"{count}, taken as missing; {type_flag(name, 'text')} reads the column as labels."
        )
        self.untidy[name] = total
        return values


def _without(column: pl.Series, is_left_out: pl.Series) -> pl.Series:
    return column.clone().scatter(is_left_out.arg_true(), None) if is_left_out.any() else column


def _is_varied(values: pl.Series) -> bool:
    return any(part.drop_nulls().n_unique() > _FEW_VALUES for part in (values.head(_EARLY_ROWS), values))


def type_name(dtype: pl.DataType) -> str:
    return "number" if dtype.is_numeric() else "date" if dtype.is_temporal() else "text"
