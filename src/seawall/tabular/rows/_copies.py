"""Rows that repeat beyond chance. On both sides of a split they would reward a model for learning by heart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from seawall._core import Notes
from seawall.evaluation import Fold
from seawall.subgroups import numbered
from seawall.tabular.rows._rows import Rows

_IMPROBABLE = 0.05  # the number of equal rows that chance would give to a row
_MOST_COLUMNS = 24  # the most varied ones settle it, and each pair of columns costs a pass
_FEW_LEVELS, _MANY_REPEATS = 12, 10  # a table of few labels whose rows all repeat that often is a table of counts


def with_copies(rows: Rows, time: str | None, *, joins_ids: bool) -> Rows:
    """A copy may have another time or entity. Entities that share one become one, unless few would be left."""
    others = [name for name in rows.features.columns if name != time]
    copies = copy_groups(rows.features.select(pl.selectors.by_name(others))) if others else None
    if copies is None or rows.ids is None or rows.times is not None or not joins_ids:
        return replace(rows, copies=copies)
    entities, count = numbered(rows.ids)[0], len(rows)
    links = scipy.sparse.coo_array((np.ones(count), (entities, count + copies)), (2 * count, 2 * count))
    joined = connected_components(links, directed=False)[1][entities]
    return replace(rows, copies=copies, ids=joined if np.bincount(joined).max() <= count / 10 else rows.ids)


def joint_keys(column_keys: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """One hash for each row, from those of its cells."""
    keys = np.zeros(rows, np.uint64)
    for each in column_keys:
        keys = keys * np.uint64(1_000_003) ^ each
    return keys


def note_copies(copies: np.ndarray | None, split: Fold, notes: Notes, where: str = "") -> None:
    if copies is None:
        return
    repeats = np.isin(copies[split.held], copies[split.train]).sum()
    if repeats:
        notes.warn(
            f"{repeats:,} of the {len(split.held):,} test rows repeat training rows, so the figures may flatter.{where}"
        )
    else:
        notes(
            f"{len(copies) - copies.max() - 1:,} rows repeat earlier ones beyond chance. None was split from its "
            f"copy.{where}"
        )


def copy_groups(features: pl.DataFrame) -> np.ndarray | None:
    """A code for each row that only its copies share. None if chance explains the repeats, as of a few labels."""
    codes, firsts = numbered(features.hash_rows().to_numpy())
    sizes, distinct = np.bincount(codes), features[firsts]
    if sizes.max() == 1:
        return None
    columns = sorted(distinct, key=lambda column: -column.n_unique())[:_MOST_COLUMNS]
    if columns[0].n_unique() <= _FEW_LEVELS and sizes.mean() > _MANY_REPEATS:
        return None
    expected = len(codes) * _chances(columns)
    is_improbable = expected < _IMPROBABLE
    is_copied = is_improbable & (sizes > 1)
    if is_copied.sum() <= 3 * expected[is_improbable].sum() + 2:
        return None
    return numbered(np.where(is_copied[codes], firsts[codes], np.arange(len(codes))))[0]


def _chances(columns: Sequence[pl.Series]) -> np.ndarray:
    """For each distinct row, a generous chance that a fresh row equals it.

    Each cell takes the largest of its own frequency and its frequency given any one earlier cell.
    """
    rows, earlier = len(columns[0]), list[np.ndarray]()
    chances = np.ones(rows)
    for column in columns:
        codes = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        counts = np.bincount(codes)[codes]
        chance = np.where(counts > 1, counts / rows, _chance_of_a_single(column))
        for other in earlier:
            pairs = numbered(other * (codes.max() + 1) + codes)[0]
            chance = np.maximum(chance, (np.bincount(pairs)[pairs] - 1) / np.bincount(other)[other])
        chances *= chance
        earlier.append(codes)
    return chances


def _chance_of_a_single(column: pl.Series) -> float:
    """A number with many digits is far rarer than its one appearance shows."""
    values = column.drop_nulls().unique().sort()
    if not column.dtype.is_float() or len(values) <= _FEW_LEVELS:
        return 1 / len(column)
    gaps = np.diff(values.to_numpy())
    return float(gaps.min() / np.median(gaps) / len(column))
