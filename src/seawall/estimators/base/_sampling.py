"""Random parts of the rows that keep classes and subgroups in proportion."""

from typing import Any

import numpy as np

from seawall.subgroups import numbered


def stratified_order(strata: np.ndarray, rng: Any) -> np.ndarray:
    """The rows stratum by stratum, shuffled within each."""
    return np.lexsort((rng.random(len(strata)), strata))


def stratified_sample(strata: np.ndarray, share: float, rng: Any) -> np.ndarray:
    """A mask of about ``share`` of each stratum, which never takes a stratum's last row."""
    order = stratified_order(strata, rng)
    taken = np.diff(np.floor(share * np.arange(len(order) + 1) + 0.5)) > 0
    mask = np.zeros(len(order), dtype=bool)
    mask[order[taken]] = True
    last_rows = order[np.diff(strata[order], append=-1) != 0]
    mask[last_rows[np.bincount(strata[~mask], minlength=len(last_rows)) == 0]] = False
    return mask


def stratified_folds(
    strata: np.ndarray, count: int, rng: Any, groups: np.ndarray | None = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and held-out positions. Unlike scikit-learn's, these folds take strata of any size.

    A group goes where its first row does.
    """
    codes, firsts = numbered(np.arange(len(strata)) if groups is None else groups)
    fold = np.empty(len(firsts), dtype=int)
    fold[stratified_order(strata[firsts], rng)] = np.arange(len(firsts)) % count
    return [(np.flatnonzero(fold[codes] != each), np.flatnonzero(fold[codes] == each)) for each in range(count)]
