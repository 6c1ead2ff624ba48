"""Regular rows, through polars. It gets a piece at a time, so that a surprise late in a file costs little."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from seawall.tables.cells import are_iso_days, has_full_years, plain_type
from seawall.tables.csv._body import Body
from seawall.tables.csv._dialect import line_end
from seawall.tables.files import Content, chunks, release
from seawall.tables.grid import rows_equal_to
from seawall.tables.reading import MAX_LINE_BYTES, Job, distinct_names, name_key

PIECE_BYTES = 16 * 2**20
_RETRIES = 3


class Irregular(Exception):
    """polars cannot read these rows."""


class RegularRows:
    """The types of the first rows are a proposal: a column that later breaks it is read as text from then on."""

    def __init__(self, content: Content, body: Body, job: Job) -> None:
        self._content, self._body = content, body
        self.schema, self.markers = _propose(body, job)
        # Without a header, polars would judge the width, the encoding and the compression by a piece's first row.
        self._header = body.delimiter.join(self.schema).encode() + b"\n"

    def whole(self) -> pl.DataFrame:
        frames = {span: self._frame(text) for span, text in self._pieces()}
        for span, frame in frames.items():
            if stale := [name for name, kind in self.schema.items() if frame[name].dtype != kind]:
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
                    raise Irregular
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
            raise Irregular
        for attempt in range(_RETRIES + 2):
            try:
                frame = self._parse(text)
            except pl.exceptions.PolarsError as error:
                culprit = re.search(r"at column '(\d+)'", str(error))
                if culprit is None or self.schema.get(culprit[1], pl.String) == pl.String:
                    break
                textual = [culprit[1]] if attempt < _RETRIES else list(self.schema)
            else:
                # Only the text tells NaN from a marker, or an empty row from a row of markers.
                textual = [column.name for column in frame if not _is_sound(column)]
                textual += list(self.markers) if self.markers and len(rows_equal_to(frame, [""] * frame.width)) else []
                if not textual:
                    if _all_rows_whole(frame, text, delimiter):
                        return frame
                    break
            self.schema |= dict.fromkeys(textual, pl.String)
            self.markers = {name: marker for name, marker in self.markers.items() if name not in textual}
        raise Irregular


def _is_sound(column: pl.Series) -> bool:
    if column.dtype == pl.Date:
        return has_full_years(column)
    return column.dtype != pl.Float64 or column.is_finite().all()


def _propose(body: Body, job: Job) -> tuple[dict[str, type[pl.DataType]], dict[str, str]]:
    layout = body.layout
    schema: dict[str, type[pl.DataType]] = {str(index): pl.String for index in range(layout.width)}
    markers: dict[str, str] = {}
    keeps_names = job.reading.names is None and job.defaults.names is None and not job.habits.renamed
    names = distinct_names(layout.header)[0] if keeps_names and layout.header is not None else None
    # A point may separate thousands here, as it did in training.
    decimal = job.reading.decimal or (
        job.defaults.decimal if job.has_trained_dialect and body.delimiter != "," else None
    )
    if job.given_markers is not None or (job.textual and names is None):
        return schema, {}
    rows = [record.cells for record in body.sample if len(record.cells) == layout.width]
    for index, cells in enumerate(map(set, zip(*rows, strict=True))):
        missing = {cell for cell in cells if cell.lower() in job.label_markers}
        kind = pl.Date if are_iso_days(cells - missing) else plain_type(cells - missing, decimal)
        is_textual = names is not None and any(name_key(name) in job.textual_keys for name in names[index : index + 1])
        if kind is not None and not is_textual and len(missing - {""}) <= 1:
            schema[str(index)] = kind
            markers |= {str(index): marker for marker in missing if marker}
    return schema, markers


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
