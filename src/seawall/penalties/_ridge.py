"""The ridge."""

import math

import torch
from torch import Tensor

from seawall.penalties._penalty import Penalty


class Ridge(Penalty):
    """``strength / 2 * |coefficients|^2``."""

    def __init__(self, strength: float) -> None:
        self.strength = strength

    def value(self, coefficients: Tensor) -> float:
        return float((self.strength * coefficients.square()).sum()) / 2

    def gradient(self, coefficients: Tensor) -> Tensor:
        return self.strength * coefficients

    def curvature(self, coefficients: Tensor) -> Tensor:
        return torch.full_like(coefficients, self.strength)

    def gap(self, coefficients: Tensor, residual: Tensor, ceiling: float) -> float:
        if self.strength == 0:
            return math.inf if bool(residual.any()) else 0.0
        return float(residual.square().sum()) / (2 * self.strength)
