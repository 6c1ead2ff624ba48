"""CSV and its relatives. polars reads what is regular, and the csv module what is not."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from seawall._core._errors import InputError
from seawall.tables._bytes import Content, MappedFile, chunks, opened, release
from seawall.tables._dates import are_iso_days, has_full_years
from seawall.tables._dialect import Place, Record, first_records, long_cells, records, split_line
from seawall.tables._grid import named_rows, rows_equal_to
from seawall.tables._job import Job, counted
from seawall.tables._layout import FOOTER_ROWS, Layout, find_layout, footer_length
from seawall.tables._limits import MAX_LINE_BYTES
from seawall.tables._names import name_key
from seawall.tables._numbers import plain_type

_RETRIES = 3
_BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Body:
    """Where the rows of data lie in a file."""

    start: Place
    end: int
    delimiter: str
    layout: Layout
    sample: Sequence[Record]
    is_spaced: bool  # whether a space follows a delimiter in the first rows


@dataclass
class Proposal:
    """The types of the first rows, and their markers of missing cells. Columns are named by their position."""

    schema: dict[str, type[pl.DataType]]
    markers: dict[str, str]

    def parse(self, source: bytes | IO[bytes], delimiter: str, *, skipped: int | None) -> pl.DataFrame:
        """The rows below ``skipped`` lines, or below a header."""
        return pl.read_csv(
            source,
            has_header=skipped is None,
            separator=delimiter,
            skip_lines=skipped or 0,
            schema=self.schema,
            null_values=self.markers or None,
        )

    def revised(self, parse: Callable[[], pl.DataFrame]) -> pl.DataFrame | None:
        """Parse, and turn each column that breaks the proposal into text. None if polars cannot read the rows."""
        for attempt in range(_RETRIES + 2):
            try:
                frame = parse()
            except pl.exceptions.PolarsError as error:
                culprit = re.search(r"at column '(\d+)'", str(error))
                if culprit is None or self.schema.get(culprit[1], pl.String) == pl.String:
                    return None
                textual = [culprit[1]] if attempt < _RETRIES else list(self.schema)
            else:
                # Only the text tells NaN from a marker, or an empty row from a row of markers.
                textual = [column.name for column in frame if not _is_sound(column)]
                textual += list(self.markers) if self.markers and len(rows_equal_to(frame, [""] * frame.width)) else []
                if not textual:
                    return frame
            self.schema |= dict.fromkeys(textual, pl.String)
            self.markers = {name: marker for name, marker in self.markers.items() if name not in textual}
        return None

    def note_markers(self, job: Job) -> None:
        job.markers_seen.update(marker.strip() for marker in self.markers.values())


def read_delimited(content: Content, job: Job) -> pl.DataFrame:
    body = find_body(content, job)
    frame = _read_regular(content[: body.end] if body.end < len(content) else content, body, job)
    if frame is None:
        frame = pl.concat(irregular_batches(content, body, job))
    return named_rows(frame, body.layout, job)


def find_body(content: Content, job: Job) -> Body:
    with long_cells():
        sample = first_records(content, job)
        delimiter = job.delimiter or ","
        layout = find_layout([each.cells for each in sample], job, [each.place.line for each in sample])
        rows = sample[layout.first :]
        start = rows[0].place if rows else Place(len(content), 0)
        end = _above_footer(content, start, delimiter, layout, job)
    is_spaced = f"{delimiter} ".encode() in content[: sample[-1].place.offset + 4096]
    return Body(start, end, delimiter, layout, rows, is_spaced)


def _above_footer(content: Content, start: Place, delimiter: str, layout: Layout, job: Job) -> int:
    wanted, end = job.reading.skip_footer, len(content)
    rows: list[list[str]] = []
    ends: list[int] = []  # of the lines that are not empty, last first
    while end > start.offset and len(ends) <= (FOOTER_ROWS if wanted is None else wanted):
        begin = max(content.rfind(b"\n", start.offset, end - 1) + 1, start.offset)
        line = content[begin:end]
        is_fragment = line.count(b'"') % 2 or len(line) > MAX_LINE_BYTES // 32
        cells = ["cell"] * layout.width if is_fragment else split_line(line.decode(), delimiter)
        if "".join(cells).strip() or (layout.width == 1 and cells == [""]):
            ends.append(end)
        if ends:
            rows.append(cells)
        end = begin
    skipped = footer_length(rows[::-1], layout, job) if wanted is None else wanted
    return ends[skipped] if skipped < len(ends) else start.offset


def _read_regular(content: Content, body: Body, job: Job) -> pl.DataFrame | None:
    if body.start.offset >= body.end or has_loose_spaces(content, body):
        return None
    proposal, skipped = propose(body, job), body.start.line - 1

    def parse() -> pl.DataFrame:
        if content[:2] in (b"x^", b"x\x01"):  # polars would take it for a zlib stream
            return proposal.parse(b"\n" + content[:], body.delimiter, skipped=skipped + 1)
        with opened(content) if isinstance(content, MappedFile) else nullcontext(content) as source:
            return proposal.parse(source, body.delimiter, skipped=skipped)

    frame = proposal.revised(parse)
    if frame is None or not all_rows_whole(frame, content, body.start.offset, body.delimiter):
        return None
    proposal.note_markers(job)
    return frame


def has_loose_spaces(content: Content, body: Body) -> bool:
    """polars skips no space after a delimiter, so it misses a quote that follows one."""
    has_quotes = body.is_spaced and content.find(b'"', 0) >= 0
    return body.delimiter == " " or (has_quotes and content.find(f'{body.delimiter} "'.encode(), 0) >= 0)


def _is_sound(column: pl.Series) -> bool:
    if column.dtype == pl.Date:
        return has_full_years(column)
    return column.dtype != pl.Float64 or column.is_finite().all()


def propose(body: Body, job: Job) -> Proposal:
    layout = body.layout
    schema: dict[str, type[pl.DataType]] = {str(index): pl.String for index in range(layout.width)}
    markers: dict[str, str] = {}
    names = layout.header if job.reading.names is None and job.habits.names is None else None
    if job.given_markers is not None or (job.textual and names is None):
        return Proposal(schema, {})
    rows = [record.cells for record in body.sample if len(record.cells) == layout.width]
    for index, cells in enumerate(map(set, zip(*rows, strict=True))):
        missing = {cell for cell in cells if cell.lower() in job.label_markers}
        kind = pl.Date if are_iso_days(cells - missing) else plain_type(cells - missing, job.reading.decimal)
        is_textual = names is not None and any(name_key(name) in job.textual_keys for name in names[index : index + 1])
        if kind is not None and not is_textual and len(missing - {""}) <= 1:
            schema[str(index)] = kind
            markers |= {str(index): marker for marker in missing if marker}
    return Proposal(schema, markers)


def all_rows_whole(frame: pl.DataFrame, content: Content, start: int, delimiter: str) -> bool:
    """polars pads a short row in silence, so where there may be one, every delimiter must be accounted for."""
    if not frame[:, -1].has_nulls():
        return True
    extra, has_quotes = -frame.height * (frame.width - 1), False
    for chunk in chunks(content, start):
        extra += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(delimiter)))
        has_quotes = has_quotes or b'"' in chunk
    if has_quotes:
        texts = (column for column in frame if column.dtype == pl.String)
        extra -= sum(int(column.str.count_matches(delimiter, literal=True).sum()) for column in texts)
    return extra == 0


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
