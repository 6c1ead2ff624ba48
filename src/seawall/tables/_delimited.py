"""CSV and its relatives. polars reads what is regular, and the csv module what is not."""

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice

import numpy as np
import polars as pl

from seawall._core._errors import InputError
from seawall.tables._bytes import Content, MappedFile, chunks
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


def read_delimited(content: Content, job: Job) -> pl.DataFrame:
    with long_cells():
        sample = first_records(content, job)
        delimiter = job.delimiter or ","
        layout = find_layout([each.cells for each in sample], job, [each.place.line for each in sample])
        body = sample[layout.first :]
        start = body[0].place if body else Place(len(content), 0)
        content = _without_footer(content, start, delimiter, layout, job)
        frame = _read_regular(content, start, body, delimiter, layout, job) if start.offset < len(content) else None
        if frame is None:
            frame = _read_irregular(content, start, delimiter, layout, job)
    return named_rows(frame, layout, job)


def _without_footer(content: Content, start: Place, delimiter: str, layout: Layout, job: Job) -> Content:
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
    end = ends[skipped] if skipped < len(ends) else start.offset
    return content[:end] if end < len(content) else content


def _read_regular(
    content: Content, start: Place, body: Sequence[Record], delimiter: str, layout: Layout, job: Job
) -> pl.DataFrame | None:
    """The types of the first rows are a proposal: a column that later breaks it is read again as text."""
    spaced = f"{delimiter} ".encode()
    is_spaced = spaced in content[: body[-1].place.offset + 4096] and content.find(b'"', 0) >= 0
    if delimiter == " " or (is_spaced and content.find(spaced + b'"', 0) >= 0):
        return None
    schema, markers = _propose(body, layout, job)
    for attempt in range(_RETRIES + 2):
        try:
            frame = _parse(content, start, delimiter, schema, markers)
        except pl.exceptions.PolarsError as error:
            culprit = re.search(r"at column '(\d+)'", str(error))
            if culprit is None or schema.get(culprit[1], pl.String) == pl.String:
                return None
            textual = [culprit[1]] if attempt < _RETRIES else list(schema)
        else:
            # Only the text tells NaN from a marker, or an empty row from a row of markers.
            textual = [column.name for column in frame if not _is_sound(column)]
            textual += list(markers) if markers and len(rows_equal_to(frame, [""] * frame.width)) else []
            if not textual:
                job.markers_seen.update(marker.strip() for marker in markers.values())
                return frame if _all_rows_whole(frame, content, start, delimiter) else None
        schema |= dict.fromkeys(textual, pl.String)
        markers = {name: marker for name, marker in markers.items() if name not in textual}
    return None


def _is_sound(column: pl.Series) -> bool:
    if column.dtype == pl.Date:
        return has_full_years(column)
    return column.dtype != pl.Float64 or column.is_finite().all()


def _propose(body: Sequence[Record], layout: Layout, job: Job) -> tuple[dict[str, type[pl.DataType]], dict[str, str]]:
    schema: dict[str, type[pl.DataType]] = {str(index): pl.String for index in range(layout.width)}
    markers: dict[str, str] = {}
    names = layout.header if job.reading.names is None and job.habits.names is None else None
    if job.given_markers is not None or (job.textual and names is None):
        return schema, {}
    rows = [record.cells for record in body if len(record.cells) == layout.width]
    for index, cells in enumerate(map(set, zip(*rows, strict=True))):
        missing = {cell for cell in cells if cell.lower() in job.label_markers}
        kind = pl.Date if are_iso_days(cells - missing) else plain_type(cells - missing, job.reading.decimal)
        is_textual = names is not None and any(name_key(name) in job.textual_keys for name in names[index : index + 1])
        if kind is not None and not is_textual and len(missing - {""}) <= 1:
            schema[str(index)] = kind
            markers |= {str(index): marker for marker in missing if marker}
    return schema, markers


def _parse(
    content: Content, start: Place, delimiter: str, schema: dict[str, type[pl.DataType]], markers: dict[str, str]
) -> pl.DataFrame:
    skipped = start.line - 1
    if content[:2] in (b"x^", b"x\x01"):  # polars would take it for a zlib stream
        content, skipped = b"\n" + content[:], skipped + 1
    with open(content.path, "rb") if isinstance(content, MappedFile) else nullcontext(content) as source:
        return pl.read_csv(
            source,
            has_header=False,
            separator=delimiter,
            skip_lines=skipped,
            schema=schema,
            null_values=markers or None,
        )


def _all_rows_whole(frame: pl.DataFrame, content: Content, start: Place, delimiter: str) -> bool:
    """polars pads a short row in silence, so where there may be one, every delimiter must be accounted for."""
    if not frame[:, -1].has_nulls():
        return True
    extra, has_quotes = -frame.height * (frame.width - 1), False
    for chunk in chunks(content, start.offset):
        extra += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(delimiter)))
        has_quotes = has_quotes or b'"' in chunk
    if has_quotes:
        texts = (column for column in frame if column.dtype == pl.String)
        extra -= sum(int(column.str.count_matches(delimiter, literal=True).sum()) for column in texts)
    return extra == 0


def _read_irregular(content: Content, start: Place, delimiter: str, layout: Layout, job: Job) -> pl.DataFrame:
    schema = {str(index): pl.String for index in range(layout.width)}
    rows, batches = _padded_rows(content, start, delimiter, layout.width, job), [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, _BATCH_CELLS // layout.width)):
        batches.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    return pl.concat(batches)


def _padded_rows(content: Content, start: Place, delimiter: str, width: int, job: Job) -> Iterator[list[str]]:
    short, first_short, is_short = 0, 0, False
    for cells, place in records(content, start, delimiter, job):
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{job.name}: line {place.line:,} has {len(cells):,} cells, but the table has "
                f"{counted(width, 'column')}. Put quotes around cells that contain {delimiter!r}, or check "
                "--delimiter and --skip-rows."
            )
        is_short = len(cells) < width and bool("".join(cells).strip())
        short, first_short = short + is_short, first_short or is_short * place.line
        yield cells[:width] + [""] * (width - len(cells))
    if is_short and short == 1 and content[-1:] != b"\n":
        raise InputError(
            f"{job.name} stops in the middle of line {first_short:,}, as a file that was cut short does. "
            "Copy it again, or leave that line out with --skip-footer 1."
        )
    if short:
        job.notes.append(
            f"{job.name} has {counted(short, 'row')} with fewer than {width} cells, first on line {first_short:,}; "
            "the last columns are taken as missing there."
        )
