"""Robust linear regression."""

from typing import Any

import numpy as np

from seawall.estimators.base import Regressor, numeric_targets
from seawall.estimators.linear._linear import DEFAULT_L2, LinearEstimator
from seawall.risks import Risk


class DROLinearRegressor(Regressor, LinearEstimator):
    """Linear regression that minimises ``risk(losses) + l1 * |coef_|_1 + l2 / 2 * |coef_|^2``, and proves it.

    Args:
        risk: Any built-in risk, `Divergence` or `Spectral`. None is ``Chi2(radius=0.1)``, which has no units.
        loss: "squared" is ``(y - prediction)^2``. "huber" is that up to a residual of ``delta``, and its tangent
            beyond. "absolute" aims at the median and "pinball" at a quantile. Under the deviances "poisson", "gamma"
            and "tweedie", the coefficients give the logarithm of the prediction.
        delta: For "huber" only, in the units of ``y``. None is a robust standard deviation of ``y``: 1.48 times its
            median absolute deviation. ``delta_`` holds the value that was used.
        quantile: For "pinball" only. None is 0.5.
        power: For "tweedie" only, from 1 to 2. None is 1.5.
        l2: The ridge strength. None is 1e-4 for ``y`` in units of its own size, so that the fit does not depend on
            the unit of ``y``. ``l2_`` holds the value that was used.

    The other arguments and the attributes are those of `DROLinearClassifier`. ``coef_`` is a vector and
    ``intercept_`` a number.

    Examples:
        >>> X = np.linspace(-1, 1, 200)[:, None]
        >>> DROLinearRegressor(CVaR(tail=0.2)).fit(X, 3 * X[:, 0]).coef_.round(2)
        array([3.])
    """

    def __init__(
        self,
        risk: Risk | None = None,
        *,
        loss: str = "squared",
        delta: float | None = None,
        quantile: float | None = None,
        power: float | None = None,
        l1: float = 0.0,
        l2: float | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        max_iter: int = 200,
        device: str = "cpu",
        warm_start: bool = False,
    ) -> None:
        self.risk = risk
        self.loss = loss
        self.delta = delta
        self.quantile = quantile
        self.power = power
        self.l1 = l1
        self.l2 = l2
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.warm_start = warm_start

    def _default_l2(self, y: np.ndarray, weights: Any) -> float:
        """The ridge's term must grow with the unit of ``y`` as the loss does."""
        objective, y = self._objective(), numeric_targets(y, len(y))
        if objective.power is not None:  # the coefficients have no unit, and the loss has that of y^(2 - power)
            return DEFAULT_L2 * float(np.average(np.abs(y), weights=weights) ** (2 - objective.power))
        if objective.quantile is not None:  # the loss is linear in y, and the ridge's term quadratic
            above_first = y - y[0]  # exactly 0 for a constant target
            deviations = np.abs(above_first - np.average(above_first, weights=weights))
            return DEFAULT_L2 / (float(np.average(deviations, weights=weights)) or 1.0)
        return DEFAULT_L2

    def _keep(self, coefficients: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_, self.intercept_ = coefficients[0], float(intercepts[0])
