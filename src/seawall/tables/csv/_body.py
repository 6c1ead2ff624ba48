"""Where the rows of data lie in a CSV file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from seawall.tables.csv._dialect import Place, Record, first_records, long_cells, split_line
from seawall.tables.csv._spaces import has_row_names
from seawall.tables.files import Content
from seawall.tables.grid import FOOTER_ROWS, Layout, find_layout, footer_length, rows_below
from seawall.tables.reading import MAX_LINE_BYTES, Job


@dataclass(frozen=True)
class Body:
    start: Place
    end: int
    delimiter: str
    layout: Layout
    sample: Sequence[Record]
    is_spaced: bool  # whether a space follows a delimiter in the first rows


def find_body(content: Content, job: Job) -> Body:
    with long_cells():
        sample = first_records(content, job)
        delimiter = job.delimiter or ","
        if job.shares_flags and delimiter == "," != job.defaults.delimiter:
            job.reading = replace(job.reading, decimal=None)  # another program wrote this one
        sample = _with_row_names(content, sample, delimiter, job)
        layout = find_layout([each.cells for each in sample], job, [each.place.line for each in sample])
        rows = sample[layout.first :]
        start = rows[0].place if rows else Place(len(content), 0)
        end = _above_footer(content, start, delimiter, layout, job)
    is_spaced = f"{delimiter} ".encode() in content[: sample[-1].place.offset + 4096]
    return Body(start, end, delimiter, layout, rows, is_spaced)


def _with_row_names(content: Content, sample: list[Record], delimiter: str, job: Job) -> list[Record]:
    """With an empty heading over R's row names."""
    filled = [each for each in sample if any(each.cells)]
    if not filled or job.reading.header is False or job.reading.names is not None:
        return sample
    are_quoted = all(content[each.place.offset] == ord('"') for each in filled)
    if not has_row_names([each.cells for each in filled], are_quoted, delimiter):
        return sample
    return [Record(["", *sample[0].cells], sample[0].place), *sample[1:]]


def _above_footer(content: Content, start: Place, delimiter: str, layout: Layout, job: Job) -> int:
    wanted, end = job.reading.skip_footer or job.habits.skip_footer or 0, len(content)
    rows: list[list[str]] = []
    ends: list[int] = []  # of the lines that are not empty, last first
    while end > start.offset and len(ends) <= FOOTER_ROWS + wanted:
        begin = max(content.rfind(b"\n", start.offset, end - 1) + 1, start.offset)
        line = content[begin:end]
        is_fragment = line.count(b'"') % 2 or len(line) > MAX_LINE_BYTES // 32
        cells = ["cell"] * layout.width if is_fragment else split_line(line.decode(), delimiter)
        if "".join(cells).strip() or (layout.width == 1 and cells == [""]):
            ends.append(end)
        if ends:
            rows.append(cells)
        end = begin
    skipped = rows_below(rows[::-1], layout, job)
    if skipped is None:
        skipped = footer_length(rows[::-1], layout, job)
    return ends[skipped] if skipped < len(ends) else start.offset
