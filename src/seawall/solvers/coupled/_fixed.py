"""A loss that no prediction changes. Fitting it finds the worst case of given losses."""

import torch
from torch import Tensor

from seawall.losses import Average, Curvature, Loss


class Fixed(Loss):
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
