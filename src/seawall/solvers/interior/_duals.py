"""The interior-point method's variables beside the parameters. The set names its bounds."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.sets import Bound
from seawall.solvers.interior._kinks import first_pieces, kinks_at
from seawall.solvers.objective import Point, Problem

PER_ATOM = ("floor", "cap")  # the bounds on each ratio. They count by the atoms' probabilities
_LEAST_RATIO, _LEAST_SUBGROUP_RATIO = 0.1, 1e-4


class Duals(NamedTuple):
    """The variables beside the parameters, or a change of them. The ratios are ``bounds["floor"].slack``."""

    threshold: float
    bounds: dict[str, Bound]

    def ratios(self, problem: Problem) -> Tensor:
        """The mean's set has no bounds."""
        return self.bounds["floor"].slack if "floor" in self.bounds else torch.ones_like(problem.base)

    def moved(self, change: "Duals", length: float) -> "Duals":
        bounds = {name: bound.moved(change.bounds[name], length) for name, bound in self.bounds.items()}
        return Duals(self.threshold + length * change.threshold, bounds)

    def longest_step(self, change: "Duals", problem: Problem) -> float:
        """The length at which the first slack or dual reaches 0."""
        rates = [
            (move / value).min()
            for name, bound in self.bounds.items()
            for value, move in zip(bound, change.bounds[name], strict=True)
            if value.numel()
        ]
        fastest = -problem.design.ranks.extremes(torch.stack(rates) if rates else problem.base[:0])[0]
        return 1 / fastest if fastest > 0 else math.inf

    def complementarity(self, problem: Problem) -> float:
        """The duality gap that the barriers leave."""
        total = 0.0
        for name, (slack, dual) in self.bounds.items():
            if name == "loss":
                total += problem.mean(self.ratios(problem) * problem.gather((slack * dual).sum(0)))
            elif name in PER_ATOM:
                total += problem.mean(slack * dual)
            else:
                total += float((slack * dual).sum())
        return total

    def product_for(self, name: str, gap: float, problem: Problem) -> Tensor | float:
        """The product of each slack and dual at which a bound leaves this gap."""
        if name in PER_ATOM:
            return gap
        slack = self.bounds[name].slack
        if name != "loss":
            return gap / slack.numel()
        if "floor" not in self.bounds:
            return gap / len(slack)
        # A row's kink counts by its ratio. That of a row without weight stays blunt, or it would block the steps.
        ratios, least = self.ratios(problem), _LEAST_RATIO
        if problem.groups is not None:
            ratios, least = problem.spread(problem.base * ratios) / problem.spread(problem.base), _LEAST_SUBGROUP_RATIO
        return gap / len(slack) / ratios.clamp(min=least)


def starting_duals(problem: Problem, point: Point) -> Duals:
    """The base distribution, with duals that balance its losses and keep clear of zero."""
    risk, objective = point.risk - problem.floor, point.objective - problem.floor
    margin = max(point.risk - problem.mean(point.losses), 0.1 * risk, 1e-3 * objective)
    threshold, bounds = 0.0, dict[str, Bound]()
    if not problem.ambiguity.is_mean:
        threshold, bounds = problem.ambiguity.first_bounds(point.losses, problem.distribution, point.tilt, margin)
    for name, kink in kinks_at(problem, point).items():
        bounds[name] = first_pieces(kink.values, objective / (1 if name == "loss" else len(kink.place)))
    return Duals(threshold, bounds)
