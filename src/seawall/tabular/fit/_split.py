"""Split: which rows are held out, so that neither the future nor a repeated entity leaks into a figure."""

import numpy as np

from seawall._core import InputError, Message, Notes, Option
from seawall.evaluation import FOLDS, Fold, stratified_sample, time_cut, without_known_entities
from seawall.subgroups import numbered, strata_of
from seawall.tabular.fit._read import TrainingTable
from seawall.tabular.fit._spec import FitSpec
from seawall.tabular.fit._training_rows import TrainingRows
from seawall.tabular.rows import Rows, note_copies, with_copies

HELD_OUT = 0.25  # enough for a subgroup's figures, and the saved model is trained on them too
_FEWEST_ROWS = 8  # two to hold out, and two for each fold


def split_in_memory(table: TrainingTable, spec: FitSpec) -> TrainingRows:
    if table.test is None:
        rows = with_copies(table.rows(table.frame), table.roles.time, joins_ids=True)
        split = _hold_out(rows, spec.seed, spec.notes)
    else:
        rows, split = table.with_test()
        rows = with_copies(rows, table.roles.time, joins_ids=False)
    unseen = without_known_entities(split, rows.ids)
    check_unseen_rows(len(unseen.held), len(split.held), spec.notes)
    warn_of_early_test(rows.times, unseen, spec.notes)
    note_copies(rows.copies, unseen, spec.notes)
    return TrainingRows(table, rows.take(unseen.train), rows.take(unseen.held), spec.notes)


def _hold_out(rows: Rows, seed: int, notes: Notes) -> Fold:
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"There are only {len(rows)} usable rows. At least {_FEWEST_ROWS} are needed to hold some out."
        )
    rng = np.random.default_rng(seed)
    if rows.times is not None:
        is_held, how = rows.times >= first_held_time(rows.times), "the latest"
    elif rows.ids is not None:
        is_held, how = _some_entities(rows.ids, rng), "whole entities"
    else:
        is_held, how = _some_rows(rows, rng), "at random"
    note_held_out(int(is_held.sum()), len(rows), how, notes)
    return Fold(np.flatnonzero(~is_held), np.flatnonzero(is_held))


def _some_entities(ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    entities = np.unique(ids)
    if len(entities) <= FOLDS:
        raise InputError(
            Message(Option("id"), f" has only {len(entities)} values, too few to split by. Choose a finer column.")
        )
    return np.isin(ids, rng.permutation(entities)[: max(round(HELD_OUT * len(entities)), 1)])


def _some_rows(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Classes and subgroups stay in proportion, and copies together."""
    strata = strata_of(len(rows), None if rows.classes is None else rows.y, rows.subgroups)
    groups, firsts = numbered(np.arange(len(rows)) if rows.copies is None else rows.copies)
    drawn = stratified_sample(strata_of(len(firsts), strata[firsts]), HELD_OUT, rng)
    if drawn.sum() < max(HELD_OUT * len(drawn) / 2, 1):
        raise InputError("Most classes or subgroups have a single row, so too few can be held out. Merge rare ones.")
    return np.asarray(drawn[groups])


def check_periods(times: np.ndarray | None) -> None:
    if times is not None and not np.ptp(times):
        raise InputError(
            Message(Option("time"), " has too few distinct values: training, choosing and testing need three periods.")
        )


def first_held_time(times: np.ndarray) -> int:
    check_periods(times)
    return time_cut(times, 1 - HELD_OUT)


def note_held_out(held: int, rows: int, how: str, notes: Notes) -> None:
    notes(f"Held out {held:,} of {rows:,} rows ({how}), to measure the model on.")


def check_unseen_rows(unseen: int, tested: int, notes: Notes) -> None:
    """Test rows whose entity is also trained on are left out."""
    if not unseen:
        raise InputError(
            Message(
                "Every test row has an entity that is also trained on. Leave out ",
                Option("id"),
                ", or ",
                Option("time"),
                " or ",
                Option("test"),
                ".",
            )
        )
    if unseen < tested:
        notes(f"Left out {tested - unseen:,} test rows whose entity is also trained on.")


def warn_of_early_test(times: np.ndarray | None, split: Fold, notes: Notes) -> None:
    if times is not None and times[split.held].min() <= times[split.train].max():
        notes.warn("Some test rows are no later than the training rows, so the figures may flatter the model.")
