"""From one or two tables to training and test rows."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core import InputError, listed
from seawall._core.scores import Objective
from seawall.subgroups import MIN_ROWS, Grouping
from seawall.tables import ReadOptions, Table, leak_warnings, read_test_table, screen_columns
from seawall.tabular.notes import Log
from seawall.tabular.rows import Roles, Rows, find_classes, grouping_of, rows_of, usable_rows
from seawall.tabular.selection._spec import FitSpec
from seawall.tabular.selection._split import Split


class Prepared(NamedTuple):
    """What is decided once, from a whole table or from the sample of a streamed one."""

    source: Table
    roles: Roles
    frame: pl.DataFrame  # the usable rows
    classes: list[Any] | None
    features: list[str]
    test: pl.DataFrame | None
    grouping: Grouping | None
    objective: Objective | None

    def rows(self, frame: pl.DataFrame) -> Rows:
        rows = rows_of(frame, self.roles, self.features, self.classes, self.grouping)
        if self.objective is not None and len(rows):
            self.objective.check_targets(rows.y)
        return replace(rows, objective=self.objective)

    def with_test(self) -> tuple[Rows, Split]:
        """The usable rows followed by the test table's, and the positions of each."""
        assert self.test is not None
        both = _joined(self.frame, self.test)
        return self.rows(both), (np.arange(len(self.frame)), np.arange(len(self.frame), len(both)))


def prepare(source: Table, spec: FitSpec, share: float | None = None) -> Prepared:
    """``share`` is given for a sample: how much of the table it is."""
    roles, log = spec.roles.found_in(source), spec.notes
    frame = usable_rows(source, roles, log if share is None else lambda _: None)  # a sample's counts would mislead
    classes = find_classes(frame[roles.target], spec.task if spec.objective is None else "regression", log)
    features = useful_features(frame, source, roles, log)
    test = None if spec.test is None else test_frame(spec.test, source, roles, features, spec.reading, classes, log)
    min_rows = math.ceil(MIN_ROWS * (share or 1))
    grouping = grouping_of(_joined(frame, test), roles, log, min_rows=min_rows, has_classes=classes is not None)
    for family in grouping.families if grouping else ():
        if len(family.subgroups) > max(len(frame) / 2, MIN_ROWS):
            raise InputError(
                f"--subgroups {listed(family.columns)} gives most rows a subgroup of their own. Merge rare labels."
            )
    return Prepared(
        source, roles, frame, classes, features, test, grouping, None if classes else spec.objective or Objective()
    )


def _joined(frame: pl.DataFrame, test: pl.DataFrame | None) -> pl.DataFrame:
    """The test rows need not have the columns that no model reads."""
    return frame if test is None else pl.concat([frame, test], how="diagonal_relaxed")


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
    source: Any,
    first: Table,
    roles: Roles,
    features: list[str],
    reading: ReadOptions,
    classes: list[Any] | None,
    log: Log,
) -> pl.DataFrame:
    columns = roles.needed(features)
    table = read_test_table(source, first, reading, columns=columns, target=roles.target)
    for note in table.notes:
        log(note.after(f"{table.name}: "))
    frame = usable_rows(table, roles, log).select(pl.selectors.by_name(columns))
    unknown = (
        [] if classes is None else [label for label in frame[roles.target].unique().sort() if label not in classes]
    )
    if unknown:
        raise InputError(
            f"{table.name} has the class {unknown[0]!r}, which the training table lacks; its classes are {classes}. "
            "Spell them alike, or remove those rows."
        )
    log(
        f"Testing on the {len(frame):,} rows of {table.name.replace('The table', 'the test table')}. "
        "Nothing is fitted or chosen on them."
    )
    return frame
