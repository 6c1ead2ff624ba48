"""Mehrotra's method on the cone program of a Wasserstein fit."""

from functools import partial

import torch
from torch import Tensor

from seawall.solvers.interior import first_pieces
from seawall.solvers.newton import adapt_damping
from seawall.solvers.objective import SPARE_TOLERANCE, Best, Problem, Progress, Solution, pruned
from seawall.solvers.transport._ball import Ball
from seawall.solvers.transport._cones import first_cones
from seawall.solvers.transport._program import Program
from seawall.solvers.transport._system import Iterate, System, cone_weights, lower_bound, rows_for_cones

_FAILED_PROOFS_ALLOWED = 8


def minimise_over_ball(problem: Problem, ball: Ball, features: Tensor, tol: float, max_iter: int) -> Solution:
    """``problem`` is that of the mean."""
    program = Program(problem, ball, features)
    origin = features.new_zeros(program.shape)
    progress = Progress(problem, Best(origin, _objective(program, origin)), tol * SPARE_TOLERANCE, max_iter)
    if not progress.finished:
        _iterate(program, progress, _first_iterate(program, origin, progress.best.objective))
    progress.tol, parameters = tol, progress.best.parameters
    l1 = program.l1
    if ball.norm == 1:  # the ball then acts as a lasso of this strength
        l1 += ball.radius * (problem.loss.steepest if ball.order == 1 else progress.height**0.5)
    if l1:
        parameters = pruned(progress, l1, partial(_objective, program))
    predictions = problem.design.predict(parameters)
    spread = float((predictions.amax(1) - predictions.amin(1)).max())
    progress.best = Best(parameters, program.objective(parameters, predictions), spread)
    return progress.solution()


def _objective(program: Program, parameters: Tensor) -> float:
    return program.objective(parameters, program.problem.design.predict(parameters))


def _first_iterate(program: Program, parameters: Tensor, objective: float) -> Iterate:
    variables, predictions = program.interior(parameters, objective), program.problem.design.predict(parameters)
    product = objective / len(variables)
    weighted = zip(program.constraints, cone_weights(program), strict=True)
    cones = [first_cones(each.moves(variables) + each.offset, weight * product) for each, weight in weighted]
    lines = program.lines
    pieces = lines and first_pieces(program.line_moves(variables, predictions) + lines.offsets, objective)
    return Iterate(variables, predictions, cones, pieces)


def _iterate(program: Program, progress: Progress, now: Iterate) -> None:
    problem, damping, failed_proofs = program.problem, 0.1, 0
    count = sum(weight * len(bound.room) for weight, bound in zip(cone_weights(program), now.cones, strict=True)) + (
        len(now.pieces.room) * rows_for_cones(now) if now.pieces else 0
    )
    while not progress.finished and failed_proofs < _FAILED_PROOFS_ALLOWED:
        system, gap = System(program, now, damping), now.complementarity(problem.base)
        affine = system.direction(0.0, None, 0.0)
        length = min(now.longest_step(affine), 1.0)
        reached = max(now.moved(affine, length).complementarity(problem.base), 0.0)
        target = max(gap * min(reached / gap, 1.0) ** 3, min(gap, 0.1 * system.bend(affine)), progress.allowed_gap / 8)
        change = system.direction(target / count, affine, length)
        longest = min(0.99 * now.longest_step(change), 1.0)
        length = _trusted_length(system, change, longest, gap) if program.is_curved else longest
        progress.iterations += 1
        if not (length > 0 and bool(change.variables.isfinite().all())):
            break
        now, damping = now.moved(change, length), adapt_damping(damping, length / longest)
        if now.complementarity(problem.base) <= 2 * progress.allowed_gap:
            _certify(program, progress, now)
            failed_proofs += 1
    if not progress.converged:
        _certify(program, progress, now)


def _trusted_length(system: System, change: Iterate, length: float, gap: float) -> float:
    """Shorter, if the losses leave their quadratic model."""
    problem, predictions, bend = system.program.problem, system.now.predictions, system.bend(change)
    before, slope = problem.loss.values(predictions), (system.slopes * change.predictions).sum(0)
    for _ in range(40):
        surprise = (
            problem.loss.values(torch.add(predictions, change.predictions, alpha=length)) - before - length * slope
        )
        if float(problem.base @ surprise) <= 2 * length**2 * bend + length * gap:
            return length
        length /= 2
    return 0.0


def _certify(program: Program, progress: Progress, now: Iterate) -> None:
    parameters = program.parameters(now.variables)
    fresh = now._replace(predictions=program.problem.design.predict(parameters))
    objective = program.objective(parameters, fresh.predictions)
    if objective <= progress.best.objective:
        progress.best = Best(parameters, objective)
    progress.bound = max(progress.bound, lower_bound(program, fresh, progress.best.objective))
