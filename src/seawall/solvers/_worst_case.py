"""A fitted linear model's worst case, under a risk that needs the features."""

import warnings
from typing import Any

import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from seawall.losses import Average, Curvature, Loss
from seawall.penalties import Ridge
from seawall.risks import Risk
from seawall.risks.features import MMD, Marginal, Wasserstein
from seawall.risks.sets import MEAN_SET
from seawall.solvers._minimise import minimise
from seawall.solvers._solve import centred_design
from seawall.solvers.coupled import coupled_problem
from seawall.solvers.design import DenseDesign
from seawall.solvers.objective import Problem
from seawall.solvers.transport import Ball

_TOL, _MAX_ITER = 1e-8, 200  # the estimators' defaults
_WORTH_A_WARNING = 100  # times the tolerance


class _Fixed(Loss):
    """A loss that no prediction changes. Fitting it finds the worst case of given losses."""

    name = "fixed"

    def __init__(self, losses: Tensor) -> None:
        self.targets = losses

    def values(self, predictions: Tensor) -> Tensor:
        return self.targets

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        return torch.zeros_like(predictions), Curvature(torch.zeros_like(predictions))

    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        return torch.zeros_like(slopes)

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        return torch.zeros_like(self.targets)


def worst_case_with_features(
    risk: Risk, X: Any, loss: Loss, coefficients: Tensor, predictions: Tensor, base: Tensor, rows: float
) -> tuple[float, Tensor]:
    """Its value and the rows' probabilities, which a Wasserstein ball leaves as they are."""
    features = centred_design(X, False, base.device)[0].dense(risk)
    if isinstance(risk, Wasserstein):
        return Ball.of(risk, loss, features, base, rows).risk(loss, coefficients, predictions, base), base
    assert isinstance(risk, Marginal | MMD)
    nothing = DenseDesign(features.new_zeros(len(features), 1), intercept=False)
    mean = Problem(nothing, _Fixed(loss.values(predictions)), MEAN_SET, Ridge(1.0), base, None)
    problem = coupled_problem(mean, risk, features)
    progress = minimise(problem, None, _TOL, _MAX_ITER)
    if progress.gap > _WORTH_A_WARNING * progress.allowed_gap:
        message = f"The worst case of {risk!r} was found only to within {progress.gap:.3g}. Standardise the features."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    ratios = torch.ones_like(problem.base) if progress.ratios is None else progress.ratios
    feasible, _ = problem.ambiguity.admit(ratios, problem.distribution)
    return progress.best.objective, problem.spread(problem.base * feasible)
