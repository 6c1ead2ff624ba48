"""The one reader of tables."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from seawall.tables._table import Table, find_column
from seawall.tables.cells import ColumnReader
from seawall.tables.formats import read_cells, refuse_unused_overrides, source_name
from seawall.tables.reading import Job, Reading, ReadingDefaults, match_names


def read_table(source: Any, reading: Reading | None = None, *, types: Mapping[str, str] | None = None) -> Table:
    """Read a file, standard input (``-``), or a pandas or polars frame.

    ``types`` are an earlier table's. Those of its columns that this table has must have them, and the rest are
    inferred.
    """
    reading, types = reading or Reading(), types or {}
    job = Job(source_name(source), reading, textual=textual_columns(types, reading.types))
    cells = read_cells(source, job)
    refuse_unused_overrides(job)
    return first_table(cells, job, types)


def first_table(cells: pl.DataFrame, job: Job, types: Mapping[str, str]) -> Table:
    declared = {find_column(name, cells.columns, job.name, "--types"): kind for name, kind in job.reading.types.items()}
    required = {own: types[name] for name, own in match_names(types, cells.columns).items()}
    return typed_table(cells, job, declared, required)


def textual_columns(*types: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(name for each in types for name, kind in each.items() if kind in ("text", "verbatim"))


def typed_table(cells: pl.DataFrame, job: Job, declared: Mapping[str, str], required: Mapping[str, str]) -> Table:
    reader = ColumnReader(job, declared, required)
    frame = reader.read(cells)
    reader.finish()
    defaults = ReadingDefaults(
        names=tuple(frame.columns) if job.by_position else None,
        delimiter=job.delimiter,
        decimal=reader.conventions.mark,
        date_order=reader.conventions.order,
        missing=job.given_markers,
        untidy=tuple(reader.untidy),
        verbatim=tuple(name for name, kind in declared.items() if kind == "verbatim"),
    )
    return Table(frame, job.name, tuple(job.notes), defaults, tuple(declared))
