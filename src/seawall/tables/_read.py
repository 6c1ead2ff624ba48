"""The one reader of tables."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import polars as pl

from seawall._core import listed, quoted
from seawall.tables._draw import RowSampler
from seawall.tables._table import Table, find_column
from seawall.tables.cells import ColumnReader, sentinel_notes, type_flag
from seawall.tables.formats import read_cells, refuse_unused_overrides, source_name
from seawall.tables.reading import Job, ReadOptions, StoredReadOptions, match_names

# As pandas, Dask and R name an index that had no name of its own.
_INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)*|\.\.\.1|[Rr]ow[._]?names")

# From the untyped table, the columns whose labels differ however alike they are spelled.
Identities = Callable[[Table], Sequence[str]]


def read_table(
    source: Any,
    reading: ReadOptions | None = None,
    *,
    types: Mapping[str, str] | None = None,
    drop: str | Sequence[str] | None = None,
    verbatim: Identities | None = None,
    labels: Sequence[str] = (),
    draw: RowSampler | None = None,
) -> Table:
    """Read a file, standard input (``-``), a pandas or polars frame, a dict, or a list of dicts.

    ``types`` are an earlier table's. Those of its columns that this table has must have them, and the rest are
    inferred. A column in ``drop`` that cannot be read is left empty, and `Table.find` refuses it any other role.
    ``verbatim`` sees the columns in ``labels`` as they were written, even if they hold numbers.
    """
    reading, types = reading or ReadOptions(), types or {}
    job = Job(
        source_name(source),
        reading,
        textual=(*textual_columns(types, reading.types), *labels),
        dropped=column_names(drop),
    )
    cells = (draw.cells if draw else read_cells)(source, job)
    refuse_unused_overrides(job)
    return first_table(cells, job, types, verbatim)


def first_table(cells: pl.DataFrame, job: Job, types: Mapping[str, str], verbatim: Identities | None) -> Table:
    declared = {find_column(name, cells.columns, job.name, "--types"): kind for name, kind in job.reading.types.items()}
    for name in verbatim(Table(cells, job.name, unread=job.unread)) if verbatim else ():
        if name not in declared:
            declared[name] = "verbatim"
            job.notes.append(
                f"Kept the labels of {quoted(name)} apart, as written; {type_flag(name, 'text')} tidies them."
            )
    required = {own: types[name] for name, own in match_names(types, cells.columns).items()}
    reader = ColumnReader(job, declared, required)
    frame = reader.read(cells)
    reader.finish()
    leading = set(takewhile(lambda name: name in job.unnamed or name.startswith("Unnamed: "), frame.columns))
    indexes = (name for name in frame.columns if name in leading or _INDEX_NAME.fullmatch(name))
    bookkeeping = tuple(name for name in indexes if name not in declared)
    if bookkeeping:
        job.notes.append(
            f"Set aside {listed(bookkeeping)} as a saved index or row names; naming it in --types keeps it."
        )
    notes = (*job.notes, *sentinel_notes(frame))
    return Table(frame, job.name, notes, _defaults(frame, reader), tuple(declared), bookkeeping, job.unread)


def column_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """A text may be one name or several."""
    texts = [names] if isinstance(names, str) else list(map(str, names or ()))
    return tuple(dict.fromkeys(name.strip() for text in texts for name in (text, *text.split(","))))


def textual_columns(*types: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(name for each in types for name, kind in each.items() if kind in ("text", "verbatim"))


def _defaults(frame: pl.DataFrame, reader: ColumnReader) -> StoredReadOptions:
    job, given = reader.job, reader.job.reading
    return StoredReadOptions(
        names=tuple(frame.columns) if job.by_position else None,
        delimiter=job.delimiter,
        decimal=reader.conventions.mark,
        date_order=reader.conventions.order,
        missing=job.given_markers,
        untidy=tuple(reader.untidy),
        verbatim=tuple(name for name, kind in reader.declared.items() if kind == "verbatim"),
        file=replace(
            job.found,
            encoding=given.encoding,
            given_sheet=given.sheet,
            skip_rows=given.skip_rows,
            skip_footer=given.skip_footer,
        ),
        cells=reader.habits(frame),
    )
