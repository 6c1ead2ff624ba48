"""Robust logistic regression."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from seawall._core._errors import InputError
from seawall.losses import cross_entropy
from seawall.models._arrays import as_tensor
from seawall.models._linear import LinearEstimator
from seawall.models._risk_estimator import read_rows
from seawall.models._row_losses import class_codes
from seawall.risks import Chi2, Risk


class DROLinearClassifier(ClassifierMixin, LinearEstimator):
    """Logistic regression that minimises ``risk(cross-entropies) + l2 / 2 * |coef_|^2``, and proves it.

    Args:
        risk: Any built-in risk or `Divergence`. None is ``Chi2(penalty=1)``.
        l2: The ridge strength. The intercept is free.
        fit_intercept: Whether there is an intercept.
        tol: The fit has converged when ``gap_ <= tol * abs(objective_)``, or when the gap is at rounding level.
        max_iter: The most Newton and interior-point steps to take.
        device: The torch device to fit on. Sparse input needs the CPU.

    Attributes:
        classes_: The sorted labels.
        coef_: One row for two classes, and one for each class beyond that.
        intercept_: One for each row of ``coef_``.
        objective_: The objective that was reached.
        gap_: ``objective_ - gap_`` is a proven lower bound on the optimum, also after an early stop.
        converged_: Whether the gap is within ``tol``.
        n_iter_: The steps taken.
        risk_: The risk that was fitted.
    """

    _default_risk = Chi2(penalty=1)

    def __init__(
        self,
        risk: Risk | None = None,
        *,
        l2: float = 1e-4,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        max_iter: int = 200,
        device: str = "cpu",
    ) -> None:
        self.risk = risk
        self.l2 = l2
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None) -> Self:
        """Fit dense or sparse ``X``. ``subgroups`` holds one label for each row, for `WorstSubgroup`."""
        risk, device = self._chosen_risk(), self._check_options()
        X, y = self._read_training(X, y)
        check_classification_targets(y)
        rows = read_rows(risk, X, sample_weight, subgroups)
        classes, codes = np.unique(y if rows.kept is None else y[rows.kept.numpy()], return_inverse=True)
        if len(classes) < 2:
            raise InputError(
                f"y holds only one class, {classes.tolist()[0]!r}{'' if rows.kept is None else ', of positive weight'}."
                " A classifier needs rows of at least two classes."
            )
        fit = self._solve(X, cross_entropy(as_tensor(codes, device), len(classes)), risk, rows, device, scale=1.0)
        self.classes_, self.coef_, self.intercept_ = classes, fit.coefficients.numpy(), fit.intercepts.numpy()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of the second class, or of each class if there are more than two."""
        scores = self._linear_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities. Those of a robust fit are flatter than the data's own frequencies."""
        scores = self.decision_function(X)
        return np.asarray(expit(np.outer(scores, [-1, 1])) if scores.ndim == 1 else softmax(scores, axis=1))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Logarithms of the class probabilities."""
        scores = self.decision_function(X)
        return np.asarray(log_expit(np.outer(scores, [-1, 1])) if scores.ndim == 1 else log_softmax(scores, axis=1))

    def losses(self, X: Any, y: Any) -> np.ndarray:
        """Each row's cross-entropy."""
        scores = self._linear_scores(X)
        loss = cross_entropy(as_tensor(class_codes(self.classes_, y, len(scores))), len(self.classes_))
        return loss.values(as_tensor(scores.T)).numpy()
