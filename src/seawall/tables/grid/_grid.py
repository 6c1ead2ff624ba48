"""From the rows of a text file or a sheet to named columns."""

from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl

from seawall._core import InputError, counted, listed
from seawall.tables.grid._layout import Layout
from seawall.tables.reading import Job, distinct_names, match_names, position_name


def named_rows(frame: pl.DataFrame, layout: Layout, job: Job) -> pl.DataFrame:
    """Without empty rows, repeats of the header, and columns that have neither a name nor a value."""
    frame, left_out = data_rows(frame, layout)
    note_left_out(left_out, job)
    names = column_names(layout, lambda index: not is_empty(frame[:, index]), job)
    frame = frame[:, list(names.values())]
    frame.columns = list(names)
    return frame


def data_rows(frame: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Counter[str]]:
    """Without empty rows and repeats of the header, and how many of each there were."""
    left_out: Counter[str] = Counter()
    if layout.width == 1:  # in a single column, an empty line is a missing cell
        return frame, left_out
    for kind, cells in (("empty", ()), ("header", layout.header)):
        if cells is not None and len(rows := rows_equal_to(frame, [*cells, *[""] * (layout.width - len(cells))])):
            frame = frame.filter(pl.repeat(True, frame.height, eager=True).scatter(rows, False))
            left_out[kind] = len(rows)
    return frame, left_out


def note_left_out(left_out: Counter[str], job: Job) -> None:
    if left_out["empty"]:
        job.notes.append(f"Left out {counted(left_out['empty'], 'empty row')} of {job.name}.")
    if left_out["header"]:
        job.notes.append(f"Left out {counted(left_out['header'], 'repeat')} of the header of {job.name}.")


def column_names(layout: Layout, is_filled: Callable[[int], bool], job: Job) -> dict[str, int]:
    """The name and position of each column that has a name or a value."""
    used_width = next((index for index in range(layout.width, 0, -1) if is_filled(index - 1)), 0)
    written = _written_names(layout, used_width, job)
    names = _own_names(written, job)
    if any(written) and not job.by_position:
        job.unnamed = names[: next(index for index, name in enumerate(written) if name)]
    return {name: index for index, name in enumerate(names) if written[index] or is_filled(index)}


def stored_names(written: Sequence[str], job: Job) -> list[str]:
    """The names of columns in a format that stores one for each."""
    given = job.reading.names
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
    job.found.renamed = dict(zip(distinct_names(written)[0], distinct_names(given)[0], strict=False))


def _renamed(written: Sequence[str], job: Job) -> list[str] | None:
    """With the names that --names gave in training, if the table has the ones that they replaced."""
    renamed, names = job.habits.renamed, distinct_names(written)[0]
    new = {own: renamed[old] for old, own in match_names(renamed, names).items()}
    if not new or not set(job.expected) <= set(new.values()):
        return None
    return [new.get(name, f"{name} (unused)" if name in new.values() else name) for name in names]


def _own_names(written: list[str], job: Job) -> list[str]:
    names, renamed = distinct_names(written)
    if renamed:
        job.notes.append(f"{job.name} repeats names, so the later columns are {listed(renamed)}; --names gives others.")
    return names


def rows_equal_to(frame: pl.DataFrame, cells: list[str]) -> pl.Series:
    """The positions of such rows. Numeric columns go first, since they rule out most rows at no cost."""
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
    return _holds(column.head(100), "").all() and _holds(column, "").all()


def _written_names(layout: Layout, used_width: int, job: Job) -> list[str]:
    """A name for each column, empty where it has none. Columns past ``used_width`` hold nothing."""
    given, header = job.reading.names, layout.header
    if header is not None and given is None:
        if used_width > len(header):
            raise InputError(
                f"{job.name} has {used_width} columns of data under {len(header)} names. Give all the names with "
                "--names (first one for the row names, if R wrote the file), or check --delimiter and --skip-rows."
            )
        header = _renamed(header, job) or header
        if job.defaults.names is None or job.known_names(header):
            return [*header, *[""] * (layout.width - len(header))]
    if header is not None and given is not None:
        _remember_renaming(header, given, job)
    job.by_position = True
    names = given if given is not None else job.defaults.names
    if names is None:
        job.notes.append(
            f"Read {job.name} without a header, as {position_name(0)} to {position_name(used_width - 1)}; "
            "--names names the columns, and --header takes the first row as names."
        )
        return [position_name(index) if index < used_width else "" for index in range(layout.width)]
    if given is None:
        job.notes.append(f"Matched the columns of {job.name} by position, as in training; --names sets their order.")
    if layout.width == len(names) - 1 and job.optional in names:
        names = [name for name in names if name != job.optional]
    if not used_width <= len(names) <= layout.width:
        raise InputError(
            f"{job.name} has {counted(used_width, 'column')}, but {len(names)} names "
            f"{'were given' if given else 'are known from training'}. Give one name for each with --names."
        )
    if given is not None and job.reading.header is None:
        job.notes.append(
            f"Took the first row of {job.name} as {'data' if header is None else 'a header, which --names replaces'}; "
            f"--{'' if header is None else 'no-'}header says otherwise."
        )
    return [*names, *[""] * (layout.width - len(names))]
