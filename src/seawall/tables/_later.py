"""Reading a later table the way an earlier one was read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from seawall._core import InputError, counted, listed, quoted
from seawall.tables._draw import RowSampler
from seawall.tables._read import textual_columns
from seawall.tables._table import Table, find_column, missing_column
from seawall.tables.cells import (
    ColumnReader,
    WholeColumns,
    as_displayed,
    has_spelling_variants,
    match_labels,
    narrowed,
    with_plain_comma,
)
from seawall.tables.formats import cells_in_parts, read_cells, refuse_unused_overrides, source_name
from seawall.tables.reading import Job, Parts, ReadOptions, StoredReadOptions, match_names

_TRAINED = "the model was trained on it"
_OF_ONE_FILE = ("delimiter", "encoding", "header", "names", "skip_rows", "skip_footer", "sheet")


def read_test_table(
    source: Any, first: Table, reading: ReadOptions | None = None, *, columns: Sequence[str], target: str
) -> Table:
    """``columns`` and ``target`` of a second table, under the first table's names, types and spellings of labels.

    ``reading`` is the first table's. What it says of that file applies to this one only if it is written alike.
    """
    known = first.types
    types = {name: known[name] for name in [*columns, target]}
    shared: dict[str, Any] = dict.fromkeys(_OF_ONE_FILE)
    job = later_job(source, replace(reading or ReadOptions(), **shared), types, first.read_options)
    job.shares_flags = True
    return align_labels(_columns(read_cells(source, job), job, types, f"{first.name} has it"), first)


def align_labels(second: Table, first: Table) -> Table:
    """With its labels spelled as the first table spells them."""
    types = second.types
    frame, notes = second.frame, list(second.notes)
    for name in (name for name in types if types[name] == "text" and name not in first.read_options.verbatim):
        labels, spellings = (table.frame[name].drop_nulls().unique().sort().to_list() for table in (second, first))
        changes = {old: new for old, new in match_labels(labels, spellings).items() if old != new}
        if changes and not has_spelling_variants(first.frame[name]):
            frame = frame.with_columns(frame[name].replace(changes))
            old, new = next(iter(changes.items()))
            notes.append(
                f"Respelled {counted(len(changes), 'label')} of {quoted(name)} in {second.name} as in {first.name}, "
                f"such as {quoted(old)} to {quoted(new)}; --types COL=verbatim keeps them apart."
            )
    return replace(second, frame=frame, notes=tuple(notes))


def read_parts_for_model(
    source: Any,
    reading: ReadOptions,
    *,
    types: Mapping[str, str],
    trained: StoredReadOptions,
    target: str,
    keep: Sequence[str] = (),
    is_quantity: bool = False,
) -> Iterator[tuple[Table, pl.DataFrame]]:
    """A model's features, and the columns to ``keep`` as they were written, a part of the rows at a time.

    No other column is looked at. A last part has no rows, and all the notes.
    """
    job = _model_job(source, reading, types, trained, target, keep)
    cells = cells_in_parts(source, job)
    kept = _kept(cells.schema.names(), job, keep)
    found, declared, required = matched(cells.schema.names(), job, types, _TRAINED)
    if isinstance(cells, Parts):
        whole_columns = WholeColumns.of(cells, found, {**required, **declared}, kept, job)
    else:
        whole, whole_columns = cells, WholeColumns()
        cells = Parts(whole.schema, lambda _: iter([whole]))
    reader = ColumnReader(job, declared, required, whole_columns)
    for part in filter(len, cells.stored(list(dict.fromkeys([*found.values(), *kept])))):
        features = reader.read(pl.DataFrame({name: cells.as_cells(part[found[name]]) for name in types}))
        copied = [_copied(part[name], name in whole_columns.fractional, job) for name in kept]
        usual = trained.decimal if job.delimiter == trained.delimiter != "," else None
        if is_quantity and (reader.conventions.mark or usual) == ",":  # it will stand beside predictions with points
            own = match_names([target], kept).get(target)
            copied = [
                with_plain_comma(each) if each.name == own and each.dtype == pl.String else each for each in copied
            ]
        yield Table(features, job.name), pl.DataFrame(copied)
    reader.finish()
    yield Table(pl.DataFrame(), job.name, tuple(job.notes)), pl.DataFrame()


def read_new_table(
    source: Any,
    reading: ReadOptions,
    *,
    types: Mapping[str, str],
    trained: StoredReadOptions,
    optional: Collection[str],
    target: str | None,
    draw: RowSampler | None = None,
) -> tuple[Table, pl.DataFrame]:
    """A whole table as an earlier one was read, though it may lack the ``optional`` columns; and all its cells."""
    job = later_job(source, reading, types, trained)
    job.optional, job.shares_flags = target, True
    cells = (draw.cells if draw else read_cells)(source, job)
    found = match_names(types, cells.columns)
    wanted = {name: kind for name, kind in types.items() if name in found or name not in optional}
    table = _columns(cells, job, wanted or types, "the earlier table has it")
    return table, cells


def cells_as_written(cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([as_displayed(each) if each.dtype == pl.String else narrowed(each) for each in cells])


def _copied(column: pl.Series, is_fractional: bool, job: Job) -> pl.Series:
    """With its stored type, but for whole numbers that a spreadsheet or a gap has turned into doubles."""
    if column.dtype == pl.Float64:
        return column if is_fractional else narrowed(column.fill_nan(None))
    return as_displayed(column) if column.dtype == pl.String and job.has_stored_numbers else column


def later_job(source: Any, reading: ReadOptions | None, types: Mapping[str, str], trained: StoredReadOptions) -> Job:
    reading = reading or ReadOptions()
    return Job(source_name(source), reading, trained, tuple(types), textual_columns(types, reading.types))


def _model_job(
    source: Any,
    reading: ReadOptions,
    types: Mapping[str, str],
    trained: StoredReadOptions,
    target: str,
    keep: Sequence[str],
) -> Job:
    job = later_job(source, reading, types, trained)
    job.optional, job.textual = target, (*job.textual, *keep)
    return job


def _kept(columns: list[str], job: Job, keep: Sequence[str]) -> list[str]:
    """The table's names for the columns to keep, once the overrides are known to apply."""
    refuse_unused_overrides(job)
    for name in job.reading.types:
        find_column(name, columns, job.name, "--types")
    return list(dict.fromkeys(find_column(name, columns, job.name, "--keep") for name in keep))


def _columns(cells: pl.DataFrame, job: Job, types: Mapping[str, str], reason: str) -> Table:
    found, declared, required = matched(cells.columns, job, types, reason)
    reader = ColumnReader(job, declared, required)
    frame = reader.read(pl.DataFrame({name: cells[found[name]] for name in types}))
    reader.finish()
    return Table(frame, job.name, tuple(job.notes), job.defaults, tuple(declared))


def matched(
    columns: list[str], job: Job, types: Mapping[str, str], reason: str
) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """For the names in ``types``: the table's own names, the types that the user gave, and those of training."""
    found = match_names(types, columns)
    if absent := [name for name in types if name not in found]:
        spare = [name for name in columns if name not in found.values()] or columns
        reason += f"; also missing: {listed(absent[1:])}" * (len(absent) > 1)
        raise missing_column(absent[0], columns if job.by_position else spare, job.name, reason)
    declared = {own: job.reading.types[name] for name, own in match_names(job.reading.types, list(types)).items()}
    for name, kind in declared.items():
        if kind.replace("verbatim", "text") != types[name]:
            raise InputError(f"{quoted(name)} was read as {types[name]} in training, not {kind}. Drop it from --types.")
    return (
        found,
        declared,
        {name: "verbatim" if name in job.defaults.verbatim else kind for name, kind in types.items()},
    )
