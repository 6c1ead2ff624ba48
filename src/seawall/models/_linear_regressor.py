"""Robust linear regression."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from torch import Tensor

from seawall._core._checks import check_choice, check_number
from seawall._core._errors import InputError
from seawall.losses import Huber, Loss, Squared
from seawall.models._arrays import as_tensor
from seawall.models._linear import LinearEstimator
from seawall.models._risk_estimator import read_rows
from seawall.models._row_losses import numeric_targets
from seawall.risks import Chi2, Risk


class DROLinearRegressor(RegressorMixin, LinearEstimator):
    """Linear regression that minimises ``risk(losses) + l2 / 2 * |coef_|^2``, and proves it.

    Args:
        risk: Any built-in risk or `Divergence`. None is ``Chi2(radius=0.1)``, which has no units.
        loss: "squared" is ``(y - prediction)^2``. "huber" is that up to a residual of ``delta``, and its tangent
            beyond.
        delta: For "huber" only, in the units of ``y``. None is 1.

    The other arguments and the attributes are those of `DROLinearClassifier`. ``coef_`` is a vector and
    ``intercept_`` a number.
    """

    _default_risk = Chi2(radius=0.1)

    def __init__(
        self,
        risk: Risk | None = None,
        *,
        loss: str = "squared",
        delta: float | None = None,
        l2: float = 1e-4,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        max_iter: int = 200,
        device: str = "cpu",
    ) -> None:
        self.risk = risk
        self.loss = loss
        self.delta = delta
        self.l2 = l2
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None) -> Self:
        """Fit dense or sparse ``X``. ``subgroups`` holds one label for each row, for `WorstSubgroup`."""
        risk, device = self._chosen_risk(), self._check_options()
        self._huber_delta()
        X, y = self._read_training(X, y)
        y = numeric_targets(y, X.shape[0])
        rows = read_rows(risk, X, sample_weight, subgroups)
        y = y if rows.kept is None else y[rows.kept.numpy()]
        # Centring keeps the digits of targets that lie far from zero, and is exact for a constant one.
        centre = y[0] + np.average(y - y[0], weights=rows.base) if self.fit_intercept else 0.0
        scale = float(np.median(np.abs(y - np.median(y))))
        fit = self._solve(X, self._loss(as_tensor(y - centre, device)), risk, rows, device, scale)
        self.coef_, self.intercept_ = fit.coefficients[0].numpy(), float(fit.intercepts[0]) + float(centre)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets."""
        return self._linear_scores(X)

    def losses(self, X: Any, y: Any) -> np.ndarray:
        """Each row's squared or Huber loss."""
        predictions = self.predict(X)
        return self._loss(as_tensor(numeric_targets(y, len(predictions)))).values(as_tensor(predictions[None])).numpy()

    def _loss(self, targets: Tensor) -> Loss:
        delta = self._huber_delta()
        return Squared(targets) if delta is None else Huber(targets, delta)

    def _huber_delta(self) -> float | None:
        if check_choice("loss", self.loss, ("squared", "huber")) == "huber":
            advice = "It is the residual at which the loss turns from a parabola into a line."
            return 1.0 if self.delta is None else check_number("delta", self.delta, above=0, advice=advice)
        if self.delta is not None:
            raise InputError(f'delta={self.delta!r} applies only to loss="huber". Set that, or leave delta out.')
        return None
