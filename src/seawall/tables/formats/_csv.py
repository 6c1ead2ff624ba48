"""CSV and its relatives. polars reads the rows that are regular, and the csv module those that are not."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from seawall._core import InputError, Message, Option, Private, counted
from seawall.tables.cells import are_iso_days, has_full_years, plain_type
from seawall.tables.formats._bytes import Content, chunks, release
from seawall.tables.formats._dialect import Place, Record, first_records, line_end, long_cells, records, split_line
from seawall.tables.formats._grid import (
    CHECK_LAYOUT,
    column_names,
    data_rows,
    is_empty,
    named_rows,
    note_left_out,
    padded,
    rows_equal_to,
)
from seawall.tables.formats._layout import Layout, find_layout
from seawall.tables.formats._margins import FOOTER_ROWS, footer_length
from seawall.tables.formats._write import unescaped
from seawall.tables.reading import MAX_LINE_BYTES, Job, Parts, distinct_names

PIECE_BYTES = 16 * 2**20  # polars gets a piece at a time, so that a surprise late in a file costs little
_RETRIES = 3  # of a piece with one more column as text, before all are
_BATCH_CELLS = 500_000  # that the csv module holds as Python strings at once


@dataclass(frozen=True)
class _Body:
    """Where the rows of data lie in the file."""

    start: Place
    end: int
    delimiter: str
    layout: Layout
    sample: Sequence[Record]
    is_spaced: bool  # whether a space follows a delimiter in the first rows


class _Irregular(Exception):
    """polars cannot read these rows."""


def read_delimited(content: Content, job: Job) -> pl.DataFrame:
    body = _find_body(content, job)
    regular = _RegularRows(content, body, job)
    try:
        frame = regular.whole()
        job.markers_seen.update(map(str.strip, regular.markers.values()))
    except _Irregular:
        frame = pl.concat(_irregular_batches(content, body, job))
    return _unescaped(named_rows(frame, body.layout, job))


def delimited_parts(content: Content, job: Job) -> pl.DataFrame | Parts:
    """A first pass settles what the whole file would: the parser, the types and the columns. A short file is whole."""
    if len(content) <= PIECE_BYTES:
        return read_delimited(content, job)
    body = _find_body(content, job)
    regular = _RegularRows(content, body, job)
    frames: Callable[[], Iterator[pl.DataFrame]]
    try:
        frames = regular.batches
        filled, left_out = _census(frames(), body, job)
        schema = regular.schema
        job.markers_seen.update(map(str.strip, regular.markers.values()))
    except _Irregular:
        frames, schema = partial(_irregular_batches, content, body, job), dict.fromkeys(regular.schema, pl.String)
        filled, left_out = _census(frames(), body, job)
    note_left_out(left_out, job)
    positions = column_names(body.layout, filled.__contains__, job)

    def read(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for frame in frames():
            rows = data_rows(frame, body.layout, job)[0] if left_out else frame
            yield _unescaped(pl.DataFrame({name: rows[:, positions[name]] for name in names}))

    return Parts(pl.Schema({name: schema[str(index)] for name, index in positions.items()}), read)


def _census(frames: Iterator[pl.DataFrame], body: _Body, job: Job) -> tuple[set[int], Counter[str]]:
    """Find the columns that hold a value, and count the rows that are not data."""
    filled: set[int] = set()
    left_out: Counter[str] = Counter()
    for frame in frames:
        rows, counts = data_rows(frame, body.layout, job)
        filled |= {index for index in range(rows.width) if index not in filled and not is_empty(rows[:, index])}
        left_out += counts
    return filled, left_out


def _unescaped(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([unescaped(column) if column.dtype == pl.String else column for column in frame])


def _find_body(content: Content, job: Job) -> _Body:
    with long_cells():
        sample = first_records(content, job)
        delimiter = job.delimiter or ","
        layout = find_layout([each.cells for each in sample], job, [each.place.line for each in sample])
        rows = sample[layout.first :]
        start = rows[0].place if rows else Place(len(content), 0)
        end = _end_of_data(content, start, delimiter, layout, job)
    if layout.header is not None:
        layout = replace(layout, header=unescaped(pl.Series(layout.header, dtype=pl.String)).to_list())
    is_spaced = f"{delimiter} ".encode() in content[: sample[-1].place.offset + 4096]
    return _Body(start, end, delimiter, layout, rows, is_spaced)


def _end_of_data(content: Content, start: Place, delimiter: str, layout: Layout, job: Job) -> int:
    wanted = job.options.skip_footer or job.trained_file.skip_footer or 0
    rows: list[list[str]] = []
    ends: list[int] = []  # of the lines that are not empty, last first
    last_with_cells = None
    for end, cells in _lines_from_the_end(content, start.offset, delimiter, layout.width):
        if last_with_cells is None and len(cells) > 1:
            last_with_cells = end
        if "".join(cells).strip() or (layout.width == 1 and cells == [""]):
            ends.append(end)
        if ends:
            rows.append(cells)
        if len(ends) > FOOTER_ROWS + wanted:
            break
    skipped = footer_length(rows[::-1], layout, job)
    end = ends[skipped] if skipped < len(ends) else start.offset
    return max(end, last_with_cells or 0) if job.keeps_every_row and not skipped else end


def _lines_from_the_end(content: Content, start: int, delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield where each line ends, and its cells. A line that may be part of a quoted cell counts as a full row."""
    end = len(content)
    while end > start:
        begin = max(content.rfind(b"\n", start, end - 1) + 1, start)
        line = content[begin:end]
        is_fragment = line.count(b'"') % 2 == 1 or len(line) > MAX_LINE_BYTES // 32
        yield end, ["cell"] * width if is_fragment else split_line(line.decode(), delimiter)
        end = begin


class _RegularRows:
    """The types of the first rows are a proposal: a column that later breaks it is read as text from then on."""

    def __init__(self, content: Content, body: _Body, job: Job) -> None:
        self._content, self._body = content, body
        self.schema, self.markers = _propose(body, job)
        # Without a header, polars would judge the width, the encoding and the compression by a piece's first row.
        self._header = body.delimiter.join(self.schema).encode() + b"\n"

    def whole(self) -> pl.DataFrame:
        frames = {span: self._frame(text) for span, text in self._pieces()}
        for span, frame in frames.items():
            stale = [name for name, kind in self.schema.items() if frame[name].dtype != kind]
            if stale:
                frames[span] = frame.with_columns(self._parse(self._text(*span), stale))
        return pl.concat([pl.DataFrame(schema=self.schema), *frames.values()])

    def batches(self) -> Iterator[pl.DataFrame]:
        return (self._frame(text) for _, text in self._pieces())

    def _pieces(self) -> Iterator[tuple[tuple[int, int], bytes]]:
        """Cut at line ends outside quotes. A stray quote can misplace a cut, but polars then refuses the piece."""
        content, start, stop = self._content, self._body.start.offset, self._body.end
        while start < stop:
            end = line_end(content, min(start + PIECE_BYTES, stop) - 1)
            text, furthest = self._text(start, end), min(end + MAX_LINE_BYTES, stop)
            quotes = before = _count(text, '"') if b'"' in text else 0
            while quotes % 2:
                closing = content.find(b'"', end, furthest)
                if closing < 0:
                    raise _Irregular
                end = line_end(content, closing)
                quotes += content[closing:end].count(b'"')
            yield (start, end), text if quotes == before else self._text(start, end)
            start = end

    def _text(self, start: int, end: int) -> bytes:
        with memoryview(self._content) as view:
            text = self._header + view[start:end]
        release(self._content)
        return text

    def _parse(self, text: bytes, columns: list[str] | None = None) -> pl.DataFrame:
        markers = self.markers or None
        return pl.read_csv(
            text, separator=self._body.delimiter, schema=self.schema, null_values=markers, columns=columns
        )

    def _frame(self, text: bytes) -> pl.DataFrame:
        delimiter = self._body.delimiter
        # polars skips no space after a delimiter, so it misses a quote that follows one.
        if delimiter == " " or (self._body.is_spaced and b'"' in text and f'{delimiter} "'.encode() in text):
            raise _Irregular
        for attempt in range(_RETRIES + 2):
            try:
                frame = self._parse(text)
            except pl.exceptions.PolarsError as error:
                culprit = re.search(r"at column '(\d+)'", str(error))
                if culprit is None or self.schema.get(culprit[1], pl.String) == pl.String:
                    break
                self._read_as_text([culprit[1]] if attempt < _RETRIES else list(self.schema))
                continue
            doubtful = self._doubtful_columns(frame)
            if doubtful:
                self._read_as_text(doubtful)
            elif _all_rows_whole(frame, text, delimiter):
                return frame
            else:
                break
        raise _Irregular

    def _doubtful_columns(self, frame: pl.DataFrame) -> list[str]:
        """Only the text tells NaN from a marker, or an empty row from a row of markers."""
        unsound = [column.name for column in frame if not _is_sound(column)]
        if self.markers and len(rows_equal_to(frame, [""] * frame.width)):
            return [*unsound, *self.markers]
        return unsound

    def _read_as_text(self, names: list[str]) -> None:
        self.schema |= dict.fromkeys(names, pl.String)
        self.markers = {name: marker for name, marker in self.markers.items() if name not in names}


def _is_sound(column: pl.Series) -> bool:
    if column.dtype == pl.Date:
        return has_full_years(column)
    return column.dtype != pl.Float64 or column.is_finite().all()


def _propose(body: _Body, job: Job) -> tuple[dict[str, type[pl.DataType]], dict[str, str]]:
    """Propose a type for each column, and the marker of its missing cells if it has one."""
    schema: dict[str, type[pl.DataType]] = {str(index): pl.String for index in range(body.layout.width)}
    markers: dict[str, str] = {}
    textual = _textual_positions(body.layout, job)
    decimal = _known_decimal(body.delimiter, job)
    rows = [record.cells for record in body.sample if len(record.cells) == body.layout.width]
    for index, cells in enumerate(map(set, zip(*rows, strict=True))):
        missing = {cell for cell in cells if cell.lower() in job.label_markers}
        kind = pl.Date if are_iso_days(cells - missing) else plain_type(cells - missing, decimal)
        if kind is not None and index not in textual and len(missing - {""}) <= 1:
            schema[str(index)] = kind
            markers |= {str(index): marker for marker in missing if marker}
    return schema, markers


def _known_decimal(delimiter: str, job: Job) -> str | None:
    """A point may separate thousands here, as it did in training."""
    follows_training = (job.has_trained_delimiter or job.trained.is_decimal_given) and delimiter != ","
    return job.options.decimal or (job.trained.decimal if follows_training else None)


def _textual_positions(layout: Layout, job: Job) -> Sequence[int]:
    """Find the columns whose cells are needed as they were written. Where names are not yet settled, all are."""
    if job.given_markers is not None:
        return range(layout.width)
    if layout.header is None or job.options.names or job.trained.names or job.trained_file.renamed:
        return range(layout.width if job.textual or job.kept else 0)
    names = distinct_names(layout.header)[0]
    return [index for index, name in enumerate(names) if job.is_textual(name) or job.is_kept(name)]


def _all_rows_whole(frame: pl.DataFrame, text: bytes, delimiter: str) -> bool:
    """polars pads a short row in silence, so where there may be one, every delimiter must be accounted for."""
    if not frame[:, -1].has_nulls():
        return True
    extra = _count(text, delimiter) - (frame.height + 1) * (frame.width - 1)
    if b'"' in text:
        texts = (column for column in frame if column.dtype == pl.String)
        extra -= sum(int(column.str.count_matches(delimiter, literal=True).sum()) for column in texts)
    return extra == 0


def _count(text: bytes, character: str) -> int:
    return sum(int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(character))) for chunk in chunks(text))


def _irregular_batches(content: Content, body: _Body, job: Job) -> Iterator[pl.DataFrame]:
    """Read every cell as text. The first batch is empty."""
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


def _padded_rows(content: Content, body: _Body, job: Job) -> Iterator[list[str]]:
    width, short_rows, first_short, line = body.layout.width, 0, 0, 0
    for cells, place in records(content, body.start, body.end, body.delimiter, job):
        line = place.line
        if len(cells) == width:
            yield cells
        elif "".join(cells).strip():
            _check_width(cells, line, body, job)
            if len(cells) < width:
                short_rows, first_short = short_rows + 1, first_short or line
            yield padded(cells[:width], width)
        elif len(cells) > 1 or width == 1 or not job.keeps_every_row:  # a blank line has no cells to predict
            yield [""] * width
    if short_rows == 1 and first_short == line and content[body.end - 1 : body.end] != b"\n":
        stops = f"{job.name} stops in the middle of line {line:,}, as a file that was cut short does. "
        raise InputError(Message(stops, "Copy it again, or leave that line out with ", Option("skip_footer", 1), "."))
    if short_rows:
        job.note(
            f"{job.name} has {counted(short_rows, 'row')} with fewer than {width} cells",
            Private(f", first on line {first_short:,}"),
            "; the last columns are taken as missing there.",
            casts_doubt=True,
        )


def _check_width(cells: list[str], line: int, body: _Body, job: Job) -> None:
    width, has = body.layout.width, f"{job.name}: line {line:,} has {counted(len(cells), 'cell')}"
    if "".join(cells[width:]).strip():
        advice = Message(f"Put quotes around cells that contain {body.delimiter!r}, or ", CHECK_LAYOUT)
        raise InputError(Message(f"{has}, but the table has {counted(width, 'column')}. ", advice))
    if len(cells) < width and body.delimiter == " " and job.options.delimiter is None:
        advice = Message("Write NA in the gaps, or give ", Option("delimiter", "space"), " if they are the last ones.")
        raise InputError(
            Message(f"{has} for {width} columns, and white space does not show which are missing. ", advice)
        )
