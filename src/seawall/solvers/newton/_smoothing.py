"""CVaR on many rows: Newton's method on versions of it that are smoothed less and less.

So many rows lie near the threshold that a narrow ramp, in place of the worst case's jump, still gives a good Hessian.
The ramp's ratios belong to CVaR's set, so they prove a bound on CVaR itself. This takes fewer passes and half the
memory of the interior-point method, which remains for what it cannot finish.
"""

import math

from seawall.solvers.newton._newton import FIRST_DAMPING, MAX_SHORT_STEPS, MAX_SMOOTH_STEPS, adapt_damping, newton_step
from seawall.solvers.objective import Problem, Progress

_TAIL_ROWS_PER_PARAMETER = 80  # with fewer, too few rows lie on a narrow ramp to give a Hessian
_FIRST_WIDTH = 0.2  # of the ramp, in the tail's mean excess over the threshold
_NARROWING = 0.15  # at most, in one go, so that the next version starts within Newton's reach
_SETTLED = 30  # the ramp is narrowed once the decrement is within this many smoothing errors
_SHORT_LENGTH = 0.1


def suits_smoothing(problem: Problem) -> bool:
    ambiguity, parameters = problem.ambiguity, problem.loss.outputs * problem.design.width
    can_smooth = not ambiguity.is_mean and ambiguity.smoothed(1.0) is not None
    return can_smooth and problem.design.all_rows / ambiguity.max_ratio >= _TAIL_ROWS_PER_PARAMETER * parameters


def run_smoothing(progress: Progress) -> None:
    """Iterate until the fit is certified, or until the interior-point method has the better chance."""
    problem, cap = progress.problem, progress.problem.ambiguity.max_ratio
    point = problem.point(progress.best.parameters)
    penalty = _FIRST_WIDTH * (point.risk - point.tilt.threshold) / cap
    damping, short_steps, smooth = FIRST_DAMPING, 0, None
    for _ in range(MAX_SMOOTH_STEPS):
        if progress.finished or short_steps >= MAX_SHORT_STEPS or not penalty > 0:
            return
        if smooth is None:
            smooth = problem.under(problem.ambiguity.smoothed(penalty) or problem.ambiguity)
            point = smooth.point(point.parameters, point.predictions)
        point, length, decrement = newton_step(smooth, point, damping)
        progress.iterations += 1
        damping = adapt_damping(damping, length)
        if length < _SHORT_LENGTH:
            short_steps += 1

        exact = problem.mean(problem.ambiguity.tilt(point.losses, problem.distribution).ratios * point.losses)
        progress.offer(point._replace(objective=point.objective - point.risk + exact))
        error = exact - point.risk - point.tilt.cost  # what the ramp leaves unproved; it falls as the width squared
        if error > progress.allowed_gap / 2:
            if decrement <= _SETTLED * error:
                penalty, smooth = penalty * max(_NARROWING, math.sqrt(progress.allowed_gap / (4 * error))), None
        elif decrement <= progress.allowed_gap / 4:
            progress.certify(progress.reevaluate(point.parameters), point.tilt.ratios, thorough=True)
