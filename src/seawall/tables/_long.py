"""A Parquet file of which any rows can be read, with the types that a sample of them showed."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from seawall.tables._later import later_job, matched, respelled
from seawall.tables._read import first_table, textual_columns
from seawall.tables._table import Table
from seawall.tables.cells import ColumnReader
from seawall.tables.files import Content, read_bytes
from seawall.tables.formats import MAGIC, from_polars, plain, refuse_unused_overrides, scanned, source_name
from seawall.tables.reading import Job, Reading


class LongTable:
    def __init__(self, content: Content, name: str, reading: Reading) -> None:
        self._content, self.name, self._reading = content, name, reading
        self.strays: Counter[str] = Counter()  # by column, the cells of the typed parts that were taken as missing
        job = self._job()
        refuse_unused_overrides(job)
        with scanned(content, job) as scan:
            self.height: int = scan.select(pl.len()).collect().item()
            self.header = Table(from_polars(scan.collect_schema().to_frame(), job), name, tuple(job.notes))

    @classmethod
    def open(cls, source: Any, reading: Reading) -> Self | None:
        """None unless ``source`` is the path of a Parquet file. A pipe is left unread."""
        if not isinstance(source, str | os.PathLike) or not os.path.isfile(path := os.path.expanduser(source)):
            return None
        try:
            with open(path, "rb") as file:
                is_parquet = file.read(len(MAGIC)) == MAGIC
        except OSError:
            return None  # the reader says why
        name = source_name(source)
        return cls(read_bytes(source, name, any_size=True), name, reading) if is_parquet else None

    def cells(self, rows: range, names: Sequence[str] | None = None) -> pl.DataFrame:
        """Consecutive rows. Text is still as it was written."""
        every = self.header.frame.columns
        names = every if names is None else names
        with scanned(self._content, self._job()) as scan:
            part = scan.select(pl.nth(list(map(every.index, names)))).slice(rows.start, len(rows)).collect()
        return pl.DataFrame({name: plain(column) for name, column in zip(names, part, strict=True)})

    def typed_sample(self, cells: pl.DataFrame, positions: np.ndarray) -> Table:
        """Make every guess on the rows at these positions."""
        sample = first_table(cells, replace(self._job(), positions=positions), {})
        return replace(sample, notes=(*self.header.notes, *sample.notes))

    def typed_parts(self, parts: Iterable[range], sample: Table, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each part under the sample's types and spellings of labels."""
        types = {name: sample.types[name] for name in names}
        job = later_job(self.name, self._reading, types, sample.defaults)
        reader = ColumnReader(job, *matched(list(names), job, types, "its sample has it")[1:])
        for rows in parts:
            job.positions = rows
            yield respelled(Table(reader.read(self.cells(rows, names)), self.name), sample).frame
        self.strays.update({name: strays.number for name, strays in reader.untidy.items()})

    def _job(self) -> Job:
        return Job(self.name, self._reading, textual=textual_columns(self._reading.types))
