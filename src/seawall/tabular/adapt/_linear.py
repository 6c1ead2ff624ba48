"""A shrunk linear change to the scores, with its approximate leave-one-out values (Rad and Maleki, 2020)."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from seawall.tabular.adapt._residuals import Residuals

_MOST_TERMS = 300
_STEPS = 12
# Ridges on the summed loss: for the offset and the score's slope, and for the features. Infinity leaves a term out.
_RIDGES = [(np.inf, np.inf, np.inf), (30, 60, np.inf), *((2, 6, each) for each in (np.inf, 1000, 300, 100, 30, 10, 3))]


class LinearChange(NamedTuple):
    coef: np.ndarray  # for each output: on the terms, and on 1
    left_out: np.ndarray  # each row's change, had it not been among the labels


def linear_change(residuals: Residuals, terms: np.ndarray) -> LinearChange:
    """``terms`` are the scores and then the features. The ridges are averaged, each by how well it predicts."""
    outputs, centre, spread = residuals.scores.shape[1], terms.mean(0), terms.std(0)
    is_score, is_flag = np.arange(terms.shape[1]) < outputs, np.isin(terms, (0, 1)).all(0)
    used = np.flatnonzero(spread > 1e-9 * np.abs(centre))
    used = np.sort(used[np.argsort(-np.where(is_score, np.inf, spread)[used], kind="stable")[: _MOST_TERMS + outputs]])
    scale = np.where(is_flag, 0.5, spread)[used]
    Z = np.column_stack([(terms[:, used] - centre[used]) / scale, np.ones(len(terms))])
    strength = 1.0 if residuals.rows.objective is not None else 0.5  # a class says less than a quantity
    fits = [
        _fit(residuals, Z, strength * np.append(np.where(is_score[used], slope, rest), offset))
        for offset, slope, rest in _RIDGES
    ]
    shares = residuals.shares([fit.left_out for fit in fits])
    own, left_out = (np.tensordot(shares, each, 1) for each in zip(*fits, strict=True))
    coef = np.zeros((outputs, terms.shape[1] + 1))
    coef[:, used] = own[:, :-1] / scale
    coef[:, -1] = own[:, -1] - coef[:, :-1] @ centre
    return LinearChange(coef, left_out)


def _fit(residuals: Residuals, Z: np.ndarray, ridges: np.ndarray) -> LinearChange:
    outputs, free = residuals.scores.shape[1], np.isfinite(ridges)
    coef, X, ridge = np.zeros((outputs, len(ridges))), Z[:, free], np.diag(ridges[free])
    if not free.any():
        return LinearChange(coef, np.zeros(residuals.scores.shape))
    for _ in range(_STEPS):
        slopes, bends = residuals.derivatives(Z @ coef.T)
        factors = [scipy.linalg.cho_factor((X.T * bend) @ X + ridge) for bend in bends.T]
        gradients = slopes.T @ X + coef[:, free] @ ridge
        steps = np.array([scipy.linalg.cho_solve(*each) for each in zip(factors, gradients, strict=True)])
        longest = np.abs(X @ steps.T).max()
        coef[:, free] -= steps if residuals.rows.objective is not None else steps * min(1.0, 2 / (longest + 1e-300))
        if longest <= 1e-4 * np.abs(Z @ coef.T).max():
            break
    slopes, bends = residuals.derivatives(Z @ coef.T)
    leverage = np.column_stack([(X * scipy.linalg.cho_solve(factor, X.T).T).sum(1) for factor in factors])
    return LinearChange(coef, Z @ coef.T + leverage * slopes / np.maximum(1 - leverage * bends, 0.02))
