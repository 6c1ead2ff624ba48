"""Who is in the tail: conditions that are found on one half of the rows and measured on the other."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seawall.evaluation import ENOUGH_ROWS, Estimate, Sample, estimate, standard_error
from seawall.evaluation.audit._conditions import Binned, Condition
from seawall.risks import CVaR, Mean

# As much as a reader takes in at a glance.
_MOST_SEGMENTS = 3
_MOST_CONDITIONS = 3
_MOST_ROWS_TO_SEARCH = 50_000  # more would find the same conditions
# A further condition must earn its place in the sentence.
_WORTHWHILE = 1.08
# In standard errors: up to three segments are tested, and a false one would mislead.
_CONFIRMED = 3.0


@dataclass(frozen=True)
class Segment:
    """Rows that are in the tail more often than the rest. The figures come from rows not used to find it.

    Attributes:
        conditions: What its rows all meet.
        share: Its share of all rows.
        tail_share: Its share of the tail.
        loss: Its mean loss.
    """

    conditions: tuple[str, ...]
    share: float
    tail_share: float
    loss: Estimate


def describe_tail(sample: Sample, features: pl.DataFrame, protect: float, seed: int) -> list[Segment]:
    """The segments that held up on the second half, the clearest first."""
    in_tail = sample.worst_case(CVaR(tail=protect)).probabilities.numpy() * protect / sample.base
    rng = np.random.default_rng(seed)
    units = np.arange(len(in_tail)) if sample.clusters is None else sample.clusters
    first_half = (rng.random(int(units.max()) + 1) < 0.5)[units]
    search, measure = rng.permutation(np.flatnonzero(first_half))[:_MOST_ROWS_TO_SEARCH], np.flatnonzero(~first_half)
    if min(len(search), len(measure)) < 2 * ENOUGH_ROWS:
        return []
    held, held_features, segments = sample.take(measure), features[measure], []
    columns = [Binned.of(column[search], column) for column in features]
    for conditions in _find(columns, in_tail[search], sample.base[search]):
        meets = np.logical_and.reduce([condition.holds(held_features) for condition in conditions])
        if meets.sum() >= ENOUGH_ROWS and _confirmed(held, meets, in_tail[measure]):
            tail = held.base * in_tail[measure]
            loss = estimate(held.take(meets), Mean(), binary=sample.is_binary)
            shares = float(held.base[meets].sum()), float(tail[meets].sum() / tail.sum())
            segments.append(Segment(tuple(map(str, conditions)), *shares, loss))
    return segments


def _find(columns: list[Binned], in_tail: np.ndarray, base: np.ndarray) -> list[list[Condition]]:
    """Greedy covering: each segment is sought among the rows that the earlier ones left."""
    left = np.arange(len(in_tail))
    found: list[list[Condition]] = []
    while len(found) < _MOST_SEGMENTS and len(left) >= 2 * ENOUGH_ROWS:
        excess = base * (in_tail - np.average(in_tail[left], weights=base[left]))
        conditions, rows = _grow(columns, left, excess, base)
        if not conditions:
            break
        found.append(conditions)
        left = np.setdiff1d(left, rows)
    return found


def _grow(
    columns: list[Binned], rows: np.ndarray, excess: np.ndarray, base: np.ndarray
) -> tuple[list[Condition], np.ndarray]:
    """Add the condition that most raises the segment's excess of tail rows, in standard errors."""
    conditions: list[Condition] = []
    reached = 1e-9
    for _ in range(_MOST_CONDITIONS):
        best, choice = reached * _WORTHWHILE, None
        for column in columns:
            counts, variances = column.totals(rows, np.ones(len(rows))), column.totals(rows, base[rows] ** 2)
            large = counts >= 1.5 * ENOUGH_ROWS
            scores = column.totals(rows, excess[rows]) / np.sqrt(np.where(large, variances, np.inf))
            if scores.max() > best:
                best, choice = float(scores.max()), (column, int(scores.argmax()))
        if choice is None:
            break
        column, index = choice
        added = column.conditions[index]
        superseded = ("<=", ">") if added.operator in ("<=", ">") else ()
        conditions = [c for c in conditions if not (c[:2] == added[:2] and c.operator in superseded)] + [added]
        rows, reached = rows[column.bins[index, column.codes[rows]] > 0], best
    return conditions, rows


def _confirmed(held: Sample, meets: np.ndarray, in_tail: np.ndarray) -> bool:
    """Whether meeting the conditions and being in the tail go together by more than chance."""
    products = (meets - np.sum(held.base * meets)) * (in_tail - np.sum(held.base * in_tail))
    covariance = float(np.sum(held.base * products))
    return covariance > max(_CONFIRMED * standard_error(held.by_cluster(held.base * (products - covariance))), 1e-12)
