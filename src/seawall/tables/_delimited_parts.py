"""A long CSV file in parts. A first pass settles what the whole file would: the parser, the types and the columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from seawall.tables._bytes import Content, release
from seawall.tables._delimited import (
    Body,
    Proposal,
    all_rows_whole,
    find_body,
    has_loose_spaces,
    irregular_batches,
    propose,
    read_delimited,
)
from seawall.tables._dialect import line_end
from seawall.tables._grid import column_names, data_rows, is_empty, note_left_out
from seawall.tables._job import Job
from seawall.tables._limits import MAX_LINE_BYTES
from seawall.tables._parts import Parts

_PART_BYTES = 16 * 2**20


class _Irregular(Exception):
    """polars cannot read these rows."""


def delimited_parts(content: Content, job: Job) -> pl.DataFrame | Parts:
    """A short file is read whole."""
    if len(content) <= _PART_BYTES:
        return read_delimited(content, job)
    body = find_body(content, job)
    proposal = propose(body, job)
    frames = partial(_regular_batches, content, body, proposal)
    try:
        filled, left_out = _census(frames(), body)
        proposal.note_markers(job)
    except _Irregular:
        proposal.schema = dict.fromkeys(proposal.schema, pl.String)
        frames = partial(irregular_batches, content, body, job)
        filled, left_out = _census(frames(), body)
    note_left_out(left_out, job)
    positions = column_names(body.layout, filled.__contains__, job)

    def read(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for frame in frames():
            rows = data_rows(frame, body.layout)[0] if left_out else frame
            yield pl.DataFrame({name: rows[:, positions[name]] for name in names})

    return Parts(pl.Schema({name: proposal.schema[str(index)] for name, index in positions.items()}), read)


def _census(frames: Iterator[pl.DataFrame], body: Body) -> tuple[set[int], Counter[str]]:
    """The columns that hold a value, and the counts of rows that are not data."""
    filled: set[int] = set()
    left_out: Counter[str] = Counter()
    for frame in frames:
        rows, counts = data_rows(frame, body.layout)
        filled |= {index for index in range(rows.width) if index not in filled and not is_empty(rows[:, index])}
        left_out += counts
    return filled, left_out


def _regular_batches(content: Content, body: Body, proposal: Proposal) -> Iterator[pl.DataFrame]:
    # Without a header, polars would judge the width, the encoding and the compression by a piece's first row.
    header = body.delimiter.join(proposal.schema).encode() + b"\n"
    for piece in _pieces(content, body):
        parse = partial(proposal.parse, header + piece, body.delimiter, skipped=None)
        frame = None if has_loose_spaces(piece, body) else proposal.revised(parse)
        if frame is None or not all_rows_whole(frame, piece, 0, body.delimiter):
            raise _Irregular
        yield frame


def _pieces(content: Content, body: Body) -> Iterator[bytes]:
    """Cut at line ends outside quotes. A stray quote can misplace a cut, but polars then refuses the piece."""
    start = body.start.offset
    while start < body.end:
        end = line_end(content, min(start + _PART_BYTES, body.end) - 1)
        quotes, furthest = content[start:end].count(b'"'), min(end + MAX_LINE_BYTES, body.end)
        while quotes % 2:
            closing = content.find(b'"', end, furthest)
            if closing < 0:
                raise _Irregular
            end = line_end(content, closing)
            quotes += content[closing:end].count(b'"')
        yield content[start:end]
        release(content)
        start = end
