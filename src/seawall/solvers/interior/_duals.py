"""The interior-point method's variables beside the parameters.

Each inequality has a *room* and a *price*, whose product is driven to zero. With t the worst case's ratios they are
"floor" (t, below), "cap" (max_ratio - t, above) and "ball" (slack, multiplier).
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.solvers.objective import Point, Problem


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

    def longest_step(self, change: "Duals", problem: Problem) -> float:
        """The length at which the first room or price reaches 0."""
        rates = [
            (move / value).min()
            for name, bound in self.bounds.items()
            for value, move in zip(bound, change.bounds[name], strict=True)
            if value.numel()
        ]
        fastest = -problem.atom_ranks.extremes(torch.stack(rates) if rates else torch.empty(0))[0]
        return 1 / fastest if fastest > 0 else math.inf

    def complementarity(self, problem: Problem) -> float:
        """The duality gap that the barriers leave."""
        products = (room * price for room, price in self.bounds.values())
        return sum(problem.mean(product) if product.ndim else float(product) for product in products)


def starting_duals(problem: Problem, point: Point) -> Duals:
    """The base distribution, with prices that balance its losses and keep clear of zero."""
    ambiguity, losses = problem.ambiguity, point.losses
    mean = problem.mean(losses)
    margin = max(point.risk - mean, 0.1 * point.risk, 1e-3 * point.objective)
    ratios, bounds = torch.ones_like(losses), {}
    if math.isfinite(ambiguity.max_ratio):
        threshold = point.tilt.threshold
        room = ambiguity.max_ratio - 1
        bounds["cap"] = Bound(ratios * room, (losses - threshold).relu() + margin / room)
        bounds["floor"] = Bound(ratios, (threshold - losses).relu() + margin)
        threshold += margin - margin / room
    else:
        threshold = problem.atom_ranks.extremes(losses)[1] + margin
        bounds["floor"] = Bound(ratios, threshold - losses)
    if ambiguity.radius is not None:
        level = problem.mean(bounds["floor"].price)
        bounds["ball"] = Bound(losses.new_tensor(ambiguity.radius), losses.new_tensor(level / ambiguity.radius))
    return Duals(threshold, bounds)
