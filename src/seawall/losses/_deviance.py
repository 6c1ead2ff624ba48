"""Losses for counts and amounts."""

import math

import torch
from torch import Tensor

from seawall.losses._loss import EPS, Average, Curvature, Loss, balanced

_LEAST = 1e-150  # in place of a mean of 0, whose logarithm is needed
_MAX_ROOT_STEPS = 60  # Newton's method needs far fewer


class Deviance(Loss):
    """Tweedie's unit deviance, from the logarithm of the mean. The power 1 is Poisson's, and 2 the gamma deviance.

    Its slope is twice a rising exponential less a falling one.
    """

    def __init__(self, targets: Tensor, power: float) -> None:
        self.targets, self.power = targets, power
        self.name = {1.0: "poisson", 2.0: "gamma"}.get(power, "tweedie")

    def values(self, predictions: Tensor) -> Tensor:
        y, scores, rate = self.targets, predictions[0], 2 - self.power
        is_zero = y == 0
        level = y if rate == 1 else y**rate
        values = self._bregman(scores - y.masked_fill(is_zero, 1.0).log_(), None, None).mul_(level)
        return torch.where(is_zero, (rate * scores).exp_().mul_(2 / rate), values) if rate else values

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        rising, falling = self._exponentials(predictions)
        exact = 2 * ((2 - self.power) * rising + (self.power - 1) * falling)
        # At full damping no Newton step is longer than 2, however far a target lies from its mean.
        return 2 * (rising - falling), Curvature(exact.lerp(rising + falling, damping))

    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        if self.power == 2:
            return balanced(slopes.clamp(max=2.0), average)
        least = -2 * self.targets if self.power == 1 else torch.where(self.targets > 0, -math.inf, 0.0).to(slopes)
        return balanced(slopes.maximum(least), average)

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        touching = self._where_slope_is(slopes[0] / 2, predictions[0])
        return self._bregman(predictions[0] - touching, *self._exponentials(touching))

    def origin(self, average: Average) -> float:
        return math.log(float(average(self.targets)) or 1.0)

    def rounding(self, objective: float, largest_target: float) -> float:
        error = 256 * EPS * math.pow(largest_target, 1 - self.power / 2) * (1 + abs(math.log(largest_target or 1.0)))
        return error * (error + 2 * math.sqrt(objective)) + 64 * EPS * objective

    def _exponentials(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        falling = self.targets if self.power == 1 else ((1 - self.power) * scores + self.targets.log()).exp_()
        return ((2 - self.power) * scores).exp_(), falling

    def _bregman(self, moves: Tensor, rising: Tensor | None, falling: Tensor | None) -> Tensor:
        """How far the loss leaves its tangent in these moves, from a point with these exponentials. None is 1."""
        total = torch.zeros_like(moves)
        for part, rate in ((rising, 2 - self.power), (falling, 1 - self.power)):
            if rate:
                scaled = rate * moves
                above = scaled.expm1().sub_(scaled).mul_(2 / abs(rate))
                total += above if part is None else torch.where(part > 0, part * above, 0.0)
        return total

    def _where_slope_is(self, halves: Tensor, start: Tensor) -> Tensor:
        """NaN where it was not found, which proves nothing. A slope on the domain's edge is met far out."""
        y, up, down = self.targets, 2 - self.power, self.power - 1
        if not down:
            return (y + halves).clamp_(min=_LEAST).log_()
        if not up:
            return y.log() - (1 - halves).clamp_(min=_LEAST).log_()
        # In logarithms the equation is convex or concave throughout, so Newton's method converges from anywhere.
        logs, scores = y.log(), start
        surplus, deficit = torch.where(y > 0, halves.relu(), halves.clamp(min=_LEAST)).log(), (-halves).relu().log()
        for _ in range(_MAX_ROOT_STEPS):
            rising, falling = up * scores, logs - down * scores
            left, right = deficit.logaddexp(rising), surplus.logaddexp(falling)
            step = (left - right) / (up * (rising - left).exp() + down * (falling - right).exp())
            scores, found = scores - step, step.abs() < 1e-9
            if bool(found.all()):
                break
        return torch.where(found, scores, math.nan)
