"""Which rows are held out, so that neither the future nor a repeated entity leaks into a figure."""

import numpy as np

from seawall._core import InputError
from seawall.estimators.base import stratified_sample
from seawall.subgroups import numbered, strata_of
from seawall.tabular.notes import Log
from seawall.tabular.rows import Rows

Split = tuple[np.ndarray, np.ndarray]

HELD_OUT = 0.25
FOLDS = 3
_FEWEST_ROWS = 8
TOO_MANY_SINGLES = "Most classes or subgroups have a single row, so too few can be held out. Merge rare ones."


def hold_out(rows: Rows, seed: int, log: Log) -> Split:
    """The positions to train on, and those to test on."""
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"There are only {len(rows)} usable rows. At least {_FEWEST_ROWS} are needed to hold some out."
        )
    rng = np.random.default_rng(seed)
    if rows.times is not None:
        held, how = rows.times >= cut_of(rows.times, 1 - HELD_OUT), "the latest"
    elif rows.ids is not None:
        entities = np.unique(rows.ids)
        held, how = (
            np.isin(rows.ids, rng.permutation(entities)[: max(round(HELD_OUT * len(entities)), 1)]),
            "whole entities",
        )
        if len(entities) <= FOLDS:
            raise InputError(f"--id has only {len(entities)} values, too few to split by. Choose a finer column.")
    else:
        strata = strata_of(len(rows), None if rows.classes is None else rows.y, rows.subgroups)
        groups, firsts = numbered(np.arange(len(rows)) if rows.copies is None else rows.copies)
        drawn = stratified_sample(strata_of(len(firsts), strata[firsts]), HELD_OUT, rng)
        held, how = drawn[groups], "at random"
        if drawn.sum() < max(HELD_OUT * len(drawn) / 2, 1):
            raise InputError(TOO_MANY_SINGLES)
    log(f"Held out {held.sum():,} of {len(rows):,} rows ({how}). Nothing is fitted or chosen on them.")
    return without_leaks(rows, (np.flatnonzero(~held), np.flatnonzero(held)), log)


def without_leaks(rows: Rows, split: Split, log: Log) -> Split:
    """Drop the test rows whose entity is also trained on."""
    split = split[0], fresh_rows(_unseen(rows, split), len(split[1]), log)
    warn_of_early_test(rows.times, split, log)
    return split


def fresh_rows(fresh: np.ndarray, tested: int, log: Log) -> np.ndarray:
    """Say how few of the test rows are left, and return those."""
    if not len(fresh):
        raise InputError("Every test row has an --id that is also trained on. Leave out --id, or --time or --test.")
    if len(fresh) < tested:
        log(f"Left out {tested - len(fresh):,} test rows whose --id is also trained on.")
    return fresh


def warn_of_early_test(times: np.ndarray | None, split: Split, log: Log) -> None:
    if times is not None and times[split[1]].min() <= times[split[0]].max():
        log("Warning: some test rows are no later than the training rows, so the figures may flatter the model.")


def inner_folds(rows: Rows) -> int | list[Split]:
    """With times, each fold trains on the past and scores the period after it. Otherwise the search splits."""
    if rows.times is None:
        return FOLDS
    cuts = sorted({cut_of(rows.times, share) for share in np.linspace(0.5, 1, FOLDS + 1)[:-1]})
    folds = []
    for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
        split = np.flatnonzero(rows.times < start), np.flatnonzero((rows.times >= start) & (rows.times < end))
        folds.append((split[0], _unseen(rows, split)))
    return folds


def _unseen(rows: Rows, split: Split) -> np.ndarray:
    train, test = split
    return test if rows.ids is None else test[~np.isin(rows.ids[test], rows.ids[train])]


def cut_of(times: np.ndarray, share: float) -> int:
    """The first time after about ``share`` of the rows. Rows of one time stay together."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise InputError("--time has too few distinct values: training, choosing and testing need three periods.")
    return int(distinct[1 + np.abs(np.cumsum(counts)[:-1] - share * len(times)).argmin()])
