"""Read: from one or two tables to usable rows, features, classes and subgroups."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core import InputError, Message, Notes, Option, Private, listed
from seawall._core.scores import Objective
from seawall.evaluation import Fold
from seawall.subgroups import MIN_ROWS, Grouping
from seawall.tables import Encoder, Table, leak_warnings, read_table, read_test_table, screen_columns, wild_values
from seawall.tabular.fit._spec import FitSpec
from seawall.tabular.rows import Roles, Rows, find_classes, grouping_of, note_reading, rows_of, usable_rows
from seawall.tabular.stages import numbers_of


class TrainingTable(NamedTuple):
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

    def fit_encoder(self, features: pl.DataFrame, weights: np.ndarray | None) -> Encoder:
        return Encoder.fit(features, weights, verbatim=self.source.read_options.verbatim, time=self.roles.time)

    def with_test(self) -> tuple[Rows, Fold]:
        """The usable rows followed by the test table's, and the positions of each."""
        assert self.test is not None
        both = _joined(self.frame, self.test)
        return self.rows(both), Fold(np.arange(len(self.frame)), np.arange(len(self.frame), len(both)))


def read_whole_table(spec: FitSpec) -> TrainingTable:
    table = read_table(
        spec.table,
        spec.reading,
        target=spec.roles.target,
        drop=spec.roles.drop,
        has_classes=spec.task == "classification",
    )
    note_reading(table, spec.notes)
    return prepare(table, spec)


def prepare(source: Table, spec: FitSpec, share: float | None = None) -> TrainingTable:
    """``share`` is given for a sample: how much of the table it is."""
    roles, notes = spec.roles.found_in(source), spec.notes
    notes.forget_columns(roles.hidden)
    frame = usable_rows(source, roles, notes if share is None else Notes.silent())  # a sample's counts would mislead
    classes = find_classes(frame[roles.target], spec.task if spec.objective is None else "regression", notes)
    features = _useful_features(frame, source, roles, notes)
    _warn_of_wild_cells(frame, features if classes else [*features, roles.target], notes)
    test = None if spec.test is None else _test_frame(spec, source, roles, features, classes)
    min_rows = math.ceil(MIN_ROWS * (share or 1))
    grouping = grouping_of(
        _joined(frame, test), roles, notes, min_rows=min_rows, has_classes=classes is not None, privacy="values"
    )
    for family in roles.families:
        unbanded = [name for name in family if grouping is not None and not grouping.by_name[name].cuts]
        if unbanded and frame.select(pl.selectors.by_name(unbanded)).n_unique() > max(len(frame) / 2, MIN_ROWS):
            raise InputError(
                Message(
                    Option("subgroups"),
                    f" names {listed(family)}, which gives most rows a subgroup of their own. Merge rare labels.",
                )
            )
    objective = None if classes else spec.objective or Objective()
    return TrainingTable(source, roles, frame, classes, features, test, grouping, objective)


def _joined(frame: pl.DataFrame, test: pl.DataFrame | None) -> pl.DataFrame:
    """The test rows need not have the columns that no model reads."""
    return frame if test is None else pl.concat([frame, test], how="diagonal_relaxed")


def _useful_features(frame: pl.DataFrame, table: Table, roles: Roles, notes: Notes) -> list[str]:
    features, lines = screen_columns(frame.select(pl.selectors.by_name(roles.features(table))), keep=table.declared)
    notes.extend(lines)
    if not features:
        raise InputError(
            f"{table.name} has no usable column left to predict {roles.target!r} from. Drop fewer, or add some."
        )
    notes.extend(leak_warnings(frame.select(pl.selectors.by_name(features)), frame[roles.target]))
    return features


def _warn_of_wild_cells(frame: pl.DataFrame, names: list[str], notes: Notes) -> None:
    wild = {name: wild_values(numbers_of(frame[name])) for name in names}
    found = [name for name in names if len(wild[name])]
    if found:
        notes.warn(
            f"A few cells of {listed(found, 10)} lie very far from all the others",
            Private(f", as {wild[found[0]][0]:g} does"),
            ". If they are errors or codes for a missing value, correct them or name them in ",
            Option("missing"),
            ".",
        )


def _test_frame(
    spec: FitSpec, first: Table, roles: Roles, features: list[str], classes: list[Any] | None
) -> pl.DataFrame:
    columns = roles.needed(features)
    table = read_test_table(spec.test, first, spec.reading, columns=columns, target=roles.target)
    spec.notes.extend(table.notes, f"{table.name}: ")
    spec.notes.forget_columns(roles.hidden)
    frame = usable_rows(table, roles, spec.notes).select(pl.selectors.by_name(columns))
    if classes is not None:
        unknown = [label for label in frame[roles.target].unique().sort() if label not in classes]
        if unknown:
            raise InputError(
                f"{table.name} has the class {unknown[0]!r}, which the training table lacks; its classes are "
                f"{classes}. Spell them alike, or remove those rows."
            )
    spec.notes(f"Testing on the {len(frame):,} rows of {table.name.replace('The table', 'the test table')}.")
    return frame
