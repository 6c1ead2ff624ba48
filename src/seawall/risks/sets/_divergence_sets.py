"""The sets that charge for a divergence, or limit it."""

import math

import torch
from torch import Tensor

from seawall.risks.sets._base import Base, expect
from seawall.risks.sets._set import AmbiguitySet, Barriers, Bound, towards_base
from seawall.risks.sets._tilt import Formulas, Tilt, tilt_ball, tilt_penalty


class _DivergenceSet(AmbiguitySet):
    def __init__(self, divergence: Formulas, size: float, *, keeps_digits: bool) -> None:
        """``size`` is the penalty or the radius. A user's formulas may not keep their digits in float32."""
        self.divergence, self.size, self._keeps_digits = divergence, size, keeps_digits
        self.max_ratio = divergence.max_ratio

    @property
    def _scale(self) -> float:
        return self.size if self._keeps_digits else math.inf

    def _influence(self, losses: Tensor, tilt: Tilt) -> Tensor:
        return tilt.multiplier * self.divergence.conjugate(
            torch.zeros_like(losses) if tilt.scores is None else tilt.scores
        )

    def dual_offsets(self, ratios: Tensor, tilt: Tilt) -> Tensor:
        # The conjugate by Fenchel's equality, which unlike its own formula cannot overflow.
        offsets = super().dual_offsets(ratios, tilt)
        return offsets.sub_(tilt.multiplier * self.divergence.generator(ratios)) if tilt.multiplier > 0 else offsets

    def stiffness(self, tilt: Tilt, masses: Tensor) -> tuple[Tensor, Tensor | None] | None:
        if tilt.scores is None:
            return None
        stiffness = (masses * self.divergence.ratio_slope(tilt.scores)).div_(tilt.multiplier)
        return stiffness, tilt.scores if self.penalty is None else None

    def _distance(self, ratios: Tensor, base: Base) -> float:
        return float(expect(self.divergence.generator(ratios), base))

    def _inside(self, bounds: dict[str, Bound]) -> Tensor:
        return bounds["floor"].slack.clamp(max=self.max_ratio * (1 - 1e-15))


class PenalisedSet(_DivergenceSet):
    def __init__(self, divergence: Formulas, size: float, *, keeps_digits: bool = True) -> None:
        super().__init__(divergence, size, keeps_digits=keeps_digits)
        self.penalty = size

    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        quick = self.divergence._quick_tilt(losses, base, most, spread)
        return quick or tilt_penalty(self.divergence, losses, base, self.size, most, spread)

    def admit(self, ratios: Tensor, base: Base) -> tuple[Tensor, float]:
        ratios, _ = super().admit(ratios, base)
        return ratios, self.size * self._distance(ratios, base)

    def barriers(self, bounds: dict[str, Bound], base: Base) -> Barriers:
        first, second = self.divergence._generator_derivatives(self._inside(bounds))
        return Barriers(self.size * first, self.size * second)


class BallSet(_DivergenceSet):
    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        quick = self.divergence._quick_tilt(losses, base, most, spread)
        return quick or tilt_ball(self.divergence, losses, base, self.size, spread)

    def admit(self, ratios: Tensor, base: Base) -> tuple[Tensor, float]:
        ratios, _ = super().admit(ratios, base)
        distance = self._distance(ratios, base)
        # The divergence is convex and 0 at the base, so it shrinks at least in proportion.
        return ratios if distance <= self.size else towards_base(ratios, self.size / distance), 0.0

    def dual_offsets(self, ratios: Tensor, tilt: Tilt) -> Tensor:
        return super().dual_offsets(ratios, tilt).add_(tilt.multiplier * self.size)

    def first_bounds(self, losses: Tensor, base: Base, tilt: Tilt, margin: float) -> tuple[float, dict[str, Bound]]:
        threshold, bounds = super().first_bounds(losses, base, tilt, margin)
        multiplier = float(expect(bounds["floor"].dual, base)) / self.size
        return threshold, bounds | {"budget": Bound(losses.new_tensor(self.size), losses.new_tensor(multiplier))}

    def barriers(self, bounds: dict[str, Bound], base: Base) -> Barriers:
        inside, multiplier = self._inside(bounds), float(bounds["budget"].dual)
        first, second = self.divergence._generator_derivatives(inside)
        return Barriers(multiplier * first, multiplier * second, first, self._distance(inside, base) - self.size)
