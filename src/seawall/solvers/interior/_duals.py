"""The interior-point method's variables beside the parameters. The set names its bounds."""

import math
from typing import NamedTuple

import torch

from seawall.risks.sets import Bound
from seawall.solvers.objective import Point, Problem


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
    risk, objective = point.risk - problem.floor, point.objective - problem.floor
    margin = max(point.risk - problem.mean(point.losses), 0.1 * risk, 1e-3 * objective)
    return Duals(*problem.ambiguity.first_bounds(point.losses, problem.distribution, point.tilt, margin))
