"""What a model's predictions turn on."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from seawall.evaluation import ENOUGH_ROWS, Outcomes, Sample
from seawall.report import Importance
from seawall.risks import Risk
from seawall.storage import StoredModel
from seawall.subgroups import Attribute, strata_of
from seawall.tabular.rows import Rows

_MOST_ROWS, _MOST_COLUMNS, _MOST_LEVELS = 1500, 25, 5
_MOST_CELLS = 2_000_000


def thinned(rows: Rows, seed: int) -> Rows:
    """A small sample of the rows, weighted to stand for all. Small subgroups keep theirs."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // (rows.features.width * len(rows.classes or [0])), 300))
    strata = strata_of(len(rows), rows.subgroups)
    sizes = np.bincount(strata)[strata]
    rates = np.minimum(most * np.maximum(1 / len(rows), 0.3 / (strata.max() + 1) / sizes), 1.0)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(rows)) < rates)
    return replace(rows, weights=(1.0 if rows.weights is None else rows.weights) / rates).take(kept)


def outcomes_on(model: StoredModel, rows: Rows, features: pl.DataFrame | None = None) -> Outcomes:
    return rows.outcomes(model.outputs(rows.features if features is None else features))


def importances(model: StoredModel, rows: Rows, protected: Risk, *, by_errors: bool, seed: int) -> list[Importance]:
    """How much the mean loss and the protected figure rise when one column is shuffled; the largest first."""
    sample, frame = (
        Sample(np.zeros(len(rows)), rows.weights, rows.subgroups).among_large(ENOUGH_ROWS // 2),
        rows.features,
    )

    def figures(features: pl.DataFrame) -> np.ndarray:
        losses, _, errors, *_ = outcomes_on(model, rows, features)
        judged = sample.with_losses(errors if by_errors and errors is not None else losses)
        return np.array([sample.base @ losses, float(judged.worst_case(protected).value)])

    names = frame.columns
    if len(names) > _MOST_COLUMNS:
        head = frame.head(100)
        sizes = np.abs(model.contributions(head, model.scores(head).argmax(1))).mean(0)
        names = [names[at] for at in np.argsort(-sizes)[:_MOST_COLUMNS].tolist()]
    order, before = np.random.default_rng(seed).permutation(len(rows)), figures(frame)
    found = [Importance(name, *(figures(frame.with_columns(frame[name][order])) - before).tolist()) for name in names]
    return sorted((each for each in found if math.isfinite(each.mean + each.protected)), key=lambda each: -each.mean)


def turning_shares(
    model: StoredModel, rows: Rows, attributes: Mapping[str, Attribute]
) -> dict[str, tuple[float, float]]:
    """Of the ordinary and the model's own decisions, the share that another common level would change by itself."""

    def decisions(frame: pl.DataFrame) -> np.ndarray:
        return np.column_stack([each.argmax(1) for each in reversed(model.both_outputs(frame))])

    shares, before = {}, decisions(rows.features) if attributes else np.empty(0)
    for column in (rows.features[name] for name in attributes if name in rows.features.columns):
        levels, changes = attributes[column.name].levels(column), np.zeros((len(rows), 2), dtype=bool)
        distinct, counts = np.unique(levels, return_counts=True)
        common = distinct[np.argsort(-counts)[:_MOST_LEVELS]]
        which, others = np.nonzero(common[:, None] != levels)
        if len(others):  # in one batch, since each costs its encoding
            parts = (column.filter(levels == level).sort() for level in common)
            typical = pl.concat(values.slice(len(values) // 2, 1) for values in parts)
            swapped = rows.features[others].with_columns(typical.gather(which))
            np.logical_or.at(changes, others, decisions(swapped) != before[others])
        shares[column.name] = tuple(np.average(changes, 0, rows.weights).tolist())
    return shares
