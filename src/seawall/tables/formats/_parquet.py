"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from seawall._core import InputError
from seawall.tables.files import Content, opened
from seawall.tables.formats._frames import from_polars, plain
from seawall.tables.reading import Job, Parts, check_size

MAGIC = b"PAR1\x15"
_PART_CELLS = 10_000_000
_PART_ROWS = 500_000


def read_parquet(content: Content, job: Job) -> pl.DataFrame:
    with scanned(content, job) as scan:
        check_size(job.name, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    return from_polars(frame, job)


def parquet_parts(content: Content, job: Job) -> Parts:
    with scanned(content, job) as scan:
        height, stored = scan.select(pl.len()).collect().item(), scan.collect_schema()
    schema = from_polars(stored.to_frame(), job).schema
    positions = {name: index for index, name in enumerate(schema)}

    def read(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        step = min(_PART_ROWS, _PART_CELLS // len(names))
        for first in range(0, height, step):
            with scanned(content, job) as scan:
                part = scan.select(pl.nth([positions[name] for name in names])).slice(first, step).collect()
            yield pl.DataFrame({name: plain(column) for name, column in zip(names, part, strict=True)})

    return Parts(schema, read)


@contextmanager
def scanned(content: Content, job: Job) -> Iterator[pl.LazyFrame]:
    try:
        with opened(content) as file:
            yield pl.scan_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"Cannot read {job.name} as Parquet: it is cut short or damaged. Copy it again.") from error
