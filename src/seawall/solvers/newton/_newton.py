"""Damped Newton on the objective itself, for as long as that is smooth enough."""

from torch import Tensor

from seawall.solvers.newton._line_search import Step, line_search
from seawall.solvers.objective import (
    STEP_ACCURACY,
    Hessian,
    Point,
    PooledResponse,
    Problem,
    Progress,
    Response,
    stepper_of,
)

FIRST_DAMPING = 0.1  # see `Loss.derivatives`
# Any of these is the sign of a kink nearby, at which the interior-point method takes over.
_SHORT_LENGTH, MAX_SHORT_STEPS = 0.3, 3
MAX_SMOOTH_STEPS = 25
_FAILED_PROOFS_AT_A_KINK = 3


def run_newton(progress: Progress, point: Point) -> None:
    """Iterate until the fit is certified, or until the interior-point method has the better chance."""
    problem = progress.problem
    only_method = problem.ambiguity.is_mean
    short_steps, failed_proofs, damping = 0, 0, FIRST_DAMPING
    while not progress.finished and (only_method or point.tilt.scores is not None):
        point, length, decrement = newton_step(problem, point, damping)
        progress.iterations += 1
        progress.offer(point)
        above_floor = max(progress.above_floor, progress.allowed_gap)
        # In the quadratic phase, what a full step leaves is about the square of what it found.
        if length == 0 or decrement * min(decrement / above_floor, 1.0) <= progress.allowed_gap:
            settled = length == 0 or decrement <= progress.allowed_gap
            point = progress.reevaluate(point.parameters)
            progress.certify(point, thorough=settled)
            if settled:
                failed_proofs += 1
        damping = adapt_damping(damping, length)
        if length < _SHORT_LENGTH:
            short_steps += 1
        struggling = short_steps >= MAX_SHORT_STEPS or progress.iterations >= MAX_SMOOTH_STEPS
        if length == 0 or (not only_method and (struggling or failed_proofs >= _FAILED_PROOFS_AT_A_KINK)):
            return


def adapt_damping(damping: float, length: float) -> float:
    """Trust the loss's own curvature more after a full step, and less after a short one."""
    return max(damping / 10, 1e-12) if length == 1 else min(damping / max(length, 0.03), 1.0)


def newton_step(problem: Problem, point: Point, damping: float) -> Step:
    return line_search(problem, point, *_direction(problem, point, damping))


def _direction(problem: Problem, point: Point, damping: float) -> tuple[Tensor, float]:
    """Newton's direction and decrement."""
    masses = problem.base * point.tilt.ratios
    slopes, curvature = problem.loss.derivatives(point.predictions, damping)
    gradient = problem.gradient(point.parameters, slopes, masses)
    stiffness = problem.ambiguity.stiffness(point.tilt, problem.base)
    response: Response | PooledResponse | None = None
    if stiffness is not None and point.tilt.pools is not None:
        response = PooledResponse(stiffness[0], point.tilt.pools)
    elif stiffness is not None:
        response = Response.of(*stiffness, problem.atom_ranks, 0.0, masses)
    hessian = Hessian(problem, point, masses, slopes, curvature, response)
    del masses, curvature  # a number for each row
    direction = stepper_of(hessian, STEP_ACCURACY)(point.parameters, gradient)
    decrement = -float((gradient * direction).sum())
    if problem.penalty.l1:
        growth = ((point.parameters + direction).abs() - point.parameters.abs())[:, : problem.design.features]
        decrement -= problem.penalty.l1 * float(growth.sum())
    return direction, decrement
