"""Robust logistic regression."""

from seawall.models.base import Classifier
from seawall.models.linear._linear import LinearEstimator
from seawall.risks import Risk


class DROLinearClassifier(Classifier, LinearEstimator):
    """Logistic regression that minimises ``risk(cross-entropies) + l2 / 2 * |coef_|^2``, and proves it.

    Args:
        risk: Any built-in risk or `Divergence`. None is ``Chi2(penalty=1)``.
        l2: The ridge strength. The intercept is free.
        fit_intercept: Whether there is an intercept.
        tol: The fit has converged when ``gap_ <= tol * abs(objective_)``, or when the gap is at rounding level.
        max_iter: The most Newton and interior-point steps to take.
        device: The torch device to fit on. Sparse input needs the CPU.
        warm_start: Whether to start from the last fit.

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

    def __init__(
        self,
        risk: Risk | None = None,
        *,
        l2: float = 1e-4,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        max_iter: int = 200,
        device: str = "cpu",
        warm_start: bool = False,
    ) -> None:
        self.risk = risk
        self.l2 = l2
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.warm_start = warm_start
