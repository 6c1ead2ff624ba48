"""Scaling a classifier's scores, since the costs of errors are found on the assumption that they are calibrated."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from seawall.estimators.layers import floored_log_probabilities
from seawall.estimators.scores import raw_scores_of

_FACTORS = (1e-3, 1e4)


class Scaling(NamedTuple):
    """One factor on the log-probabilities, which keeps their order, and an offset for each class."""

    factor: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        log_p, base = floored_log_probabilities(scores), weights / weights.sum()
        centre, classes, doubt = base @ log_p, log_p.shape[1], base @ base
        spread = max(float(np.sqrt(base @ (log_p - centre).var(1))), 1e-9)
        terms = (log_p - centre) / spread
        targets = (1 - doubt) * np.eye(classes)[y] + doubt / classes  # so that separable classes have an optimum

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = log_softmax(values[0] * terms + values[1:], axis=1)
            slopes = base[:, None] * (np.exp(fitted) - targets)
            return -float(base @ (targets * fitted).sum(1)), np.append((slopes * terms).sum(), slopes.sum(0))

        bounds = [tuple(spread * each for each in _FACTORS), *[(None, None)] * classes]
        values = minimize(loss, np.append(spread, centre), jac=True, bounds=bounds).x
        return cls(values[0] / spread, values[1:] - values[0] / spread * centre)

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return raw_scores_of(self.factor * floored_log_probabilities(scores) + self.offsets)
