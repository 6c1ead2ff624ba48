"""Mehrotra's primal-dual interior-point method, for objectives with kinks."""

from seawall.solvers.interior._duals import Duals, starting_duals
from seawall.solvers.interior._kinks import kinks_at
from seawall.solvers.interior._pieces import Pieces
from seawall.solvers.interior._saddle import Direction, Saddle, tangents_of
from seawall.solvers.newton import adapt_damping
from seawall.solvers.objective import Point, Progress

_FAILED_PROOFS_ALLOWED = 12


def run_interior_point(progress: Progress, point: Point) -> None:
    """Iterate until the fit is certified or can get no closer."""
    problem = progress.problem
    duals, damping, failed_proofs = starting_duals(problem, point), 0.1, 0
    while not progress.finished and failed_proofs < _FAILED_PROOFS_ALLOWED:
        system = Saddle(problem, point, duals, damping)
        direction = system.predict_and_correct(progress.allowed_gap)
        point, length, trust = _step(system, direction)
        progress.iterations += 1
        if length == 0:
            break
        duals, damping = duals.moved(direction.duals, length), adapt_damping(damping, trust)
        if problem.ambiguity.is_coupled:
            priced = problem.under(problem.ambiguity.priced(duals.bounds, problem.base))
            progress.offer(priced.point(point.parameters, point.predictions), priced)
        else:
            progress.offer(point)
        left = duals.complementarity(problem)
        is_near = left <= 2 * progress.allowed_gap
        settled = is_near and left + system.bend(direction) <= progress.allowed_gap / 4
        del system, direction  # twenty numbers for each row
        if is_near:
            _certify(progress, point, duals, thorough=settled)
            failed_proofs += settled
    if not progress.converged:
        _certify(progress, point, duals, thorough=True)


def _certify(progress: Progress, point: Point, duals: Duals, *, thorough: bool) -> None:
    problem, fresh = progress.problem, progress.afresh(point.parameters)
    kink = kinks_at(problem, fresh).get("loss")
    tangents = kink and tangents_of(Pieces(duals.bounds["loss"], kink.values), kink.lines)
    progress.certify(fresh, duals.ratios(problem), tangents, thorough=thorough)


def _step(system: Saddle, direction: Direction) -> tuple[Point, float, float]:
    """Go most of the way to the boundary, unless the losses leave their quadratic model before that.

    Returns the new point, the step's length, and the share of the longest step that it is.
    """
    problem, point, duals = system.problem, system.point, system.duals
    longest = min(0.99 * duals.longest_step(direction.duals, problem), 1.0)
    gap, bend, length = duals.complementarity(problem), system.bend(direction), longest
    if "loss" in system.kinks:
        parameters = point.parameters.add(direction.parameters, alpha=length)
        return problem.point(parameters, point.predictions.add(direction.predictions, alpha=length)), length, 1.0
    ratio_moves = direction.duals.bounds["floor"].room if system.ratios else system.masses.new_zeros(())
    for _ in range(40):
        predictions = point.predictions.add(direction.predictions, alpha=length)
        surprise = problem.losses(predictions) - point.losses - length * direction.losses
        masses = system.masses + length * problem.base * ratio_moves.relu()
        if problem.atom_ranks.total(masses * surprise) <= 2 * length**2 * bend + length * gap:
            parameters = point.parameters.add(direction.parameters, alpha=length)
            return problem.point(parameters, predictions), length, length / longest
        length /= 2
    return point, 0.0, 0.0
