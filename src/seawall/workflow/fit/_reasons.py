"""What a model's predictions turn on."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from seawall.evaluation import Outcomes, Sample
from seawall.report import Importance
from seawall.risks import Risk
from seawall.storage import StoredModel
from seawall.subgroups import Attribute, strata_of
from seawall.workflow.rows import Rows

_MOST_ROWS, _MOST_COLUMNS, _MOST_LEVELS = 3000, 25, 5
_MOST_CELLS = 2_000_000


def thinned(rows: Rows, seed: int) -> Rows:
    """At most a few thousand rows, weighted to stand for all. Small subgroups keep theirs."""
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
    sample, frame = Sample(np.zeros(len(rows)), rows.weights, rows.subgroups), rows.features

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


def turning_share(model: StoredModel, rows: Rows, attribute: Attribute) -> float:
    """The share of the decisions that another of the attribute's commonest levels would change by itself."""
    frame, column = rows.features, rows.features[attribute.name]
    levels, decisions = attribute.levels(column), model.outputs(frame).argmax(1)
    distinct, counts = np.unique(levels, return_counts=True)
    changes = np.zeros(len(rows), dtype=bool)
    for level in distinct[np.argsort(-counts)[:_MOST_LEVELS]]:
        values = column.filter(levels == level).sort()
        swapped = frame.with_columns(values.new_from_index(len(values) // 2, len(rows)))
        changes |= (model.outputs(swapped).argmax(1) != decisions) & (levels != level)
    return float(np.average(changes, weights=rows.weights))
