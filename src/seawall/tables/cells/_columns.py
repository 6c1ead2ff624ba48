"""Deciding each column's type from all of its cells."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from seawall._core import InputError, counted, listed, quoted
from seawall.tables.cells._conventions import Conventions, Undecided
from seawall.tables.cells._dates import (
    WrittenDates,
    dates_from_numbers,
    iso_dates,
    looks_like_date,
    looks_like_month,
    without_midnight,
)
from seawall.tables.cells._labels import read_labels, truths, without_markers
from seawall.tables.cells._numbers import (
    WrittenNumbers,
    looks_like_number,
    narrowed,
    overflows_integers,
    plain_numbers,
    quick_numbers,
)
from seawall.tables.cells._whole_columns import WholeColumns
from seawall.tables.reading import MAX_CELL_LENGTH, Job, refuse_long_cell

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
        self._rows_before = 0

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A column that is ambiguous by itself waits for what the others show."""
        columns = {}
        for column in frame:
            try:
                columns[column.name] = self._column(column)
            except Undecided:
                continue
        self.conventions.close()
        columns = {each.name: columns[each.name] if each.name in columns else self._column(each) for each in frame}
        self._rows_before += frame.height
        return pl.DataFrame(columns)

    def finish(self) -> None:
        """After the last rows, note each guess once."""
        job = self.job
        for name, strays in self.untidy.items():
            if name in self.declared and name not in self._filled:
                raise InputError(
                    f"{job.name}: column {quoted(name)} holds no {strays.kind}s, but text such as {strays.example}. "
                    "Correct it, or if that text means missing, list it in --missing."
                )
        job.notes = [*dict.fromkeys(job.notes), *self._remarks.values()]
        job.notes += [guess.replace("{}", listed(names), 1) for guess, names in self._guesses.items()]
        if markers := sorted(job.markers_seen - {""}) if job.given_markers is None else None:
            job.notes.append(f"Read {listed(markers)} as missing; --missing gives another list of markers.")

    def _column(self, column: pl.Series) -> pl.Series:
        kind = self.types.get(column.name)
        if column.dtype != pl.String:
            column = self._stored(column, kind)
            if column.dtype != pl.String:
                return column
        if kind == "verbatim":
            self._check_length(column)
            return column.replace("", None)
        if kind != "text":
            quantity = self._quantity(column, kind)
            if quantity is not None:
                return quantity
        self._check_length(column)
        labels, merged = read_labels(column, self.job, self.whole_columns.labels.get(column.name))
        if merged:
            old, new = next(iter(merged.items()))
            self._remarks[column.name, "spellings"] = (
                f"Merged {counted(len(merged), 'spelling')} in {quoted(column.name)}, such as {quoted(old)} into "
                f"{quoted(new)}; {_flag(column.name, 'verbatim')} keeps them apart."
            )
        return labels

    def _check_length(self, column: pl.Series) -> None:
        if (column.str.len_bytes() > MAX_CELL_LENGTH).any() and (column.str.len_chars() > MAX_CELL_LENGTH).any():
            refuse_long_cell(self.job.name, f"column {quoted(column.name)}")

    def _stored(self, column: pl.Series, kind: str | None) -> pl.Series:
        """A column that came as numbers or dates. It becomes text if it is wanted as something else."""
        if column.dtype.is_temporal():
            column = self.whole_columns.without_midnight(column)
            return column if kind in (None, "date") else column.cast(pl.String)
        if markers := self.job.given_markers:
            numeric = pl.Series(markers).cast(pl.Float64, strict=False).drop_nulls()
            column = column.set(column.cast(pl.Float64).is_in(numeric.implode()), None)
        if kind is None and column.null_count() == len(column):
            return column.cast(pl.String)
        if column.dtype == pl.Float64 and self.job.delimiter is not None:
            self.conventions.marks.add(".")
        elif column.dtype == pl.Float64 and kind in (None, "number") and not column.is_finite().all():
            finite = self._accept(column.cast(pl.String), column, "number")
            column = column if finite is None else finite
        if kind == "number" and column.count():
            self._filled.add(column.name)
        return narrowed(column) if kind in (None, "number") else self.whole_columns.narrowed(column).cast(pl.String)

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
        whole = self.whole_columns.numbers.get(name)
        written = whole or WrittenNumbers.of(cells.head(_EARLY_ROWS))
        values = None if written.unit else quick_numbers(cells, self.job.reading.decimal or written.proven_mark)
        own = WrittenNumbers.of(cells) if values is None and (whole or len(cells) > _EARLY_ROWS) else written
        written = whole or own
        mark, unit = self.conventions.decimal_mark(name, written), written.unit
        values = own.values(mark, unit) if values is None else values
        unread = values.is_null() & cells.is_not_null()
        if unread.any():  # infinities, and for a column known to be numeric, booleans
            rest = cells.set(~unread, None)
            extra = plain_numbers(rest.set(~rest.str.contains("(?i)^[-+]?inf"), None))
            extra = extra.fill_null((truths(rest) == "true").cast(pl.Int64)) if name in self.types else extra
            values = pl.select(pl.coalesce(values, extra)).to_series() if extra.count() else values
        if mark == "," and written.first_with("[.,]"):
            guesses.append("Read {} with a decimal comma; --decimal point says otherwise.")
        elif written.first_with("[, ']"):
            guesses.append("Read {} with thousands separators; --decimal comma or --types COL=text says otherwise.")
        if unit:
            action = "Read the percentages in {} as fractions" if unit == "%" else f"Read {{}} as amounts of {unit}"
            guesses.append(f"{action}; --types COL=text keeps the text.")
        if name not in self.types and written.first_with("^0[0-9]+$"):
            guesses.append("Read {} as numbers despite leading zeros; --types COL=text reads codes.")
        accepted = self._accept(cells, values, "number")
        if accepted is None:
            return None
        self.conventions.marks.update(filter(None, [written.proven_mark]))
        for guess in guesses:
            self._guesses[guess][name] = None
        return narrowed(accepted)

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
        position = self._rows_before + row if self.job.positions is None else self.job.positions[row]
        example = f"{quoted(cells[row])} in row {position + 1:,}"
        if not is_forgiven and (name in self.types or infinite.any()):
            raise InputError(
                f"{self.job.name}: column {quoted(name)} must hold {'finite ' * (kind == 'number')}{kind}s, but has "
                f"{example}. Correct it, or read such cells as missing with {_flag(name, kind)}."
            )
        earlier = self.untidy.get(name, _Strays(kind, 0, example))
        total = earlier._replace(number=earlier.number + len(strays))
        count = f"{quoted(name)} has {counted(total.number, 'cell')} with no {kind}, such as {total.example}"
        if not is_forgiven and not is_few:
            self._remarks[name, "strays"] = (
                f"{count}, so it was read as text; {_flag(name, kind)} takes those as missing."
            )
            return None
        self._remarks[name, "strays"] = f"{count}, taken as missing; {_flag(name, 'text')} reads the column as labels."
        self.untidy[name] = total
        return values


def _is_varied(values: pl.Series) -> bool:
    return any(part.drop_nulls().n_unique() > _FEW_VALUES for part in (values.head(_EARLY_ROWS), values))


def _flag(column: str, kind: str) -> str:
    return f"--types {shlex.quote(f'{column}={kind}')}"


def type_name(dtype: pl.DataType) -> str:
    return "number" if dtype.is_numeric() else "date" if dtype.is_temporal() else "text"
