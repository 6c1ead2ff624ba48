"""Each fitter looks at the rows once, and then fits its layer under any weights, so that folds cost little."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning

from seawall._core import CollapseWarning, InputError
from seawall.estimators.layers import (
    BlindThresholds,
    Inputs,
    Layer,
    LossLayer,
    Thresholds,
    beside,
    floored_log_probabilities,
    indicators,
    layer_terms,
    part_chances,
    subgroups_by_class,
)
from seawall.estimators.layers.fitting._minimax import minimax_costs
from seawall.estimators.linear import DROLinearClassifier, DROLinearRegressor
from seawall.risks import Mean, Risk
from seawall.subgroups import Grouping, Membership

Fitter = Callable[[np.ndarray], Layer]  # from the rows' weights, of which some may be 0

MAX_BLIND_PARTS = 500
_ROWS_FOR_A_PART = 8000
_CERTAIN = 30.0  # a logit


class Scored(NamedTuple):
    """Rows that a model has scored without being trained on them."""

    scores: np.ndarray  # raw
    y: np.ndarray  # numbers, or codes of classes
    weights: np.ndarray
    members: Membership
    inputs: Inputs


def aware_thresholds(rows: Scored, grouping: Grouping, target: str, classes: Sequence[Any]) -> Fitter:
    """``rows.members`` must be those of ``grouping``, in which ``target`` holds the ``classes``."""
    attribute, log_p = grouping.attributes.get(target), floored_log_probabilities(rows.scores)
    levels = [0] * len(classes) if attribute is None else attribute.levels(classes).tolist()
    subgroups = subgroups_by_class(grouping, target, levels, rows.inputs, len(log_p))
    exposures = indicators(subgroups.reshape(log_p.size, -1), len(grouping.names))

    def fit(weights: np.ndarray) -> Layer:
        costs = np.nan_to_num(minimax_costs(log_p, rows.y, weights, rows.members, exposures))
        own = np.append(costs, 0.0)[subgroups[np.arange(len(log_p)), rows.y]] * weights[:, None]
        sums = np.column_stack([np.bincount(rows.y, family, len(classes)) for family in own.T])
        usual = sums / np.maximum(np.bincount(rows.y, weights, len(classes)), 1e-300)[:, None]
        return Thresholds(grouping, target, levels, costs, np.maximum(usual, 1e-200))

    return fit


def blind_parts(members: Membership, y: np.ndarray) -> list[tuple[int, int, np.ndarray]]:
    """Each subgroup's rows of each class."""
    return [
        (subgroup, k, rows[y[rows] == k]) for subgroup, rows in members.members().items() for k in np.unique(y[rows])
    ]


def blind_thresholds(rows: Scored) -> Fitter:
    log_p, parts = floored_log_probabilities(rows.scores), blind_parts(rows.members, rows.y)
    if len(parts) > MAX_BLIND_PARTS:
        raise InputError(
            f"Deciding blind takes a model for each subgroup and class. There are {len(parts):,}, and the limit is "
            f"{MAX_BLIND_PARTS}. Merge some subgroups."
        )
    design, (count, classes) = beside(log_p, rows.inputs.features()), log_p.shape
    coef = np.array([_chance_model(design, rows, k, inside) for _, k, inside in parts])
    subgroups, sides = np.array([part[:2] for part in parts]).T
    places = (np.arange(count)[:, None] * classes + sides).ravel(), np.tile(subgroups, count)
    exposures = scipy.sparse.csr_array(
        (part_chances(coef, design).ravel(), places), (log_p.size, len(rows.members.names))
    )

    def fit(weights: np.ndarray) -> Layer:
        costs = np.nan_to_num(minimax_costs(log_p, rows.y, weights, rows.members, exposures))
        return BlindThresholds(coef, costs[subgroups, None] * np.eye(classes)[sides])

    return fit


def _chance_model(design: Any, rows: Scored, k: int, inside: np.ndarray) -> np.ndarray:
    """Among the rows of class k, which are inside. A rare part's rows are all kept, and many others are thinned."""
    among = np.flatnonzero((rows.y == k) & (rows.weights > 0))
    is_inside = np.isin(among, inside)
    if is_inside.all() or not is_inside.any():
        return np.append(np.zeros(design.shape[1]), _CERTAIN if is_inside.any() else -_CERTAIN)
    rates = np.minimum(_ROWS_FOR_A_PART / 2 / np.bincount(is_inside), 1.0)[1 * is_inside]
    kept = np.random.default_rng(0).random(len(among)) < rates
    model = DROLinearClassifier(Mean(), l2=1 / len(among), tol=1e-4)
    return _coefficients(model, design[among[kept]], is_inside[kept], (rows.weights[among] / rates)[kept], None).ravel()


def loss_layer(rows: Scored, grouping: Grouping | None, risk: Risk, *, has_classes: bool, scale: float) -> Fitter:
    """``grouping`` is of the attributes alone. ``risk`` is for losses in units of ``scale`` squared."""
    units = np.array([0.0 if has_classes else float(rows.scores.mean()), scale])
    terms = layer_terms(grouping, (rows.scores - units[0]) / scale, rows.inputs)
    y = rows.y if has_classes else (rows.y - units[0]) / scale

    def fit(weights: np.ndarray) -> Layer:
        model = (DROLinearClassifier if has_classes else DROLinearRegressor)(risk, l2=1e-3)
        # Every class keeps a trace of weight, so that a fold has all the outputs.
        firsts = np.isin(np.arange(len(y)), np.unique(y, return_index=True)[1]) if has_classes else False
        coef = _coefficients(model, terms, y, np.maximum(weights, 1e-6 * firsts), rows.members)
        return LossLayer(grouping, units, coef, model.gap_ * scale**2)

    return fit


def _coefficients(model: Any, X: Any, y: np.ndarray, weights: np.ndarray, members: Membership | None) -> np.ndarray:
    with warnings.catch_warnings():  # a poor layer loses on its figures
        warnings.simplefilter("ignore", CollapseWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(X, y, weights, members)
    return np.column_stack([np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)])
