"""What the linear classifier and regressor share."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from seawall._core._checks import check_integer, check_number, refuse
from seawall._core._errors import CollapseWarning
from seawall.losses import Loss
from seawall.models._arrays import check_device, check_finite
from seawall.models._risk_estimator import RiskEstimator
from seawall.risks import Mean, Risk
from seawall.risks._batch import Batch
from seawall.solvers import Fit, fit_linear

# Predictions that span less than this, in logits or in spreads of the target, count as constant.
_FLAT = 2e-3
_FEATURES = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}


class LinearEstimator(RiskEstimator):
    l2: float
    fit_intercept: bool
    tol: float
    max_iter: int
    device: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _check_options(self) -> torch.device:
        check_number("l2", self.l2, at_least=0, advice="It is the ridge strength: try l2=1e-4.")
        check_number("tol", self.tol, at_least=0, advice="It is the relative gap to prove: try tol=1e-8.")
        check_integer("max_iter", self.max_iter, at_least=1)
        if not isinstance(self.fit_intercept, bool | np.bool_):
            refuse("fit_intercept", "True or False", self.fit_intercept)
        return check_device(self.device)

    def _read_training(self, X: Any, y: Any) -> tuple[Any, Any]:
        # From here the recorded columns are the new ones, so a fit that fails must not leave the old coefficients.
        self.__dict__.pop("coef_", None)
        X, y = validate_data(self, X, y, **_FEATURES)
        check_finite("X", X, getattr(self, "feature_names_in_", None))
        return X, y

    def _linear_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_FEATURES)
        check_finite("X", X, getattr(self, "feature_names_in_", None))
        return np.asarray(X @ self.coef_.T + self.intercept_)

    def _solve(self, X: Any, loss: Loss, risk: Risk, rows: Batch, device: torch.device, scale: float) -> Fit:
        """Fit the rows that count, record the certificate, and warn. ``scale`` is a sizeable prediction."""
        X = X if rows.kept is None else X[rows.kept.numpy()]
        base, labels = (None if values is None else values.to(device) for values in (rows.base, rows.labels))

        def solve(risk: Risk, labels: torch.Tensor | None) -> Fit:
            options: dict[str, Any] = {"l2": float(self.l2), "tol": float(self.tol), "max_iter": int(self.max_iter)}
            intercept = bool(self.fit_intercept)
            return fit_linear(X, loss, risk, base=base, labels=labels, intercept=intercept, device=device, **options)

        fit = solve(risk, labels)
        self.risk_, self.objective_, self.gap_, self.n_iter_ = risk, fit.objective, fit.gap, fit.iterations
        self.converged_ = fit.converged
        if not fit.converged:
            warnings.warn(self._why_not_converged(fit), ConvergenceWarning, stacklevel=3)
        elif fit.prediction_range < _FLAT * scale and risk != Mean():
            ordinary_varies = solve(Mean(), None).prediction_range > 10 * fit.prediction_range
            warnings.warn(self._why_constant(risk, ordinary_varies), CollapseWarning, stacklevel=3)
        return fit

    def _why_not_converged(self, fit: Fit) -> str:
        advice = "Raise max_iter" if fit.iterations >= self.max_iter else "Standardise the features, or raise l2 or tol"
        return (
            f"The fit stopped after {fit.iterations} iterations with a gap of {fit.gap:.3g}: its objective, "
            f"{fit.objective:.6g}, is at most that far above the optimum, but tol={self.tol:g} was not proved. "
            f"{advice}."
        )

    def _why_constant(self, risk: Risk, ordinary_varies: bool) -> str:
        if ordinary_varies:
            return (
                f"The fit collapsed to a constant prediction: under {risk!r} no use of the features beats it, "
                f"though an ordinary fit uses them. {risk._milder()}."
            )
        return (
            "The fit collapsed to a constant prediction, and an ordinary fit does too. "
            "Lower l2, standardise the features, or check that they say something about the target."
        )
