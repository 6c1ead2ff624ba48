"""Newton's equations of the cone program at one iterate, and the bound that the iterate proves."""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall.losses import EPS, Curvature
from seawall.risks.sets import Bound
from seawall.solvers.interior import Pieces
from seawall.solvers.objective import Sketch, factored, summed_hessian
from seawall.solvers.transport._cones import equations_of, longest_step, within_cones
from seawall.solvers.transport._program import Program


class Iterate(NamedTuple):
    """Or a change of one."""

    variables: Tensor
    predictions: Tensor
    cones: list[Bound]
    pieces: Bound | None

    def moved(self, change: "Iterate", length: float) -> "Iterate":
        pieces = self.pieces.moved(change.pieces, length) if self.pieces and change.pieces else None
        return Iterate(
            self.variables.add(change.variables, alpha=length),
            self.predictions.add(change.predictions, alpha=length),
            [bound.moved(move, length) for bound, move in zip(self.cones, change.cones, strict=True)],
            pieces,
        )

    def longest_step(self, change: "Iterate") -> float:
        pairs = [pair for both in zip(self.cones, change.cones, strict=True) for pair in zip(*both, strict=True)]
        if self.pieces and change.pieces:
            pairs += [(now.view(-1, 1), move.view(-1, 1)) for now, move in zip(self.pieces, change.pieces, strict=True)]
        return min(longest_step(*pair) for pair in pairs)

    def complementarity(self, weights: Tensor) -> float:
        rows = float((self.pieces.slack * self.pieces.dual).sum(0) @ weights) if self.pieces else 0.0
        return rows + sum(float((slack * dual).sum()) for slack, dual in self.cones)


class System:
    def __init__(self, program: Program, now: Iterate, damping: float, sketch: Sketch | None) -> None:
        self.program, self.now, problem, lines = program, now, program.problem, program.lines
        self.cones = [equations_of(bound) for bound in now.cones]
        self.slopes, self.curvature = smooth_derivatives(program, now.predictions, damping)
        basis, curvature, own = program.basis, self.curvature, slice(program.multiplier)
        matrix = basis.derivatives(basis.derivatives(program.penalty_hessian()).T)
        self.pieces = None
        if lines and now.pieces:
            self.pieces = Pieces(now.pieces, program.line_moves(now.variables, now.predictions).add_(lines.offsets))
            curvature = Curvature(curvature.diagonal + self.pieces.curvature(lines.slopes, lines.slopes))
            if lines.rates is not None:
                border = basis.design.weighted_sums(
                    problem.base * self.pieces.curvature(lines.slopes, lines.rates)[None]
                )[0]
                matrix[own, own.stop], matrix[own.stop, own] = border, border
                matrix[own.stop, own.stop] += problem.base @ self.pieces.curvature(lines.rates, lines.rates)
        for constraint, cones in zip(program.constraints, self.cones, strict=True):
            scaled = basis.derivatives(cones.inverse_scaled(constraint.matrix).flatten(1))
            matrix.addmm_(scaled, scaled.T)
        if program.ball.order == 1:
            rest, padding = matrix, (0, program.size - program.multiplier) * 2
            matrix = summed_hessian(
                basis.design,
                curvature.weighted(problem.base),
                sketch,
                lambda gram, _: torch.nn.functional.pad(gram, padding).add_(rest),
            )
        self._solve = factored(matrix)

    def direction(self, product: float, affine: Iterate | None, length: float) -> Iterate:
        """Towards this product in each cone. ``affine`` is the last guess, whose second order is undone."""
        program, now = self.program, self.now
        guesses = [None] * len(self.cones) if affine is None else affine.cones
        aimed_at = zip(self.cones, cone_weights(program), guesses, strict=True)
        aims = [cones.aim(weight * product, guess, length) for cones, weight, guess in aimed_at]
        aimed = shares = None
        if self.pieces:
            target = now.variables.new_tensor(product * line_weight(now))
            if affine and affine.pieces:
                target = target - length * (affine.pieces.slack * affine.pieces.dual)
            aimed = self.pieces.aim(target)
            shares = self.pieces.shares + aimed.slack
        duals = [bound.dual + aim for bound, aim in zip(now.cones, aims, strict=True)]
        gradient = _gradient(program, now.variables, self.slopes, shares, duals)
        change = -program.basis.change(self._solve(program.basis.derivatives(gradient)))
        predictions = now.predictions  # which order 2 does not need
        if program.ball.order == 1:
            predictions = program.problem.design.predict(program.parameters(change))
        parts = zip(self.cones, aims, program.constraints, strict=True)
        cones = [cones.follow(aim, constraint.moves(change)) for cones, aim, constraint in parts]
        pieces = self.pieces.follow(aimed, program.line_moves(change, predictions)) if self.pieces and aimed else None
        return Iterate(change, predictions, cones, pieces)

    def second_order_term(self, change: Iterate) -> float:
        """The smooth loss's second-order term along a direction."""
        of_rows = (change.predictions * self.curvature.apply(change.predictions)).sum(0)
        return float(of_rows @ self.program.problem.base) / 2


def line_weight(now: Iterate) -> int:
    """For each of their lines, the rows together count as much as this many cones."""
    return len(now.variables)


def cone_weights(program: Program) -> list[int]:
    """Without lines a cone counts as much as it has entries, or the iterates slide along its edge in tiny steps."""
    return [1 if program.lines else each.matrix.shape[-1] for each in program.constraints]


def smooth_derivatives(program: Program, predictions: Tensor, damping: float) -> tuple[Tensor, Curvature]:
    if program.is_curved:
        return program.problem.loss.derivatives(predictions, damping)
    return torch.zeros_like(predictions), Curvature(torch.zeros_like(predictions))


def lower_bound(program: Program, now: Iterate, objective: float) -> float:
    """The Lagrangian lies below the objective and above its own tangent, whose least value in a box is known.

    A coefficient may take the ridge's parabola in place of the box.
    That holds for any shares and any duals in the cones. The predictions must be those of the variables.
    """
    problem, variables, shares = program.problem, now.variables, None
    duals = [within_cones(bound.dual) for bound in now.cones]
    value = program.penalty_terms(variables)[0]
    for constraint, dual in zip(program.constraints, duals, strict=True):
        value -= float((dual * (constraint.moves(variables) + constraint.offset)).sum())
    if program.is_curved:
        value += float(problem.base @ problem.loss.values(now.predictions))
    if program.lines and now.pieces:
        shares = now.pieces.slack / now.pieces.slack.sum(0)
        value += float(
            (shares * (program.line_moves(variables, now.predictions) + program.lines.offsets)).sum(0) @ problem.base
        )
    gradient = _gradient(program, variables, smooth_derivatives(program, now.predictions, 0.0)[0], shares, duals)
    if problem.design.intercept:
        # Its box is vast beside a column of large numbers. As in the other proofs, a sum's rounding counts as zero.
        usual_slope = objective / (program.residual_of(objective) or 1.0)
        of_intercepts, noise = program.parameters(gradient)[:, -1], 16 * EPS * usual_slope
        of_intercepts -= of_intercepts.clamp(-noise, noise)
        value -= noise * float(program.parameters(variables)[:, -1].abs().sum())
    falls = gradient * variables + gradient.abs() * program.box(objective)
    if program.l2:
        falls = torch.where(program.is_coefficient > 0, falls.minimum(gradient.square() / (2 * program.l2)), falls)
    return value - float(falls.sum())


def _gradient(
    program: Program, variables: Tensor, slopes: Tensor, shares: Tensor | None, duals: list[Tensor]
) -> Tensor:
    """Of the Lagrangian."""
    problem, lines, gradient = program.problem, program.lines, program.penalty_terms(variables)[1]
    if lines and shares is not None:
        slopes = slopes + (shares * lines.slopes).sum(0)
        if lines.rates is not None:
            gradient[program.multiplier] += (shares * lines.rates).sum(0) @ problem.base
    if program.ball.order == 1:
        gradient[: program.multiplier] += problem.design.weighted_sums(slopes * problem.base).flatten()
    for constraint, dual in zip(program.constraints, duals, strict=True):
        gradient -= constraint.transposed(dual)
    return gradient
