"""A Parquet file of which any rows can be read, with the types that a sample of them showed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from seawall.tables._later import align_labels, later_job, matched
from seawall.tables._read import Identities, column_names, first_table, textual_columns
from seawall.tables._table import Table
from seawall.tables.cells import ColumnReader
from seawall.tables.files import Content
from seawall.tables.formats import ParquetFile, parquet_source, refuse_unused_overrides, source_name
from seawall.tables.reading import Job, ReadOptions


class StreamedTable:
    def __init__(self, content: Content | list[str], name: str, reading: ReadOptions, drop: Sequence[str] = ()) -> None:
        self.name, self._reading = name, reading
        self.unparsed_cells: Counter[str] = (
            Counter()
        )  # by column, the cells of the typed parts that were taken as missing
        self._job = job = Job(name, reading, textual=textual_columns(reading.types), dropped=tuple(drop))
        refuse_unused_overrides(job)
        self._file = ParquetFile(content, job)
        self.height = self._file.height
        self.header = Table(self._file.header, name, tuple(job.notes), unread=job.unread)

    @classmethod
    def open(cls, source: Any, reading: ReadOptions, *, drop: str | Sequence[str] | None = None) -> Self | None:
        """None unless ``source`` is Parquet on disk."""
        content = parquet_source(source)
        return None if content is None else cls(content, source_name(source), reading, column_names(drop))

    def cells(self, rows: range, names: Sequence[str] | None = None) -> pl.DataFrame:
        """Consecutive rows. Text is still as it was written."""
        return self._file.cells(rows, self.header.frame.columns if names is None else names)

    def typed_sample(self, cells: pl.DataFrame, positions: np.ndarray, identities: Identities | None = None) -> Table:
        """Make every guess on the rows at these positions."""
        job = replace(self._job, positions=positions, notes=list(self.header.notes), markers_seen=set())
        return first_table(cells, job, {}, identities)

    def typed_parts(self, parts: Iterable[range], sample: Table, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each part under the sample's types and spellings of labels."""
        types = {name: sample.types[name] for name in names}
        job = later_job(self.name, self._reading, types, sample.read_options)
        reader = ColumnReader(job, *matched(list(names), job, types, "its sample has it")[1:])
        for rows in parts:
            job.positions = rows
            yield align_labels(Table(reader.read(self.cells(rows, names)), self.name), sample).frame
        self.unparsed_cells.update({name: strays.number for name, strays in reader.untidy.items()})
