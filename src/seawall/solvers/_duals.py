"""The interior-point method's variables beside the parameters.

Each inequality has a *room* and a *price*, whose product is driven to zero. With t the worst case's ratios they are
"floor" (t, below), "cap" (max_ratio - t, above) and "ball" (slack, multiplier).
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.solvers._problem import Point, Problem


class Bound(NamedTuple):
    """The two sides of an inequality, or a change of them."""

    room: Tensor
    price: Tensor


class Duals(NamedTuple):
    """The variables beside the parameters, or a change of them. The ratios are ``bounds["floor"].room``."""

    threshold: float
    bounds: dict[str, Bound]

    def moved(self, change: "Duals", length: float) -> "Duals":
        bounds = {
            name: Bound(
                *(value.add(move, alpha=length) for value, move in zip(bound, change.bounds[name], strict=True))
            )
            for name, bound in self.bounds.items()
        }
        return Duals(self.threshold + length * change.threshold, bounds)

    def longest_step(self, change: "Duals") -> float:
        """The length at which the first room or price reaches 0."""
        fastest = max(
            -float((move / value).min())
            for name, bound in self.bounds.items()
            for value, move in zip(bound, change.bounds[name], strict=True)
        )
        return 1 / fastest if fastest > 0 else math.inf

    def complementarity(self, base: Tensor) -> float:
        """The duality gap that the barriers leave."""
        return sum(float((base * (room * price)).sum()) for room, price in self.bounds.values())


def starting_duals(problem: Problem, point: Point) -> Duals:
    """The base distribution, with prices that balance its losses and keep clear of zero."""
    ambiguity, losses = problem.ambiguity, point.losses
    mean = float((problem.base * losses).sum())
    margin = max(point.risk - mean, 0.1 * point.risk, 1e-3 * point.objective)
    ratios, bounds = torch.ones_like(losses), {}
    if math.isfinite(ambiguity.max_ratio):
        threshold = point.tilt.threshold
        room = ambiguity.max_ratio - 1
        bounds["cap"] = Bound(ratios * room, (losses - threshold).relu() + margin / room)
        bounds["floor"] = Bound(ratios, (threshold - losses).relu() + margin)
        threshold += margin - margin / room
    else:
        threshold = float(losses.max()) + margin
        bounds["floor"] = Bound(ratios, threshold - losses)
    if ambiguity.radius is not None:
        level = float((problem.base * bounds["floor"].price).sum())
        bounds["ball"] = Bound(losses.new_tensor(ambiguity.radius), losses.new_tensor(level / ambiguity.radius))
    return Duals(threshold, bounds)
