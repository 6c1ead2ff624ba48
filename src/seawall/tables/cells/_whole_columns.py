"""A pass over a long table that keeps what the guesses depend on, so that every part is read as the whole would be."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from seawall.tables.cells._dates import WrittenDates, date_shapes, without_midnight
from seawall.tables.cells._labels import MOST_LABELS, without_markers
from seawall.tables.cells._numbers import WrittenNumbers, narrowed, number_shapes
from seawall.tables.reading import Job, Parts


@dataclass
class WholeColumns:
    """By column. A table that is read whole needs none of it."""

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
        by_cell = ("verbatim",) if job.defaults.cells is None else ("verbatim", "text")
        written = [name for name in types if parts.schema[found[name]] == pl.String and types[name] not in by_cell]
        as_text = dict.fromkeys([*kept, *(found[name] for name in types if types[name] in ("text", "verbatim"))])
        stored = [own for own in as_text if parts.schema[own] in (pl.Float64, pl.Datetime)]
        tallies: dict[str, pl.DataFrame] = {}
        precise: set[str] = set()
        for part in parts.read([*(found[name] for name in written), *stored]) if written or stored else ():
            precise.update(own for own in stored if _is_precise(part[own]))
            for name in written:
                tallies[name] = _tally(tallies.get(name), part[found[name]], types[name], job)
        whole_columns = cls(precise={name for name in types if found[name] in precise}, fractional=precise)
        for name, tally in tallies.items():
            if types[name] == "number":
                whole_columns.numbers[name] = WrittenNumbers.of(tally["written"], tally["count"])
            elif types[name] == "date":
                whole_columns.dates[name] = tally["written"]
            else:
                whole_columns.labels[name] = tally.drop("shape")
        return whole_columns

    def narrowed(self, column: pl.Series) -> pl.Series:
        return column if column.name in self.precise else narrowed(column)

    def without_midnight(self, column: pl.Series) -> pl.Series:
        return column if column.name in self.precise else without_midnight(column)


def _is_precise(column: pl.Series) -> bool:
    return narrowed(without_midnight(column)).dtype == column.dtype


def _tally(earlier: pl.DataFrame | None, column: pl.Series, kind: str, job: Job) -> pl.DataFrame:
    """The first cell of each shape, and how many there are. It does not grow with the rows."""
    if kind == "text" and earlier is not None and earlier.height > MOST_LABELS:
        return earlier
    cells = (column if kind == "text" else without_markers(column, job.quantity_markers, job)).drop_nulls()
    shapes = cells if kind == "text" else number_shapes(cells) if kind == "number" else date_shapes(cells)
    tally = _merged(pl.DataFrame({"shape": shapes, "written": cells}).with_columns(count=pl.lit(1, pl.Int64)))
    if kind == "number":
        tally = tally.filter(WrittenNumbers.of(tally["written"]).parts["digits"].is_not_null())
    elif kind == "date":
        tally = tally.filter(WrittenDates.of(tally["written"]).parts["a"].is_not_null())
    return tally if earlier is None else _merged(pl.concat([earlier, tally]))


def _merged(tally: pl.DataFrame) -> pl.DataFrame:
    return tally.group_by("shape", maintain_order=True).agg(pl.first("written"), pl.sum("count"))
