"""Newton's equations for the worst case, given how the losses move.

With p the atoms' probabilities and t their ratios, the optimum satisfies

    l - threshold - force(t) + below - above - links' prices = 0,    sum p t = 1,

and for a budget excess(t) + slack = 0. All sums are weighted by p, so that integer weights and repeated rows give the
same iterates.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.sets import Bound
from seawall.solvers.interior._duals import Duals
from seawall.solvers.objective import Problem, Response

_NAMES = ("floor", "cap", "budget", "links")


class Aim(NamedTuple):
    """What a step must undo, if no loss moves."""

    targets: dict[str, Tensor]
    push: Tensor
    residuals: Tensor


class Ratios:
    def __init__(self, problem: Problem, losses: Tensor, duals: Duals, compliance: Tensor | None) -> None:
        self._problem, self._bounds = problem, {name: each for name, each in duals.bounds.items() if name in _NAMES}
        base, bounds, ambiguity = problem.base, self._bounds, problem.ambiguity
        force, resistance, scores, self._excess_budget = ambiguity.barriers(bounds, problem.distribution)
        self._imbalance = losses - duals.threshold - force
        del force  # a number for each row
        resistance = sum((price / room for name, (room, price) in bounds.items() if name in _NAMES[:2]), resistance)
        assert isinstance(resistance, Tensor)
        self._excess_mass = problem.atom_ranks.sum((base * bounds["floor"].room).sum()) - 1
        slack = 0.0 if scores is None else float(bounds["budget"].room / bounds["budget"].price)
        stiffness = base / (resistance if compliance is None else resistance + base * compliance)
        self.response = Response.of(ambiguity.coupled(stiffness, bounds, base), scores, problem.atom_ranks, slack, base)

    def aim(self, targets: dict[str, Tensor]) -> Aim:
        """Towards the given products of room and price."""
        bounds, residuals = self._bounds, self._excess_mass[None]
        push = self._imbalance + targets["floor"] / bounds["floor"].room
        if "cap" in bounds:
            push -= targets["cap"] / bounds["cap"].room
        if "links" in bounds:
            push -= self._problem.ambiguity.link_forces(targets["links"] / bounds["links"].room) / self._problem.base
        if "budget" in bounds:
            distance = self._excess_budget + targets["budget"] / bounds["budget"].price
            residuals = torch.stack([self._excess_mass, distance - self.response.centre * self._excess_mass])
        return Aim(targets, push, residuals)

    def mass_moves(self, aim: Aim) -> Tensor:
        return self.response.solve(aim.push, aim.residuals)[0]

    def follow(self, aim: Aim, losses: Tensor) -> Duals:
        """The whole change, once the losses' moves are known."""
        mass_moves, dual_moves = self.response.solve(aim.push.add_(losses), aim.residuals)
        ratios, threshold, changes = mass_moves.div_(self._problem.base), float(dual_moves[0]), {}
        for name, (room, price) in self._bounds.items():
            if name == "budget":
                threshold -= self.response.centre * float(dual_moves[1])
                changes[name] = Bound((aim.targets[name] - room * dual_moves[1]) / price - room, dual_moves[1])
            else:
                move = ratios if name == "floor" else -ratios
                move = self._problem.ambiguity.link_rises(move) if name == "links" else move
                changes[name] = Bound(
                    move, (aim.targets[name] / room).sub_(price).addcmul_(price / room, move, value=-1)
                )
        return Duals(threshold, changes)
