"""Newton's equations for the worst case, given how the losses move.

With p the atoms' probabilities and t their ratios, the optimum satisfies

    l - threshold - gradient(t) + the floor's dual - the cap's dual - the links' duals = 0,    sum p t = 1,

and for a budget excess(t) + slack = 0. All sums are weighted by p, so that integer weights and repeated rows give the
same iterates.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.sets import Bound
from seawall.solvers.interior._duals import PER_ATOM, Duals
from seawall.solvers.objective import Problem, Response

_NAMES = (*PER_ATOM, "budget", "links")


class Aim(NamedTuple):
    """What a step must undo, if no loss moves."""

    targets: dict[str, Tensor]
    forcing: Tensor
    residuals: Tensor


class RatioEquations:
    """`aim` fixes the targets, and `follow` completes the step once the parameters' part is solved."""

    def __init__(self, problem: Problem, losses: Tensor, duals: Duals, regularisation: Tensor | None) -> None:
        self._problem, self._bounds = problem, {name: each for name, each in duals.bounds.items() if name in _NAMES}
        base, bounds, ambiguity = problem.base, self._bounds, problem.ambiguity
        gradient, curvature, scores, self._excess_budget = ambiguity.barriers(bounds, problem.distribution)
        self._imbalance = losses - duals.threshold - gradient
        del gradient  # a number for each row
        curvature = sum((dual / slack for name, (slack, dual) in bounds.items() if name in PER_ATOM), curvature)
        assert isinstance(curvature, Tensor)
        self._excess_mass = problem.atom_ranks.sum((base * bounds["floor"].slack).sum()) - 1
        ball_term = 0.0 if scores is None else float(bounds["budget"].slack / bounds["budget"].dual)
        stiffness = base / (curvature if regularisation is None else curvature + base * regularisation)
        self.response = Response.of(
            ambiguity.coupled(stiffness, bounds, base), scores, problem.atom_ranks, ball_term, base
        )

    def aim(self, targets: dict[str, Tensor]) -> Aim:
        """Towards the given products of slack and dual."""
        bounds, residuals = self._bounds, self._excess_mass[None]
        forcing = self._imbalance + targets["floor"] / bounds["floor"].slack
        if "cap" in bounds:
            forcing -= targets["cap"] / bounds["cap"].slack
        if "links" in bounds:
            link_duals = targets["links"] / bounds["links"].slack
            forcing -= self._problem.ambiguity.link_transpose(link_duals) / self._problem.base
        if "budget" in bounds:
            distance = self._excess_budget + targets["budget"] / bounds["budget"].dual
            residuals = torch.stack([self._excess_mass, distance - self.response.centre * self._excess_mass])
        return Aim(targets, forcing, residuals)

    def mass_moves(self, aim: Aim) -> Tensor:
        return self.response.solve(aim.forcing, aim.residuals)[0]

    def follow(self, aim: Aim, losses: Tensor) -> Duals:
        """The whole change, once the losses' moves are known."""
        mass_moves, dual_moves = self.response.solve(aim.forcing.add_(losses), aim.residuals)
        ratios, threshold, changes = mass_moves.div_(self._problem.base), float(dual_moves[0]), {}
        for name, (slack, dual) in self._bounds.items():
            if name == "budget":
                threshold -= self.response.centre * float(dual_moves[1])
                changes[name] = Bound((aim.targets[name] - slack * dual_moves[1]) / dual - slack, dual_moves[1])
            else:
                move = ratios if name == "floor" else -ratios
                if name == "links":
                    move = self._problem.ambiguity.link_differences(move)
                dual_move = (aim.targets[name] / slack).sub_(dual).addcmul_(dual / slack, move, value=-1)
                changes[name] = Bound(move, dual_move)
        return Duals(threshold, changes)
