"""A pass over a long table that keeps what the guesses depend on, so that every part is read as the whole would be."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from seawall.tables.cells._dates import WrittenDates, date_shapes, without_midnight
from seawall.tables.cells._labels import MOST_LABELS
from seawall.tables.cells._markers import without_markers
from seawall.tables.cells._numbers import BOUND_SIGN, WrittenNumbers, narrowed, number_shapes
from seawall.tables.reading import Job, Parts


@dataclass
class WholeColumns:
    """What the whole of each column shows. A table that is read whole needs none of it."""

    numbers: dict[str, WrittenNumbers] = field(default_factory=dict)
    dates: dict[str, pl.Series] = field(default_factory=dict)  # a cell for each way in which a day is written
    labels: dict[str, pl.DataFrame] = field(default_factory=dict)
    precise: set[str] = field(default_factory=set)  # stored columns with a fraction, or a time of day, somewhere
    fractional: set[str] = field(default_factory=set)  # the same among the kept columns, by the table's names

    @classmethod
    def of(
        cls, parts: Parts, found: Mapping[str, str], types: Mapping[str, str], kept: Collection[str], job: Job
    ) -> Self:
        """Each column in ``types`` must have that type, and is ``found`` under the table's own name for it."""
        tallied, stored = _columns_to_survey(parts.schema, found, types, kept, job)
        if not tallied and not stored:
            return cls()
        tallies: dict[str, pl.DataFrame] = {}
        precise: set[str] = set()
        for part in parts.read([*(found[name] for name in tallied), *stored]):
            precise.update(own for own in stored if _is_precise(part[own]))
            for name in tallied:
                tallies[name] = _tally(tallies.get(name), part[found[name]], types[name], job)
        whole_columns = cls(precise={name for name in types if found[name] in precise}, fractional=precise)
        for name, tally in tallies.items():
            whole_columns._add(name, types[name], tally)
        return whole_columns

    def _add(self, name: str, kind: str, tally: pl.DataFrame) -> None:
        if kind == "number":
            self.numbers[name] = WrittenNumbers.of(tally["written"], tally["count"])
        elif kind == "date":
            self.dates[name] = tally["written"]
        else:
            self.labels[name] = tally.drop("shape")

    def narrowed(self, column: pl.Series) -> pl.Series:
        return column if column.name in self.precise else narrowed(column)

    def without_midnight(self, column: pl.Series) -> pl.Series:
        return column if column.name in self.precise else without_midnight(column)


def _columns_to_survey(
    schema: pl.Schema, found: Mapping[str, str], types: Mapping[str, str], kept: Collection[str], job: Job
) -> tuple[list[str], list[str]]:
    """Find the columns of text whose reading depends on other rows, and the stored ones that will become text."""
    # Only revision 1 merges a new table's labels with each other.
    kinds = ("number", "date", "text") if job.revision == 1 else ("number", "date")
    tallied = [name for name, kind in types.items() if kind in kinds and schema[found[name]] == pl.String]
    as_text = dict.fromkeys([*kept, *(found[name] for name in types if types[name] in ("text", "verbatim"))])
    return tallied, [own for own in as_text if schema[own] in (pl.Float32, pl.Float64, pl.Datetime)]


def _is_precise(column: pl.Series) -> bool:
    column = column.cast(pl.Float64) if column.dtype == pl.Float32 else column
    return narrowed(without_midnight(column)).dtype == column.dtype


def _tally(earlier: pl.DataFrame | None, column: pl.Series, kind: str, job: Job) -> pl.DataFrame:
    """Keep the first cell of each shape, and how many there are. The tally does not grow with the rows."""
    if kind == "text":
        if earlier is not None and earlier.height > MOST_LABELS:
            return earlier
        tally = _counted(column, column)
    elif kind == "number":
        cells = without_markers(column, job.quantity_markers, job)
        cells = cells.str.replace(BOUND_SIGN, "") if job.revision > 2 else cells
        tally = _counted(cells, number_shapes(cells))
        tally = tally.filter(WrittenNumbers.of(tally["written"]).parts["digits"].is_not_null())
    else:
        cells = without_markers(column, job.quantity_markers, job)
        tally = _counted(cells, date_shapes(cells))
        tally = tally.filter(WrittenDates.of(tally["written"]).parts["a"].is_not_null())
    return tally if earlier is None else _merged(pl.concat([earlier, tally]))


def _counted(cells: pl.Series, shapes: pl.Series) -> pl.DataFrame:
    rows = pl.DataFrame({"shape": shapes, "written": cells}).drop_nulls()
    return _merged(rows.with_columns(count=pl.lit(1, pl.Int64)))


def _merged(tally: pl.DataFrame) -> pl.DataFrame:
    return tally.group_by("shape", maintain_order=True).agg(pl.first("written"), pl.sum("count"))
