"""Rows that polars cannot read, through the csv module."""

from collections.abc import Iterator
from itertools import islice

import polars as pl

from seawall._core import InputError, counted
from seawall.tables.csv._body import Body
from seawall.tables.csv._dialect import long_cells, records
from seawall.tables.files import Content, release
from seawall.tables.reading import Job

_BATCH_CELLS = 500_000


def irregular_batches(content: Content, body: Body, job: Job) -> Iterator[pl.DataFrame]:
    """Every cell as text. The first batch is empty."""
    schema = {str(index): pl.String for index in range(body.layout.width)}
    rows = _padded_rows(content, body, job)
    yield pl.DataFrame(schema=schema)
    while True:
        with long_cells():
            batch = list(islice(rows, _BATCH_CELLS // body.layout.width))
        if not batch:
            return
        release(content)
        yield pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col")


def _padded_rows(content: Content, body: Body, job: Job) -> Iterator[list[str]]:
    width, delimiter = body.layout.width, body.delimiter
    short, first_short, is_short = 0, 0, False
    for cells, place in records(content, body.start, body.end, delimiter, job):
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{job.name}: line {place.line:,} has {len(cells):,} cells, but the table has "
                f"{counted(width, 'column')}. Put quotes around cells that contain {delimiter!r}, or check "
                "--delimiter and --skip-rows."
            )
        is_short = len(cells) < width and bool("".join(cells).strip())
        if is_short and delimiter == " " and job.reading.delimiter is None:
            raise InputError(
                f"{job.name}: line {place.line:,} has {counted(len(cells), 'cell')} for {width} columns, and white "
                "space does not show which are missing. Write NA in the gaps, or give --delimiter space if they are "
                "the last ones."
            )
        short, first_short = short + is_short, first_short or is_short * place.line
        yield cells[:width] + [""] * (width - len(cells))
    if is_short and short == 1 and content[body.end - 1 : body.end] != b"\n":
        raise InputError(
            f"{job.name} stops in the middle of line {first_short:,}, as a file that was cut short does. "
            "Copy it again, or leave that line out with --skip-footer 1."
        )
    if short:
        job.notes.append(
            f"{job.name} has {counted(short, 'row')} with fewer than {width} cells, first on line {first_short:,}; "
            "the last columns are taken as missing there."
        )
