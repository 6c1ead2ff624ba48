"""CSV and its relatives. polars reads what is regular, and the csv module what is not."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from seawall.tables.csv import _regular
from seawall.tables.csv._body import Body, find_body
from seawall.tables.csv._irregular import irregular_batches
from seawall.tables.csv._regular import Irregular, RegularRows
from seawall.tables.files import Content
from seawall.tables.grid import column_names, data_rows, is_empty, named_rows, note_left_out
from seawall.tables.reading import Job, Parts


def read_delimited(content: Content, job: Job) -> pl.DataFrame:
    body = find_body(content, job)
    regular = RegularRows(content, body, job)
    try:
        frame = regular.whole()
        job.markers_seen.update(map(str.strip, regular.markers.values()))
    except Irregular:
        frame = pl.concat(irregular_batches(content, body, job))
    return named_rows(frame, body.layout, job)


def delimited_parts(content: Content, job: Job) -> pl.DataFrame | Parts:
    """A first pass settles what the whole file would: the parser, the types and the columns. A short file is whole."""
    if len(content) <= _regular.PIECE_BYTES:
        return read_delimited(content, job)
    body = find_body(content, job)
    regular = RegularRows(content, body, job)
    frames: Callable[[], Iterator[pl.DataFrame]]
    try:
        frames = regular.batches
        filled, left_out = _census(frames(), body)
        schema = regular.schema
        job.markers_seen.update(map(str.strip, regular.markers.values()))
    except Irregular:
        frames, schema = partial(irregular_batches, content, body, job), dict.fromkeys(regular.schema, pl.String)
        filled, left_out = _census(frames(), body)
    note_left_out(left_out, job)
    positions = column_names(body.layout, filled.__contains__, job)

    def read(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for frame in frames():
            rows = data_rows(frame, body.layout)[0] if left_out else frame
            yield pl.DataFrame({name: rows[:, positions[name]] for name in names})

    return Parts(pl.Schema({name: schema[str(index)] for name, index in positions.items()}), read)


def _census(frames: Iterator[pl.DataFrame], body: Body) -> tuple[set[int], Counter[str]]:
    """The columns that hold a value, and the counts of rows that are not data."""
    filled: set[int] = set()
    left_out: Counter[str] = Counter()
    for frame in frames:
        rows, counts = data_rows(frame, body.layout)
        filled |= {index for index in range(rows.width) if index not in filled and not is_empty(rows[:, index])}
        left_out += counts
    return filled, left_out
