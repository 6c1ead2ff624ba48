"""What a solver needs to know of a loss."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

EPS = torch.finfo(torch.float64).eps


class Curvature(NamedTuple):
    """One small matrix for each row: ``diag(diagonal)`` plus ``weight * v v^T`` for each of the ``outer`` pairs."""

    diagonal: Tensor
    outer: tuple[tuple[Tensor, Tensor], ...] = ()

    def weighted(self, weights: Tensor) -> "Curvature":
        """Each row's matrix times that row's weight."""
        return Curvature(self.diagonal * weights, tuple((weight * weights, vector) for weight, vector in self.outer))

    def plus_outer(self, weights: Tensor, vectors: Tensor) -> "Curvature":
        return Curvature(self.diagonal, (*self.outer, (weights, vectors)))

    def entry(self, first: int, second: int) -> Tensor:
        """One entry of every row's matrix."""
        total = self.diagonal[first] if first == second else torch.zeros_like(self.diagonal[0])
        for weight, vector in self.outer:
            total = total.addcmul(weight * vector[first], vector[second])
        return total

    def apply(self, moves: Tensor) -> Tensor:
        """Each row's matrix times that row's column of ``moves``."""
        total = self.diagonal * moves
        for weight, vector in self.outer:
            total.addcmul_(weight * (vector * moves).sum(0), vector)
        return total


class Loss(ABC):
    """A convex loss that is never negative, bound to its targets.

    A *slope* is a derivative in the predictions. The slopes that the loss can have form its conjugate's domain.
    """

    outputs = 1

    @abstractmethod
    def values(self, predictions: Tensor) -> Tensor:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        """Slopes and curvature. ``damping``, up to 1, lends curvature to rows on which the loss has none."""

    @abstractmethod
    def admit(self, slopes: Tensor, probabilities: Tensor | None) -> Tensor:
        """Nearby slopes that the loss can have. Given probabilities, their mean under those is also 0."""

    @abstractmethod
    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        """How far each loss lies above its tangent of the given slope: the Fenchel-Young gap."""

    def rounding(self, objective: float) -> float:
        """The gap that rounding alone may leave at this objective."""
        return EPS * (1024 + 64 * objective)
