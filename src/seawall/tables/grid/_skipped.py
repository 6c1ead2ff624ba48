"""Whether a later file has the rows that were skipped by request in training. A clean file must lose none."""

import re
import zlib
from collections.abc import Sequence

from seawall._core import counted
from seawall.tables.grid._layout import Layout, Row, is_text, looks_like_quantity
from seawall.tables.reading import Job

_MOST_REMEMBERED = 100


def remember_skipped(skipped: Sequence[Row], data: Sequence[Row], job: Job) -> None:
    """A row is known again by its first words or, if rows of data begin with those too, by all its cells."""
    usual = set(map(_opening, data))
    for row in _filled(skipped)[:_MOST_REMEMBERED]:
        is_labelled = _opening(row) not in usual and not looks_like_quantity(next(filter(None, row)))
        job.found.skipped.append(_opening(row) if is_labelled else _checksum(row))


def lines_above(skipped: Sequence[Row], data: Sequence[Row], job: Job) -> int | None:
    """The training table's --skip-rows, if it applies to a file that has these rows above and below that point."""
    skipped, data = _filled(skipped), _filled(data)
    if not data or any(map(job.is_header, skipped)):
        return None
    if job.is_header(data[0]):
        return job.habits.skip_rows
    if job.defaults.names is None:
        return None
    has_quantities = any(map(looks_like_quantity, data[-1]))

    def is_preamble(row: Row) -> bool:
        is_odd = len(row) != len(data[-1]) or (has_quantities and not any(map(looks_like_quantity, row)))
        return (is_odd and any(is_text(cell, job) for cell in row)) or _is_known(row, job)

    if not all(map(is_preamble, skipped)):
        return None
    lines = counted(job.habits.skip_rows or 0, "line")
    job.notes.append(f"Skipped {lines} of {job.name}, as in training; --skip-rows sets how many.")
    return job.habits.skip_rows


def rows_below(last_rows: Sequence[Row], layout: Layout, job: Job) -> int | None:
    """How many of the last rows to skip by request, now or in training. None leaves it to a guess."""
    rows, given, trained = _filled(last_rows), job.reading.skip_footer, job.habits.skip_footer
    if given:
        remember_skipped(rows[-given:], rows[:-given], job)
    if given is not None or not trained:
        return trained if given is None else given

    def is_footer(row: Row) -> bool:
        words = [index for index, cell in enumerate(row) if index in layout.quantities and is_text(cell, job)]
        is_remark = bool(words) and len(words) == sum(map(bool, row))
        return len(row) < layout.width or is_remark or _is_known(row, job)

    if len(rows) > trained and all(map(is_footer, rows[-trained:])):
        job.notes.append(
            f"Skipped {counted(trained, 'row')} below the table in {job.name}, as in training; --skip-footer sets "
            "how many."
        )
        return trained
    job.notes.append(f"{job.name} does not end as the training table did, so its --skip-footer was not applied.")
    return None


def _filled(rows: Sequence[Row]) -> list[Row]:
    return [row for row in ([cell.strip() for cell in row] for row in rows) if any(row)]


def _is_known(row: Row, job: Job) -> bool:
    return _opening(row) in job.habits.skipped or _checksum(row) in job.habits.skipped


def _opening(row: Row) -> int:
    first = next((cell.strip() for cell in row if cell.strip()), "")
    return zlib.crc32(re.sub("[0-9]+", "0", first).encode())


def _checksum(row: Row) -> int:
    return zlib.crc32("\0".join(["", *row]).encode())
