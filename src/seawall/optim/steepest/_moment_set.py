"""The moment set of Delage and Ye (Hu, section 2)."""

import math

import torch
from torch import Tensor

from seawall._core import check_choice, check_number
from seawall.optim.steepest._rule import Descent, Evidence, StepRule, check_curvature
from seawall.optim.steepest._shrinkage import shrink_diagonal, shrink_full
from seawall.optim.steepest._spread import Deviations, Spread, StandardDeviation
from seawall.optim.tensors import slopes


class MomentSet(StepRule):
    """The best step against every law of the gradient whose first two moments are near the observed mu and Sigma.

    The step d minimises d.mu + sqrt(min(gamma1, gamma2) d^T Sigma d) + kappa/2 |d|^2. The set is that of Delage and
    Ye, as Hu (2025, section 2) uses it. He gives no step; this one holds back where the micro-batches disagree.

    Args:
        gamma1: how far the mean may move, as a squared Mahalanobis distance.
        gamma2: the second moment about mu is at most gamma2 Sigma.
        kappa: the curvature. None has DROSD measure it.
        covariance: "diagonal", or "full", which keeps every micro-batch's gradient.

    Examples:
        >>> gradients = torch.tensor([[1.0, 9.0], [1.0, -7.0]])  # the second entry is mostly noise
        >>> robust_step(gradients, MomentSet(gamma1=1, gamma2=1, kappa=1)).delta.abs().round(decimals=2)
        tensor([1., 0.])
    """

    _norms = ("l2",)

    def __init__(
        self, *, gamma1: float, gamma2: float, kappa: float | None = None, covariance: str = "diagonal"
    ) -> None:
        self.gamma1 = check_number("gamma1", gamma1, at_least=0)
        self.gamma2 = check_number("gamma2", gamma2, at_least=0)
        self.kappa = check_curvature("kappa", kappa)
        self.covariance = check_choice("covariance", covariance, ("diagonal", "full"))

    def worst_case(self, gradients: Tensor, delta: Tensor, *, objective: str = "linear") -> Tensor:
        """The adversary's best answer to a step.

        Args:
            gradients: N equally weighted gradients, shaped (N, ...), whose sample moments are the set's centre.
            delta: the step, shaped like one gradient.
            objective: with z = <delta, G>, "linear" (z), "negative_relu" (min(z, 0)) or "relu" (max(z, 0)).

        Returns:
            The objective's largest expectation over the set. For "linear", its gradient in ``delta`` is the worst mean.
        """
        check_choice("objective", objective, ("linear", "negative_relu", "relu"))
        observed = slopes(gradients, delta, at_least=2)
        mean = observed.mean()
        if self.covariance == "full":
            deviation: Tensor = torch.linalg.vector_norm(observed - mean) / math.sqrt(len(observed) - 1)
        else:
            deviation = torch.linalg.vector_norm(gradients.detach().to(mean.dtype).std(0) * delta)
        shift, second_moment = math.sqrt(self._gamma) * deviation, self.gamma2 * deviation.square()
        if objective == "linear":
            return mean + shift
        if objective == "negative_relu":
            return (mean + shift).clamp_max(0.0)
        if mean < 0 and second_moment <= -2 * mean * shift:
            return second_moment / (-4 * mean)
        return (mean + shift + (mean.square() + 2 * mean * shift + second_moment).clamp_min(0.0).sqrt()) / 2

    @property
    def _gamma(self) -> float:
        return min(self.gamma1, self.gamma2)

    def _spread(self) -> Spread:
        return Deviations() if self.covariance == "full" else StandardDeviation()

    def _descent(self, evidence: Evidence) -> Descent:
        mean, spread, layout = list(evidence.mean), list(evidence.spread), evidence.layout
        if self.covariance == "full":
            direction = layout.unit(shrink_full(mean, spread, self._gamma, layout))
            count = len(spread[0])
            along = layout.inners(direction, [[stack[index] for stack in spread] for index in range(count)])
            deviation = math.hypot(*along) / math.sqrt(count - 1)
        else:
            direction = layout.unit(shrink_diagonal(mean, spread, self._gamma, layout))
            deviation = layout.norm([part * entry for part, entry in zip(direction, spread, strict=True)])
        return Descent(direction, layout.inner(direction, mean), math.sqrt(self._gamma) * deviation)
