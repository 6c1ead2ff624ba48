"""What a solver needs to know of a loss."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import torch
from torch import Tensor

EPS = torch.finfo(torch.float64).eps

# A weighted mean over the rows, which are the last axis.
Average = Callable[[Tensor], Tensor]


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


class BareLoss(ABC):
    """A convex loss, bound to its targets, with as much as trees need. A *slope* is a derivative in the predictions."""

    outputs = 1
    lower_bound = 0.0  # of every row's loss
    targets: Tensor  # the rows are the last axis

    def take(self, rows: slice) -> Self:
        """The loss of some of the rows."""
        part = copy.copy(self)
        part.targets = self.targets[..., rows]
        return part

    @abstractmethod
    def values(self, predictions: Tensor) -> Tensor:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, predictions: Tensor, damping: float = 0.0) -> tuple[Tensor, Curvature]:
        """Slopes and curvature. ``damping``, up to 1, lends curvature to rows on which the loss has none."""


class Loss(BareLoss):
    """One that the solver can certify. The slopes that it can have form its conjugate's domain."""

    @abstractmethod
    def admit(self, slopes: Tensor, average: Average | None) -> Tensor:
        """Nearby slopes that the loss can have. Given ``average``, it is also 0 for them."""

    @abstractmethod
    def tangent_gaps(self, predictions: Tensor, slopes: Tensor) -> Tensor:
        """How far each loss lies above its tangent of the given slope: the Fenchel-Young gap."""

    def rounding(self, objective: float, largest_target: float) -> float:
        """The gap that rounding alone may leave at this objective."""
        return EPS * (1024 + 64 * objective)
