"""The best point and the best bound so far, which every method reports to."""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall._core import time_is_up
from seawall.losses import EPS
from seawall.solvers.objective._certificate import Tangents, lower_bound
from seawall.solvers.objective._problem import Point, Problem

_FEWEST_STEPS = 3  # however little time there is


class Best(NamedTuple):
    """A point without its rows, which are most of a large fit's memory."""

    parameters: Tensor
    objective: float
    prediction_range: float | None = None  # None until the objective has been evaluated afresh

    @classmethod
    def of(cls, point: Point) -> "Best":
        return cls(point.parameters, point.objective)


class Solution(NamedTuple):
    """``objective - gap`` is a proven lower bound on the optimum."""

    parameters: Tensor
    objective: float
    gap: float
    iterations: int
    converged: bool
    prediction_range: float


class Progress:
    def __init__(self, problem: Problem, start: Best, tol: float, max_iter: int) -> None:
        self.problem, self.tol, self.max_iter = problem, tol, max_iter
        self.best = start
        self.bound = problem.floor
        self.iterations = 0
        self.ratios: Tensor | None = None  # that prove the bound, for a set that ties atoms together

    @property
    def height(self) -> float:
        """The best objective above its floor, which relative gaps are measured by."""
        return abs(self.best.objective - self.problem.floor)

    @property
    def gap(self) -> float:
        return max(self.best.objective - self.bound, 0.0) + 16 * EPS * abs(self.best.objective)

    @property
    def allowed_gap(self) -> float:
        rounding = self.problem.loss.rounding(self.height, self.problem.largest_target)
        return max(self.tol * self.height, rounding + 64 * EPS * abs(self.problem.floor))

    @property
    def converged(self) -> bool:
        return self.gap <= self.allowed_gap

    @property
    def finished(self) -> bool:
        return self.converged or self.iterations >= self.max_iter or (self.iterations >= _FEWEST_STEPS and time_is_up())

    def solution(self) -> Solution:
        parameters, objective, spread = self.best
        assert spread is not None
        return Solution(parameters, objective, self.gap, self.iterations, self.converged, spread)

    def offer(self, point: Point, priced: Problem | None = None) -> None:
        """Keep ``point`` if it is the best so far. Among equals the later one is the more refined.

        ``priced`` is the problem that valued it, for a set whose risk is known only by upper bounds.
        """
        if point.objective <= self.best.objective + 4 * EPS * abs(self.best.objective):
            self.best, self.problem = Best.of(point), priced or self.problem

    def afresh(self, parameters: Tensor) -> Point:
        """The point from the features. Predictions that were updated step by step have drifted."""
        point = self.problem.point(parameters)
        if torch.equal(parameters, self.best.parameters):
            ends = map(self.problem.design.ranks.extremes, point.predictions)
            self.best = Best(parameters, point.objective, max(most - least for least, most in ends))
        return point

    def certify(
        self, fresh: Point, ratios: Tensor | None = None, tangents: Tangents | None = None, *, thorough: bool
    ) -> None:
        """Raise the bound at a point from `afresh`, with these ratios or with its own worst case."""
        wanted = self.best.objective - self.allowed_gap / 2
        ratios = fresh.tilt.ratios if ratios is None else ratios
        bound = lower_bound(self.problem, fresh, ratios, tangents, wanted=wanted, thorough=thorough)
        if self.problem.ambiguity.is_coupled and (bound > self.bound or self.ratios is None):
            self.ratios = ratios
        self.bound = max(self.bound, bound)
