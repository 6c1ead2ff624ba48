"""The Cressie-Read family of divergences, and its best-known member, chi-square."""

import math

import torch
from torch import Tensor

from seawall._core import check_number
from seawall.risks._calculus import is_built_in
from seawall.risks._divergence import Divergence
from seawall.risks.sets import Base, Tilt, expect, tilt_chi2


class _Power(Divergence):
    """A divergence that grows like t^k. The multiplier of its ball has a closed form, so the ball has a dual too."""

    k: float

    @property
    def _has_dual(self) -> bool:
        return self.radius != 0

    def _excess(self, above: Tensor, base: Tensor | None) -> Tensor:
        if self.radius is None:
            return super()._excess(above, base)
        k, order = self.k, self.k / (self.k - 1)
        excess = above.relu()
        largest = float(excess.detach().max())
        if largest == 0:
            return excess.sum()
        norm = largest * expect((excess / largest).pow(order), base).pow(1 / order)
        return math.pow(1 + k * (k - 1) * self.radius, 1 / k) * norm

    def _threshold(self, tilt: Tilt) -> float | None:
        if self.radius:  # a ball's dual measures from the loss at which the weight reaches 0
            return tilt.threshold - tilt.multiplier / (self.k - 1)
        return super()._threshold(tilt)


class Chi2(_Power):
    """The worst case under the chi-square divergence, psi(t) = (t - 1)^2 / 2.

    Weights grow linearly with the loss. The ball of radius ``(1 / a - 1) / 2`` holds every subpopulation of share a.
    See Namkoong and Duchi (2017), "Variance-based Regularization with Convex Objectives".

    Args:
        radius: The largest divergence from the data. It has no units, and a larger one is more robust.
        penalty: The price of a unit of divergence, in the units of the loss. Give this or ``radius``.

    Examples:
        >>> Chi2(radius=1)([0.0, 0.0, 1.0, 1.0]).item()
        1.0
    """

    k = 2.0

    def generator(self, ratio: Tensor) -> Tensor:
        return (ratio - 1).square() / 2

    def conjugate(self, score: Tensor) -> Tensor:
        active = score.clamp(min=-1)
        return active * (1 + active / 2)

    def ratio(self, score: Tensor) -> Tensor:
        return (score + 1).relu_()

    def ratio_slope(self, score: Tensor) -> Tensor:
        return (score > -1).to(score.dtype)

    def _generator_derivatives(self, ratio: Tensor) -> tuple[Tensor, Tensor]:
        return ratio - 1, torch.ones_like(ratio)

    def _quick_tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt | None:
        return tilt_chi2(losses, base, self.radius, self.penalty, most, spread) if is_built_in(self) else None


class CressieRead(_Power):
    """The worst case under psi(t) = (t^k - k t + k - 1) / (k (k - 1)).

    See Duchi and Namkoong (2021), "Learning Models with Uniform Performance via Distributionally Robust Optimization".

    Args:
        k: Above 1. Near 1 this is `KL`, at 2 it is `Chi2`, and a larger k puts less weight on the largest losses.
        radius: The largest divergence from the data. It has no units, and a larger one is more robust.
        penalty: The price of a unit of divergence, in the units of the loss. Give this or ``radius``.

    Examples:
        >>> round(CressieRead(k=3, radius=0.1)([1.0, 2.0, 3.0, 4.0]).item(), 2)
        3.01
    """

    def __init__(self, *, k: float, radius: float | None = None, penalty: float | None = None) -> None:
        self.k = check_number("k", k, above=1, advice="Use KL for the limit k = 1.")
        super().__init__(radius=radius, penalty=penalty)

    # Written with expm1 and log1p, which keep their digits near t = 1 and for k near 1.
    def generator(self, ratio: Tensor) -> Tensor:
        return (ratio * self._score(ratio) - (ratio - 1)) / self.k

    def conjugate(self, score: Tensor) -> Tensor:
        inactive = (self.k - 1) * score <= -1
        # Masking the argument too keeps log(0) out of the gradient.
        value = (self.k * self._log_ratio(score.masked_fill(inactive, 0.0))).expm1()
        return value.masked_fill(inactive, -1.0) / self.k

    def ratio(self, score: Tensor) -> Tensor:
        return self._log_ratio(score).exp()

    def ratio_slope(self, score: Tensor) -> Tensor:
        ratio = self.ratio(score)
        return torch.where(ratio > 0, ratio / (1 + (self.k - 1) * score), 0.0)

    def _generator_derivatives(self, ratio: Tensor) -> tuple[Tensor, Tensor]:
        return self._score(ratio), ratio.pow(self.k - 2)

    def _score(self, ratio: Tensor) -> Tensor:
        return ((self.k - 1) * ratio.log()).expm1() / (self.k - 1)

    def _log_ratio(self, score: Tensor) -> Tensor:
        return ((self.k - 1) * score).clamp(min=-1).log1p() / (self.k - 1)
