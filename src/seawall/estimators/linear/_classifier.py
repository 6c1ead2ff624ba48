"""Robust logistic regression."""

import numpy as np
import torch
from sklearn.utils import Tags

from seawall._core import InputError, check_choice
from seawall.estimators.base import Classifier, as_tensor
from seawall.estimators.linear._linear import LinearEstimator
from seawall.losses import Hinge, Loss
from seawall.risks import Risk


class DROLinearClassifier(Classifier, LinearEstimator):
    """A linear classifier that minimises ``risk(losses) + l1 * |coef_|_1 + l2 / 2 * |coef_|^2``, and proves it.

    The proof is a duality gap: a bound on how far the objective can be above its minimum.

    Args:
        risk: Any built-in risk, `Divergence` or `Spectral`. None is ``Chi2(penalty=1)``.
        loss: "cross_entropy", or for two classes "hinge", which gives no probabilities.
        l1: The lasso's strength. It makes coefficients exactly zero.
        l2: The ridge strength. The intercept is free.
        fit_intercept: Whether there is an intercept.
        tol: The fit has converged when ``gap_ <= tol * abs(objective_)``, or when the gap is at rounding level.
        max_iter: The most Newton and interior-point steps to take. Ten quasi-Newton steps count as one.
        device: The torch device to fit on. Sparse input needs the CPU.
        warm_start: Whether to start from the last fit.

    Attributes:
        classes_: The sorted labels.
        coef_: One row for two classes, and one for each class beyond that.
        intercept_: One for each row of ``coef_``.
        objective_: The objective that was reached.
        gap_: ``objective_ - gap_`` is a proven lower bound on the optimum, also after an early stop. It is
            infinite under `Trimmed`, which is not convex.
        converged_: Whether the gap is within ``tol``; under `Trimmed`, the gap on the rows that were kept.
        n_iter_: The steps taken.
        risk_, l2_: The risk and the ridge strength that were fitted.

    Examples:
        >>> X = np.linspace(-1, 1, 200)[:, None]
        >>> model = DROLinearClassifier(Chi2(penalty=1)).fit(X, X[:, 0] > 0)
        >>> model.predict([[0.5]]).tolist(), model.converged_
        ([True], True)
    """

    def __init__(
        self,
        risk: Risk | None = None,
        *,
        loss: str = "cross_entropy",
        l1: float = 0.0,
        l2: float = 1e-4,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        max_iter: int = 200,
        device: str = "cpu",
        warm_start: bool = False,
    ) -> None:
        self.risk = risk
        self.loss = loss
        self.l1 = l1
        self.l2 = l2
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.device = device
        self.warm_start = warm_start

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.loss != "hinge"
        return tags

    def _loss(self, targets: np.ndarray, device: torch.device | None = None) -> Loss:
        if check_choice("loss", self.loss, ("cross_entropy", "hinge")) != "hinge":
            return super()._loss(targets, device)
        if len(self.classes_) > 2:
            raise InputError(
                f'Only binary classification is supported with loss="hinge", and y has {len(self.classes_)} classes. '
                'Use loss="cross_entropy", or OneVsRestClassifier.'
            )
        return Hinge(as_tensor(targets, device))
