"""What the linear classifier and regressor share."""

import math
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from seawall._core import CollapseWarning, check_integer, check_number, check_unmasked, refuse, time_is_up
from seawall.estimators.base import (
    FLAT,
    RiskEstimator,
    Targets,
    as_tensor,
    check_device,
    check_finite,
    check_targets,
    kept_rows,
    quiet_fits,
    read_rows,
)
from seawall.penalties import ElasticNet
from seawall.risks import Mean, Risk, WorstCase, check_risk
from seawall.risks.sets import SubgroupRows
from seawall.solvers import Fit, fit_linear, worst_case_with_features

# For a target of unit size. It is weak enough to change little, and makes the optimum unique.
DEFAULT_L2 = 1e-4
_FEATURES = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": False}


class LinearEstimator(RiskEstimator):
    l1: float
    l2: float | None
    fit_intercept: bool
    tol: float
    max_iter: int
    device: str
    warm_start: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None) -> Self:
        """Minimise the risk, and prove how near to the optimum the fit is.

        Args:
            X: An array, a sparse matrix or a data frame of finite numbers.
            y: The targets.
            sample_weight: One weight for each row. A weight of 2 acts like a repeated row.
            subgroups: For `WorstSubgroup`: one label for each row, columns to cross, or `Subgroups`.

        Returns:
            The fitted estimator.
        """
        risk = self._chosen_risk()
        self._check_options()
        # From here the recorded columns are the new ones, so a fit that fails must not leave the old coefficients.
        earlier = self.__dict__.pop("coef_", None)
        check_unmasked("X", X)
        check_targets(y)
        X, y = validate_data(self, X, y, **_FEATURES)
        check_finite("X", X, getattr(self, "feature_names_in_", None))
        rows = read_rows(risk, X, sample_weight, subgroups)
        X, targets = kept_rows(X, rows), self._read_targets(kept_rows(y, rows), rows)
        self.l2_ = self._default_l2(kept_rows(y, rows), rows.base) if self.l2 is None else float(self.l2)
        total = _total_weight(sample_weight, len(y))
        return self._fit_from(earlier if self.warm_start else None, X, targets, rows.base, rows.labels, total)

    def _fit_from(
        self,
        earlier: np.ndarray | None,
        X: Any,
        targets: Targets,
        base: Tensor | None,
        labels: SubgroupRows | None,
        total_weight: float | None = None,
    ) -> Self:
        """Fit checked rows, starting from the ``earlier`` coefficients if they have the right shape."""
        risk, device = self._chosen_risk(), torch.device(self.device)
        loss, start = self._loss(targets.values, device), None
        if earlier is not None and np.atleast_2d(earlier).shape == (loss.outputs, self.n_features_in_):
            start = as_tensor(np.atleast_2d(earlier)), as_tensor(np.atleast_1d(self.intercept_) - targets.centre)

        base = None if base is None else base.to(device)
        labels = None if labels is None else labels.to(device)
        options: dict[str, Any] = {
            "penalty": ElasticNet(float(self.l1), self.l2_),
            "total_weight": total_weight,
            "tol": float(self.tol),
            "max_iter": int(self.max_iter),
        }
        solve = partial(fit_linear, X, loss, base=base, intercept=bool(self.fit_intercept), device=device, **options)
        fit = solve(risk=risk, labels=labels, start=start)
        self._keep(fit.coefficients.numpy(), fit.intercepts.numpy() + targets.centre)
        self.risk_, self.objective_, self.gap_, self.n_iter_ = risk, fit.objective, fit.gap, fit.iterations
        self.converged_ = fit.converged
        if not fit.converged:
            warnings.warn(self._why_not_converged(fit), ConvergenceWarning, stacklevel=3)
        elif fit.prediction_range < FLAT * targets.scale:
            ordinary = fit if risk == Mean() else solve(risk=Mean(), labels=None)
            ordinary_varies = ordinary.prediction_range > 10 * fit.prediction_range
            warnings.warn(self._why_constant(risk, ordinary_varies), CollapseWarning, stacklevel=3)
        return self

    def worst_case(
        self, X: Any, y: Any, *, sample_weight: Any = None, subgroups: Any = None, risk: Risk | None = None
    ) -> WorstCase:
        """The fitted model's worst case on any rows, under its own risk or another. Nothing is refitted."""
        check_is_fitted(self)
        risk = self.risk_ if risk is None else check_risk(risk)
        if not risk._needs_features:
            return super().worst_case(X, y, sample_weight=sample_weight, subgroups=subgroups, risk=risk)
        scores, X = self._scores(X), validate_data(self, X, reset=False, **_FEATURES)
        rows = read_rows(risk, X, sample_weight, subgroups)
        loss = self._loss(kept_rows(self._codes_or_numbers(y, len(scores)), rows))
        base = torch.full_like(rows.losses, 1 / len(rows.losses)) if rows.base is None else rows.base
        model = as_tensor(np.atleast_2d(self.coef_)), as_tensor(kept_rows(scores, rows).T)
        value, probabilities = worst_case_with_features(
            risk, kept_rows(X, rows), loss, *model, base, _total_weight(sample_weight, len(scores))
        )
        return WorstCase(base.new_tensor(value), rows.restore(probabilities))

    def _default_l2(self, y: np.ndarray, weights: Any) -> float:
        return DEFAULT_L2

    def _keep(self, coefficients: np.ndarray, intercepts: np.ndarray) -> None:
        self.coef_: Any = coefficients
        self.intercept_: Any = intercepts

    def _check_options(self) -> None:
        if self.l2 is not None:
            check_number("l2", self.l2, at_least=0, advice="It is the ridge strength: try l2=1e-4.")
        check_number("l1", self.l1, at_least=0, advice="It is the lasso's strength: try l1=0.01.")
        check_number("tol", self.tol, at_least=0, advice="It is the relative gap to prove: try tol=1e-8.")
        check_integer("max_iter", self.max_iter, at_least=1)
        for name in ("fit_intercept", "warm_start"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                refuse(name, "True or False", getattr(self, name))
        check_device(self.device)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        check_unmasked("X", X)
        X = validate_data(self, X, reset=False, **_FEATURES)
        check_finite("X", X, getattr(self, "feature_names_in_", None))
        return np.asarray(X @ np.atleast_2d(self.coef_).T + self.intercept_)

    def _why_not_converged(self, fit: Fit) -> str:
        if time_is_up():
            advice = "Allow it more time"
        elif fit.iterations >= self.max_iter:
            advice = "Raise max_iter or tol, or standardise the features if their units differ"
        else:
            advice = "Raise l2 or tol, or standardise the features if their units differ"
        if math.isinf(fit.gap):
            return f"The trimmed fit had not settled on its outliers after {fit.iterations} iterations. {advice}."
        return (
            f"The fit stopped after {fit.iterations} iterations with a gap of {fit.gap:.3g}: its objective, "
            f"{fit.objective:.6g}, is at most that far above the optimum, but tol={self.tol:g} of it was not proved. "
            f"{advice}."
        )

    def _why_constant(self, risk: Risk, ordinary_varies: bool) -> str:
        if ordinary_varies:
            return (
                f"The fit collapsed to a constant prediction: under {risk!r} no use of the features beats it, "
                f"though an ordinary fit uses them. {risk._milder()}."
            )
        penalty = "l1" if self.l1 else "l2"
        return (
            f"The fit collapsed to a constant prediction, and the risk is not the cause. Lower {penalty}, "
            "standardise the features, or check that they say something about the target."
        )


def _total_weight(sample_weight: Any, rows: int) -> float:
    return rows if sample_weight is None else float(np.broadcast_to(np.asarray(sample_weight, float), rows).sum())


def fitted_coefficients(
    model: LinearEstimator, X: Any, y: np.ndarray, weights: np.ndarray, subgroups: Any = None
) -> np.ndarray:
    """For each output, the coefficients and then the intercept of a model that is only a part of a candidate."""
    with quiet_fits():
        model.fit(X, y, weights, subgroups)
    return np.column_stack([np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)])
