"""From the rows of a text file or a sheet to named columns."""

from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl

from seawall._core import InputError, Message, Option, counted, listed
from seawall.tables.cells import PROBE_ROWS
from seawall.tables.formats._layout import Layout
from seawall.tables.reading import Job, distinct_names, match_names, position_name

CHECK_LAYOUT = Message("check ", Option("delimiter"), " and ", Option("skip_rows"), ".")


def named_rows(frame: pl.DataFrame, layout: Layout, job: Job) -> pl.DataFrame:
    """Name the rows of data, and leave out the columns that have neither a name nor a value."""
    frame, left_out = data_rows(frame, layout, job)
    note_left_out(left_out, job)
    names = column_names(layout, lambda index: not is_empty(frame[:, index]), job)
    frame = frame[:, list(names.values())]
    frame.columns = list(names)
    return frame


def data_rows(frame: pl.DataFrame, layout: Layout, job: Job) -> tuple[pl.DataFrame, Counter[str]]:
    """Leave out empty rows and repeats of the header, and count each kind."""
    left_out: Counter[str] = Counter()
    if layout.width == 1:  # in a single column, an empty line is a missing cell
        return frame, left_out
    unwanted = {"empty": None if job.keeps_every_row else (), "header": layout.header}
    for kind, cells in unwanted.items():
        rows = () if cells is None else rows_equal_to(frame, padded(cells, layout.width))
        if len(rows):
            frame = frame.filter(pl.repeat(True, frame.height, eager=True).scatter(rows, False))
            left_out[kind] = len(rows)
    return frame, left_out


def padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * (width - len(cells))]


def note_left_out(left_out: Counter[str], job: Job) -> None:
    if left_out["empty"]:
        job.note(f"Left out {counted(left_out['empty'], 'empty row')} of {job.name}.")
    if left_out["header"]:
        job.note(f"Left out {counted(left_out['header'], 'repeat')} of the header of {job.name}.")


def column_names(layout: Layout, is_filled: Callable[[int], bool], job: Job) -> dict[str, int]:
    """Find the name and position of each column that has a name or a value."""
    used_width = next((index for index in range(layout.width, 0, -1) if is_filled(index - 1)), 0)
    written = _written_names(layout, used_width, job)
    names = _own_names(written, job)
    if any(written) and not job.by_position:
        job.unnamed = names[: next(index for index, name in enumerate(written) if name)]
    return {name: index for index, name in enumerate(names) if written[index] or is_filled(index)}


def stored_names(written: Sequence[str], job: Job) -> list[str]:
    """Name the columns of a format that stores one for each."""
    given = job.options.names
    if given is None:
        job.unnamed = [position_name(0)] if written[0] == "" else []
        return _own_names(_renamed(written, job) or list(written), job)
    if len(given) != len(written):
        raise InputError(
            f"{job.name} has {len(written)} columns, but {len(given)} names were given. Give one for each."
        )
    _remember_renaming(written, given, job)
    return _own_names(list(given), job)


def _remember_renaming(written: Sequence[str], given: Sequence[str], job: Job) -> None:
    job.renamed = dict(zip(distinct_names(written)[0], distinct_names(given)[0], strict=False))


def _renamed(written: Sequence[str], job: Job) -> list[str] | None:
    """Use the names that were given in training, if the table has the ones that they replaced."""
    renamed, names = job.trained_file.renamed, distinct_names(written)[0]
    new = {own: renamed[old] for old, own in match_names(renamed, names).items()}
    if not new or not set(job.expected) <= set(new.values()):
        return None
    return [new.get(name, f"{name} (unused)" if name in new.values() else name) for name in names]


def _own_names(written: list[str], job: Job) -> list[str]:
    names, renamed = distinct_names(written)
    if renamed:
        job.note(
            f"{job.name} repeats names, so the later columns are {listed(renamed)}; ", Option("names"), " gives others."
        )
    return names


def rows_equal_to(frame: pl.DataFrame, cells: list[str]) -> pl.Series:
    """Find the positions of such rows. Numeric columns go first, since they rule out most rows at no cost."""
    rows = None
    for column, cell in sorted(zip(frame, cells, strict=True), key=lambda pair: pair[0].dtype == pl.String):
        if rows is None:
            rows = _holds(column, cell).arg_true()
        elif len(rows):
            rows = rows.filter(_holds(column.gather(rows), cell))
    return pl.Series(dtype=pl.UInt32) if rows is None else rows


def _holds(column: pl.Series, cell: str) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.strip_chars().fill_null("") == cell
    return column.is_null() & (cell == "")


def is_empty(column: pl.Series) -> bool:
    return _holds(column.head(PROBE_ROWS), "").all() and _holds(column, "").all()


def _written_names(layout: Layout, used_width: int, job: Job) -> list[str]:
    """Give each column a name, which is empty where it has none. Columns past ``used_width`` hold nothing."""
    if job.options.names is not None:
        return _given_names(job.options.names, layout, used_width, job)
    if layout.header is not None:
        _check_header_width(layout.header, used_width, job)
        header = _renamed(layout.header, job) or layout.header
        if job.trained.names is None or job.known_names(header):
            return padded(header, layout.width)
    if job.trained.names is not None:
        matched = f"Matched the columns of {job.name} by position, as in training; "
        job.note(matched, Option("names"), " sets their order.")
        return _by_position(job.trained.names, layout.width, used_width, job)
    job.note(
        f"Read {job.name} without a header, as {position_name(0)} to {position_name(used_width - 1)}; ",
        Option("names"),
        " names the columns, and ",
        Option("header", True),
        " takes the first row as names.",
    )
    return _by_position(list(map(position_name, range(used_width))), layout.width, used_width, job)


def _given_names(given: Sequence[str], layout: Layout, used_width: int, job: Job) -> list[str]:
    names = _by_position(given, layout.width, used_width, job)
    if layout.header is not None:
        _remember_renaming(layout.header, given, job)
    if job.options.header is None:
        role = "data" if layout.header is None else Message("a header, which ", Option("names"), " replaces")
        opposite = Option("header", layout.header is None)
        job.note(f"Took the first row of {job.name} as ", role, "; ", opposite, " says otherwise.")
    return names


def _by_position(names: Sequence[str], width: int, used_width: int, job: Job) -> list[str]:
    job.by_position = True
    if width == len(names) - 1 and job.expected:
        names = [name for name in names if name != job.target]
    if not used_width <= len(names) <= width:
        origin = "were given" if job.options.names else "are known from training"
        count = f"{job.name} has {counted(used_width, 'column')}, but {len(names)} names {origin}. "
        raise InputError(Message(count, "Give one name for each with ", Option("names"), "."))
    return padded(names, width)


def _check_header_width(header: Sequence[str], used_width: int, job: Job) -> None:
    if used_width > len(header):
        raise InputError(
            Message(
                f"{job.name} has {used_width} columns of data under {len(header)} names. Give all the names with ",
                Option("names"),
                " (first one for the row names, if R wrote the file), or ",
                CHECK_LAYOUT,
            )
        )
