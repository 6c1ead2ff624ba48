"""Whether predictions mean what they say, and scaling a classifier's scores so that they do."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from seawall._core.scores import Objective, floored_log_probabilities, raw_scores_of
from seawall.evaluation._estimate import Sample
from seawall.evaluation._intervals import standard_error
from seawall.evaluation._outcomes import Outcomes

_FACTORS = (1e-3, 1e4)  # positive, which keeps the order, and finite for classes that never overlap


class Scaling(NamedTuple):
    """Temperature scaling: one factor on the log-probabilities, and an offset for each class."""

    factor: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        log_p, base = floored_log_probabilities(scores), weights / weights.sum()
        centre, classes, smoothing = base @ log_p, log_p.shape[1], base @ base
        spread = max(float(np.sqrt(base @ (log_p - centre).var(1))), 1e-9)
        terms = (log_p - centre) / spread
        targets = (1 - smoothing) * np.eye(classes)[
            y
        ] + smoothing / classes  # so that separable classes have an optimum

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = log_softmax(values[0] * terms + values[1:], axis=1)
            slopes = base[:, None] * (np.exp(fitted) - targets)
            return -float(base @ (targets * fitted).sum(1)), np.append((slopes * terms).sum(), slopes.sum(0))

        bounds = [tuple(spread * each for each in _FACTORS), *[(None, None)] * classes]
        values = minimize(loss, np.append(spread, centre), jac=True, bounds=bounds).x
        return cls(values[0] / spread, values[1:] - values[0] / spread * centre)

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return raw_scores_of(self.factor * floored_log_probabilities(scores) + self.offsets)


def miscalibration(sample: Sample, outcomes: Outcomes, objective: Objective | None) -> tuple[np.ndarray, np.ndarray]:
    """Cox's two checks of calibration, for each class: the bias in total, and its slope in the prediction.

    Returns their sizes, and their standard errors.
    """
    assert outcomes.targets is not None
    assert outcomes.predictions is not None
    if outcomes.probabilities is not None:
        predictions = outcomes.probabilities
        residuals = predictions - (outcomes.targets[:, None] == np.arange(predictions.shape[1]))
    else:
        predictions = outcomes.predictions[:, None]
        residuals = predictions - outcomes.targets[:, None]
        if objective is not None and objective.quantile is not None:
            residuals = (residuals >= 0) - objective.quantile
    centred = predictions - sample.base @ predictions
    spreads = np.sqrt(sample.base @ centred**2)
    moments = np.hstack([residuals, residuals * centred / np.where(spreads > 0, spreads, 1.0)])
    means = sample.base @ moments
    errors = [standard_error(sample.by_cluster(sample.base * column)) for column in (moments - means).T]
    return np.abs(means), np.array(errors)
