"""Newton steps on the optimality conditions of the parameters and the worst case together.

With p the atoms' probabilities and t their ratios, the optimum satisfies

    sum p t grad(l) + grad(penalty) = 0,    l - threshold - force(t) + below - above = 0,    sum p t = 1,

and for a budget excess(t) + slack = 0. All sums are weighted by p, so that integer weights and repeated rows give the
same iterates.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.sets import Bound
from seawall.solvers.interior._duals import Duals
from seawall.solvers.objective import Hessian, Point, Problem, Response, inverse_of, is_matrix_free, least_compliance


class Direction(NamedTuple):
    parameters: Tensor
    predictions: Tensor
    losses: Tensor
    duals: Duals


class Saddle:
    """The optimality conditions, linearised at one iterate and reduced to the parameters."""

    def __init__(self, problem: Problem, point: Point, duals: Duals, damping: float) -> None:
        self.problem, self.point, self.duals = problem, point, duals
        base, bounds = problem.base, duals.bounds
        force, resistance, scores, self.excess_budget = problem.ambiguity.barriers(bounds, problem.distribution)
        self.masses, self.imbalance = base * bounds["floor"].room, point.losses - duals.threshold - force
        resistance = sum((price / room for name, (room, price) in bounds.items() if name != "budget"), resistance)
        self.excess_mass = problem.atom_ranks.sum(self.masses.sum()) - 1
        slack = 0.0 if scores is None else float(bounds["budget"].room / bounds["budget"].price)
        del force  # a number for each row
        slopes, curvature = problem.loss.derivatives(point.predictions, damping)
        if is_matrix_free(problem):
            ample = problem.loss.derivatives(point.predictions, damping=1.0)[1]
            resistance += base * least_compliance(Hessian(problem, point, self.masses, slopes, ample))
        self.response = Response.of(base / resistance, scores, problem.atom_ranks, slack)
        self.hessian = Hessian(problem, point, self.masses, slopes, curvature, self.response)
        self.solve = inverse_of(self.hessian, accuracy=1e-3)

    def predict_and_correct(self, allowed_gap: float) -> Direction:
        duals, problem = self.duals, self.problem
        gap = duals.complementarity(problem)
        affine = self._direction(dict.fromkeys(duals.bounds, self.masses.new_zeros(())))
        length = min(duals.longest_step(affine.duals, problem), 1.0)
        reached = duals.moved(affine.duals, length).complementarity(problem)
        # The barriers must not vanish while the parameters are still far from stationary, or the steps jam.
        lagging = min(gap, 0.1 * self.bend(affine))
        target = max(gap * min(reached / gap, 1.0) ** 3, lagging, allowed_gap / 50) / len(duals.bounds)
        targets = {name: target - length * room * price for name, (room, price) in affine.duals.bounds.items()}
        del affine
        return self._direction(targets)

    def bend(self, direction: Direction) -> float:
        """The losses' second-order term along a direction."""
        moves = direction.predictions
        return self.problem.design.ranks.total(moves * self.hessian.curvature.apply(moves)) / 2

    def _direction(self, targets: dict[str, Tensor]) -> Direction:
        """The Newton step towards the given products of room and price."""
        problem, bounds, response = self.problem, self.duals.bounds, self.response
        aimed_prices = {name: targets[name] / bounds[name].room for name in bounds}
        push = self.imbalance + aimed_prices["floor"] - aimed_prices.get("cap", 0.0)
        residuals = self.excess_mass[None]
        if "budget" in bounds:
            distance = self.excess_budget + targets["budget"] / bounds["budget"].price
            residuals = torch.stack([self.excess_mass, distance - response.centre * self.excess_mass])
        masses = response.solve(push, residuals)[0].add_(self.masses)
        parameters = -self.solve(problem.gradient(self.point.parameters, self.hessian.slopes, masses))
        del masses
        predictions = problem.design.predict(parameters)
        losses = self.hessian.loss_moves(predictions)
        mass_moves, dual_moves = response.solve(push.add_(losses), residuals)

        ratios, threshold, changes = mass_moves.div_(problem.base), float(dual_moves[0]), {}
        for name, (room, price) in bounds.items():
            if name == "budget":
                threshold -= response.centre * float(dual_moves[1])
                changes[name] = Bound((targets[name] - room * dual_moves[1]) / price - room, dual_moves[1])
            else:
                move = ratios if name == "floor" else -ratios
                changes[name] = Bound(move, aimed_prices[name].sub_(price).addcmul_(price / room, move, value=-1))
        return Direction(parameters, predictions, losses, Duals(threshold, changes))
