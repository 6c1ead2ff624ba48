"""Losses of a residual."""

import math

import torch
from torch import Tensor

from seawall.losses._loss import EPS, Average, Curvature, Loss


class Squared(Loss):
    """(y - prediction)^2."""

    name = "squared"

    def __init__(self, targets: Tensor) -> None:
        self.targets = targets

    def values(self, predictions: Tensor) -> Tensor:
        return (predictions[0] - self.targets).square_()

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        return 2 * (predictions - self.targets), Curvature(predictions.new_tensor(2.0).expand_as(predictions))

    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        return slopes if average is None else slopes - average(slopes)

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        return (predictions[0] - self.targets - slopes[0] / 2).square_()

    def rounding(self, objective: float, largest_target: float) -> float:
        error = 256 * EPS * largest_target  # of one residual
        return error * (error + float(self._slope_at(objective))) + 64 * EPS * objective

    def _slope_at(self, loss: float) -> float:
        return 2 * math.sqrt(max(loss, 0.0))


class Huber(Squared):
    """The squared loss up to a residual of ``delta``, and its tangent beyond."""

    name = "huber"

    def __init__(self, targets: Tensor, delta: float) -> None:
        super().__init__(targets)
        self.delta, self.max_slope = delta, 2 * delta

    def values(self, predictions: Tensor) -> Tensor:
        residuals = predictions[0] - self.targets
        inner = residuals.clamp(-self.delta, self.delta)
        return inner * (2 * residuals - inner)

    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        residuals = predictions - self.targets
        sizes = residuals.abs()
        # At full damping this is the parabola that touches the loss from above.
        curvature = torch.where(sizes <= self.delta, 2.0, 2 * damping * self.delta / sizes)
        return 2 * residuals.clamp(-self.delta, self.delta), Curvature(curvature)

    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        max_slope = self.max_slope
        slopes = slopes.clamp(-max_slope, max_slope)
        if average is None:
            return slopes
        mean = float(average(slopes))
        return (slopes - mean) * (max_slope / (max_slope + abs(mean)))

    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        residuals = predictions[0] - self.targets
        inner = residuals.clamp(-self.delta, self.delta)
        shortfall = inner - slopes[0] / 2
        return shortfall * (shortfall + 2 * (residuals - inner))

    def _slope_at(self, loss: float) -> float:
        return min(super()._slope_at(loss), 2 * self.delta)
