"""From one or two tables to training and test rows."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.tables import Reading, Table, leak_warnings, read_later_table, screen_columns
from seawall.workflow.rows import Log, Roles, Rows, find_classes, rows_of, usable_rows
from seawall.workflow.selection._spec import FitSpec
from seawall.workflow.selection._split import Split


class Prepared(NamedTuple):
    """What is decided once, from a whole table or from the sample of a streamed one."""

    source: Table
    roles: Roles
    frame: pl.DataFrame  # the usable rows
    classes: list[Any] | None
    features: list[str]
    test: pl.DataFrame | None

    def rows(self, frame: pl.DataFrame) -> Rows:
        return rows_of(frame, self.roles, self.features, self.classes)

    def with_test(self) -> tuple[Rows, Split]:
        """The usable rows followed by the test table's, and the positions of each."""
        assert self.test is not None
        both = pl.concat([self.frame.select(self.test.columns), self.test], how="vertical_relaxed")
        return self.rows(both), (np.arange(len(self.frame)), np.arange(len(self.frame), len(both)))


def prepare(source: Table, spec: FitSpec, *, is_sample: bool = False) -> Prepared:
    roles, log = spec.roles.found_in(source), spec.notes
    frame = usable_rows(source, roles, (lambda _: None) if is_sample else log)  # a sample's counts would mislead
    classes = find_classes(frame[roles.target], spec.task, log)
    features = useful_features(frame, source, roles, log)
    test = None if spec.test is None else test_frame(spec.test, source, roles, features, spec.reading, classes, log)
    return Prepared(source, roles, frame, classes, features, test)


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
