"""The rows to train on, and those that the figures come from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from seawall._core import InputError
from seawall._core.ranks import ALONE, RowRanks
from seawall.estimators.kinds import ModelKind
from seawall.tables import Encoder, read_table
from seawall.tabular.notes import Log
from seawall.tabular.rows import Roles, Rows
from seawall.tabular.selection._copies import note_copies, with_copies
from seawall.tabular.selection._prepare import Prepared, prepare
from seawall.tabular.selection._search import fitted
from seawall.tabular.selection._spec import FitSpec
from seawall.tabular.selection._split import hold_out, without_leaks


class Training:
    """In memory, ``sample`` is all the training rows. A streamed table has a subclass."""

    ranks: RowRanks = ALONE
    is_streamed = False

    def __init__(self, prepared: Prepared, sample: Rows, held: Rows, log: Log) -> None:
        self.prepared, self.sample, self.held = prepared, sample, held
        self.rows_read, self.rows = prepared.source.frame.height, len(sample)
        if (
            sample.subgroups is not None
            and held.subgroups is not None
            and (unmeasured := sample.subgroups.present - held.subgroups.present)
        ):
            log(f"{len(unmeasured):,} subgroups, such as {min(unmeasured)}, have no held-out row and are not measured.")
        if sample.classes is not None:
            self.sample, self.held = _with_trained_classes(sample, held, log, self._trained_classes())

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.fit(self.sample.features)

    def fit(self, kind: ModelKind, params: dict[str, Any]) -> Any:
        return fitted(kind, params, self.sample, self.encoder)

    @property
    def never_negative(self) -> bool:
        return bool(self.sample.y.min() >= 0)

    @contextmanager
    def on_all_rows(self) -> Iterator["Training"]:
        """With the held-out rows among those to train on."""
        prepared = self.prepared
        rows = prepared.rows(prepared.frame) if prepared.test is None else prepared.with_test()[0]
        rows = with_copies(rows, prepared.roles.time, joins_ids=True)
        yield Training(prepared, rows, rows, lambda _: None)

    def _trained_classes(self) -> np.ndarray:
        return np.unique(self.sample.y)


def in_memory_training(spec: FitSpec) -> Training:
    table = read_table(spec.table, spec.reading, target=spec.roles.target, drop=spec.roles.drop)
    prepared, log = prepare(spec.notes.read(table), spec), spec.notes
    rows, sides = (prepared.rows(prepared.frame), None) if prepared.test is None else prepared.with_test()
    rows = with_copies(rows, prepared.roles.time, joins_ids=sides is None)
    split = hold_out(rows, spec.seed, log) if sides is None else without_leaks(rows, sides, log)
    note_copies(rows.copies, split, log)
    return Training(prepared, varied(rows.take(split[0]), prepared.roles), rows.take(split[1]), log)


def varied(train: Rows, roles: Roles) -> Rows:
    if len(np.unique(train.y)) < 2:
        raise InputError(f"{roles.target!r} is the same in all training rows. Give more rows, or split another way.")
    return train


def _with_trained_classes(train: Rows, held: Rows, log: Log, trained: np.ndarray) -> tuple[Rows, Rows]:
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
