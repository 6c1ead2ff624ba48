"""Deciding each column's type from all of its cells."""

import re
from collections.abc import Mapping

import polars as pl

from seawall._core import InputError, Option, Private, counted, listed, quoted
from seawall.tables.cells._conventions import Undecided
from seawall.tables.cells._dates import looks_like_date, looks_like_month
from seawall.tables.cells._labels import code_width, read_labels, tidy_labels, with_zeros
from seawall.tables.cells._numbers import BOUND_SIGN, PROBE_ROWS, as_displayed, looks_like_number, narrowed, widened
from seawall.tables.cells._quantities import QuantityReader
from seawall.tables.cells._whole_columns import WholeColumns
from seawall.tables.reading import MAX_CELL_LENGTH, CellOptions, Job, refuse_long_cell

_BOUND_SIGN = re.compile(BOUND_SIGN)
_KINDS = (("number", looks_like_number), ("date", looks_like_date), ("date", looks_like_month))


class ColumnReader:
    """Types the columns of a table, whole or, given what the ``whole_columns`` show, a part at a time.

    The ``declared`` types come from the user. The ``required`` ones come from an earlier table, and forgive no cell
    of another type. The ``string_columns`` are known to hold strings, so "True" in one of them is no boolean.
    """

    def __init__(
        self,
        job: Job,
        declared: Mapping[str, str],
        required: Mapping[str, str],
        whole_columns: WholeColumns | None = None,
        string_columns: tuple[str, ...] = (),
    ) -> None:
        self.job, self._types, self._string_columns = job, {**required, **declared}, string_columns
        self.declared = declared
        self._whole_columns = whole_columns or WholeColumns()
        self.quantities = QuantityReader(job, declared, self._types, self._whole_columns)
        self.conventions, self._notes = self.quantities.conventions, self.quantities.notes
        self.merged: set[str] = set()  # the columns in which spellings were merged

    def read(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Type the next rows. A column that is ambiguous by itself waits for what the others show."""
        columns = {}
        for column in frame:
            try:
                columns[column.name] = self._readable(column)
            except Undecided:
                continue
        self.conventions.close()
        columns = {each.name: columns[each.name] if each.name in columns else self._readable(each) for each in frame}
        self.quantities.rows_before += frame.height
        return pl.DataFrame(columns)

    def finish(self) -> None:
        """Note each guess once, after the last rows."""
        job = self.job
        self.quantities.refuse_columns_of_text()
        job.notes = [*dict.fromkeys(job.notes), *self._notes.written(job)]
        markers = sorted(job.markers_seen - {""})
        if markers and job.given_markers is None:
            found = Private(listed(markers), "the usual markers")
            job.note("Read ", found, " as missing; ", Option("missing"), " gives another list of markers.")

    def cell_options(self, frame: pl.DataFrame) -> CellOptions:
        """Collect what new tables must follow, given the table that was read."""
        units = self.quantities.units
        fractions = [each.name for each in frame if each.name not in units and _are_fractions(each)]
        labels = (each for each in frame if each.dtype == pl.String and self._types.get(each.name) != "verbatim")
        widths = {each.name: code_width(each) for each in labels}
        known_widths = {name: width for name, width in widths.items() if width}
        return CellOptions(units, self.quantities.other_units, tuple(fractions), known_widths)

    def _readable(self, column: pl.Series) -> pl.Series:
        try:
            return self._column(column)
        except InputError as refusal:
            self.job.leave_unread(column.name, refusal)
            return column.clear(len(column)).cast(pl.String)

    def _column(self, column: pl.Series) -> pl.Series:
        job, kind = self.job, self._types.get(column.name)
        if column.dtype != pl.String:
            column = self._stored(column, kind)
        if column.dtype != pl.String:
            return column
        kind = kind or self._likely_kind(column)
        quantity = self.quantities.parse(column, kind) if kind in ("number", "date") else None
        if quantity is not None:
            return quantity
        if (column.str.len_bytes() > MAX_CELL_LENGTH).any() and (column.str.len_chars() > MAX_CELL_LENGTH).any():
            refuse_long_cell(job.name, f"column {quoted(column.name)}")
        column = as_displayed(column) if job.has_stored_numbers else column
        if kind == "verbatim":
            return column.replace("", None)
        return self._merged_labels(column) if job.trained.cells is None else self._new_labels(column, job.trained.cells)

    def _stored(self, column: pl.Series, kind: str | None) -> pl.Series:
        """Read a column that came with a type. It becomes text if it is wanted as something else."""
        if column.dtype == pl.Boolean:
            return column.cast(pl.String)
        if column.dtype == pl.Float32:
            column = widened(column) if self.job.revision > 2 else column.cast(pl.Float64)
        column = self.quantities.unmarked(column)
        if column.dtype.is_temporal():
            column = self._whole_columns.without_midnight(column)
            return column if kind in (None, "date") else self._as_text(column)
        if kind is None and column.null_count() == len(column):
            return column.cast(pl.String)
        if column.dtype == pl.Float64 and self.job.delimiter is not None:
            self.conventions.marks.add(".")
        if kind in (None, "number"):
            return narrowed(self.quantities.check_stored(column))
        return self._as_text(self._whole_columns.narrowed(column))

    def _as_text(self, stored: pl.Series) -> pl.Series:
        """A cell is spelled alike whether or not another has a fraction or a time of day."""
        text = stored.cast(pl.String)
        return text if self.job.revision == 1 else text.str.replace(r"( 00:00:00)?\.0+$", "")

    def _likely_kind(self, column: pl.Series) -> str:
        """Judge by cells from all over the column or, if those are all missing, by the first that are not."""
        filled = column.drop_nulls()
        for step in (max(1, len(filled) // PROBE_ROWS), 1):
            probes = filled.gather_every(step).str.strip_chars()
            is_missing = probes.str.to_lowercase().is_in(list(self.job.quantity_markers))
            probes = probes.filter(~is_missing).head(2 * PROBE_ROWS)
            if len(probes):
                return _commonest_kind([_BOUND_SIGN.sub("", cell) for cell in probes])
        return "text"

    def _new_labels(self, column: pl.Series, trained: CellOptions) -> pl.Series:
        """Each label is matched with the training table's afterwards, whatever the other rows hold."""
        labels, width = tidy_labels(column, self.job), trained.widths.get(column.name)
        if width is None:
            return labels
        filled = with_zeros(labels, width)
        if not filled.equals(labels):
            self._notes.guess(column.name, "Gave the codes in ", " their leading zeros, as in training.")
        return filled

    def _merged_labels(self, column: pl.Series) -> pl.Series:
        name = column.name
        counts = self._whole_columns.labels.get(name)
        labels, merged = read_labels(column, self.job, counts, lowers_booleans=name not in self._string_columns)
        if merged:
            self.merged.add(name)
            old, new = next(iter(merged.items()))
            self._notes.remark(
                name,
                "spellings",
                f"Merged {counted(len(merged), 'spelling')} in {quoted(name)}",
                Private(f", such as {quoted(old)} into {quoted(new)}"),
                "; ",
                Option("types", {name: "verbatim"}),
                " keeps them apart.",
            )
        return labels


def _commonest_kind(cells: list[str]) -> str:
    return next((kind for kind, fits in _KINDS if sum(map(fits, cells)) > len(cells) / 2), "text")


def _are_fractions(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and all(part.is_between(-1, 1).all() for part in (column.head(PROBE_ROWS), column))


def type_name(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    return "date" if dtype.is_temporal() else "text"
