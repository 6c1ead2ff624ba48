"""From one or two tables to training and test rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.tables import Reading, Table, leak_warnings, read_later_table, screen_columns
from seawall.workflow.rows import Log, Roles, Rows, find_classes, rows_of, usable_rows
from seawall.workflow.selection._spec import Request
from seawall.workflow.selection._split import hold_out, without_leaks


def prepare(table: Table, roles: Roles, request: Request, log: Log) -> tuple[Rows, Rows]:
    """The training rows, and the rows that the figures come from."""
    frame = usable_rows(table, roles, log)
    classes = find_classes(frame[roles.target], request.task, log)
    features = useful_features(frame, table, roles, log)
    if request.test is None:
        rows = rows_of(frame, roles, features, classes)
        split = hold_out(rows, request.seed, log)
    else:
        later = test_frame(request.test, table, roles, features, request.reading, classes, log)
        rows = rows_of(
            pl.concat([frame.select(later.columns), later], how="vertical_relaxed"), roles, features, classes
        )
        split = without_leaks(rows, (np.arange(len(frame)), np.arange(len(frame), len(rows))), log)
    train, held = (rows.take(part) for part in split)
    if np.ptp(train.y) == 0:
        raise InputError(f"{roles.target!r} is the same in all training rows. Give more rows, or split another way.")
    note_unmeasured(train, held, log)
    return (train, held) if classes is None else with_trained_classes(train, held, log, np.unique(train.y))


def note_unmeasured(train: Rows, held: Rows, log: Log) -> None:
    if train.subgroups is not None and held.subgroups is not None:
        unmeasured = set(train.subgroups) - set(held.subgroups)
        if unmeasured:
            log(f"{len(unmeasured):,} subgroups, such as {min(unmeasured)}, have no held-out row and are not measured.")


def useful_features(frame: pl.DataFrame, table: Table, roles: Roles, log: Log) -> list[str]:
    names = roles.features(table)
    features, notes = (
        screen_columns(frame.select(pl.selectors.by_name(names)), keep=table.declared) if names else ([], [])
    )
    for note in notes:
        log(note)
    if not features:
        raise InputError(
            f"{table.name} has no usable column left to predict {roles.target!r} from. Drop fewer, or add some."
        )
    for warning in leak_warnings(frame.select(pl.selectors.by_name(features)), frame[roles.target]):
        log(warning)
    return features


def test_frame(
    source: Any, first: Table, roles: Roles, features: list[str], reading: Reading, classes: list[Any] | None, log: Log
) -> pl.DataFrame:
    columns = roles.needed(features)
    table = read_later_table(source, first, reading, columns=columns, target=roles.target)
    for note in table.notes:
        log(f"{table.name}: {note}")
    frame = usable_rows(table, roles, log).select(pl.selectors.by_name(columns))
    unknown = (
        [] if classes is None else [label for label in frame[roles.target].unique().sort() if label not in classes]
    )
    if unknown:
        raise InputError(
            f"{table.name} has the class {unknown[0]!r}, which {first.name} lacks; its classes are {classes}. "
            "Spell them alike, or remove those rows."
        )
    log(f"Testing on the {len(frame):,} rows of {table.name}. Nothing is fitted or chosen on them.")
    return frame


def with_trained_classes(train: Rows, held: Rows, log: Log, trained: np.ndarray) -> tuple[Rows, Rows]:
    """A split by time or entity can leave a rare class out of training."""
    assert train.classes is not None
    known = np.flatnonzero(np.isin(held.y, trained))
    if not len(known):
        raise InputError("No held-out row has a class that occurs in training. Split another way.")
    if len(known) < len(held):
        log(
            f"Warning: {len(held) - len(known):,} held-out rows have a class that training lacks, "
            "and are left out of the figures."
        )
    classes = [train.classes[code] for code in trained]
    first, second = (
        replace(rows, y=np.searchsorted(trained, rows.y), classes=classes) for rows in (train, held.take(known))
    )
    return first, second
