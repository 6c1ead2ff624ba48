"""The rows to train on, and those that the figures come from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from seawall._core import InputError, Notes
from seawall._core.ranks import ALONE, RowRanks
from seawall.estimators.selection import Data, Learner, Settings, learner_for
from seawall.subgroups import strata_of
from seawall.tables import Encoder
from seawall.tabular.fit._read import TrainingTable
from seawall.tabular.rows import Roles, Rows, with_copies
from seawall.tabular.stages import Features, Predictor

Bounds = dict[str, tuple[float, float]]  # by column


class TrainingRows:
    """In memory, ``sample`` is all the training rows. A streamed table has a subclass."""

    ranks: RowRanks = ALONE
    is_streamed = False

    def __init__(self, table: TrainingTable, sample: Rows, held: Rows, notes: Notes) -> None:
        check_target_varies(sample, table.roles)
        self.table, self.sample, self.held = table, sample, held
        self.rows_read, self.count = table.source.frame.height, len(sample)
        if sample.subgroups is not None and held.subgroups is not None:
            unmeasured = sample.subgroups.present - held.subgroups.present
            if unmeasured:
                notes(
                    f"{len(unmeasured):,} subgroups, such as {min(unmeasured)}, have no held-out row and are not "
                    "measured."
                )
        if sample.classes is not None:
            self.sample, self.held = _with_trained_classes(sample, held, notes, self._trained_classes())

    @cached_property
    def encoder(self) -> Encoder:
        return self.table.fit_encoder(self.sample.features, self.sample.weights)

    def learner(self, kind: type[Predictor]) -> Learner:
        return learner_for(kind.estimator(self.sample.objective, self.encoder), self.sample.objective)

    def fit(self, kind: type[Predictor], params: Settings, bounds: Bounds) -> Any:
        """An estimator that has seen all the training rows, with some columns cut to ``bounds``."""
        return self.fit_to(self.sample, kind, params, bounds)

    def fit_to(self, rows: Rows, kind: type[Predictor], params: Settings, bounds: Bounds) -> Any:
        learner, X = self.learner(kind), kind.encode(Features(rows.features, self.encoder).clipped_to(bounds))
        return learner.fit(learner.estimator, params, as_data(rows)._replace(X=X))

    @property
    def never_negative(self) -> bool:
        return bool(self.sample.y.min() >= 0)

    @contextmanager
    def with_held_out(self) -> Iterator["TrainingRows"]:
        """With the held-out rows among those to train on."""
        table = self.table
        rows = table.rows(table.frame) if table.test is None else table.with_test()[0]
        rows = with_copies(rows, table.roles.time, joins_ids=True)
        yield TrainingRows(table, rows, rows, Notes.silent())

    def _trained_classes(self) -> np.ndarray:
        return np.unique(self.sample.y)


def as_data(rows: Rows) -> Data:
    entities = None if rows.entities is None else strata_of(len(rows), rows.entities)
    return Data(rows.features, rows.y, rows.weights, rows.subgroups, entities, rows.times)


def check_target_varies(train: Rows, roles: Roles) -> None:
    if len(np.unique(train.y)) < 2:
        raise InputError(f"{roles.target!r} is the same in all training rows. Give more rows, or split another way.")


def _with_trained_classes(train: Rows, held: Rows, notes: Notes, trained: np.ndarray) -> tuple[Rows, Rows]:
    """A split by time or entity can leave a rare class out of training."""
    assert train.classes is not None
    known = np.flatnonzero(np.isin(held.y, trained))
    if not len(known):
        raise InputError("No held-out row has a class that occurs in training. Split another way.")
    if len(known) < len(held):
        notes.warn(
            f"{len(held) - len(known):,} held-out rows have a class that training lacks, and are left out of the "
            "figures."
        )
    classes = [train.classes[code] for code in trained]
    first, second = (
        replace(rows, y=np.searchsorted(trained, rows.y), classes=classes) for rows in (train, held.take(known))
    )
    return first, second
