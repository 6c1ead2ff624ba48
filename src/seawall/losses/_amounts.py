"""Losses for counts, amounts and quantiles."""

import torch
from torch import Tensor

from seawall.losses._loss import BareLoss, Curvature
from seawall.losses._regression import Squared
from seawall.objectives import Objective


def regression_loss(objective: Objective, targets: Tensor) -> BareLoss:
    if objective.power is not None:
        return Deviance(targets, objective.power)
    if objective.quantile is not None:
        return Pinball(targets, objective.quantile, 2.0 if objective.name == "absolute" else 1.0)
    return Squared(targets)


class Deviance(BareLoss):
    """Tweedie's unit deviance, from the logarithm of the mean. The power 1 is Poisson's, and 2 the gamma deviance."""

    def __init__(self, targets: Tensor, power: float) -> None:
        self.targets, self.power = targets, power

    def values(self, predictions: Tensor) -> Tensor:
        y, scores, p = self.targets, predictions[0], self.power
        if p == 1:
            return 2 * (torch.xlogy(y, y) - y * scores - y + scores.exp()).clamp_(min=0)
        if p == 2:
            return 2 * (scores - y.log() + y * (-scores).exp() - 1).clamp_(min=0)
        own = ((2 - p) * scores).exp() / (2 - p) - y * ((1 - p) * scores).exp() / (1 - p)
        return 2 * (own + y ** (2 - p) / ((1 - p) * (2 - p))).clamp_(min=0)

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        p = self.power
        rising, falling = ((2 - p) * predictions).exp(), self.targets * ((1 - p) * predictions).exp()
        exact = 2 * ((2 - p) * rising + (p - 1) * falling)
        # At full damping no Newton step is longer than 2, however far a target lies from its mean.
        return 2 * (rising - falling), Curvature(exact.lerp(rising + falling, damping))


class Pinball(BareLoss):
    """Least at the ``quantile``. Twice that of the median is the absolute error."""

    def __init__(self, targets: Tensor, quantile: float, factor: float) -> None:
        self.targets, self.quantile, self.factor = targets, quantile, factor

    def values(self, predictions: Tensor) -> Tensor:
        excess = predictions[0] - self.targets
        return self.factor * excess * ((excess > 0).double() - self.quantile)

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        excess, q = predictions - self.targets, self.quantile
        sizes = excess.abs()
        usual = sizes[sizes > 0].median().nan_to_num(1.0)
        # It has no curvature. On average this is near the residuals' density at 0, which the expected loss has.
        curvature = damping * self.factor * (q * (1 - q)) ** 0.5 / (sizes + usual)
        return self.factor * ((excess > 0).double() - q) * (excess != 0), Curvature(curvature)
