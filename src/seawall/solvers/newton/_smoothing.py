"""CVaR on many rows: Newton's method on versions of it that are smoothed less and less.

So many rows lie near the threshold that a narrow ramp, in place of the worst case's jump, still gives a good Hessian.
The ramp's ratios belong to CVaR's set, so they prove a bound on CVaR itself. This takes fewer passes and half the
memory of the interior-point method, which remains for what it cannot finish.
"""

import math

from seawall.solvers.newton._newton import adapt_damping, newton_step
from seawall.solvers.objective import Problem, Progress

_TAIL_ROWS_FOR_EACH_PARAMETER = 80
_STEPS_ALLOWED = 25
_SHORT_STEPS_ALLOWED = 3
_NARROWING = 0.15


def suits_smoothing(problem: Problem) -> bool:
    ambiguity, parameters = problem.ambiguity, problem.loss.outputs * problem.design.width
    can_smooth = not ambiguity.is_mean and ambiguity.smoothed(1.0) is not None
    return can_smooth and problem.design.all_rows / ambiguity.max_ratio >= _TAIL_ROWS_FOR_EACH_PARAMETER * parameters


def run_smoothing(progress: Progress) -> None:
    """Iterate until the fit is certified, or until the interior-point method has the better chance."""
    problem, cap = progress.problem, progress.problem.ambiguity.max_ratio
    point = problem.point(progress.best.parameters)
    penalty, damping, short_steps = 0.2 * (point.risk - point.tilt.threshold) / cap, 0.1, 0
    smooth = None
    for _ in range(_STEPS_ALLOWED):
        if progress.finished or short_steps >= _SHORT_STEPS_ALLOWED or not penalty > 0:
            return
        if smooth is None:
            smooth = problem.under(problem.ambiguity.smoothed(penalty) or problem.ambiguity)
            point = smooth.point(point.parameters, point.predictions)
        point, length, decrement = newton_step(smooth, point, damping)
        progress.iterations += 1
        damping, short_steps = adapt_damping(damping, length), short_steps + (length < 0.1)

        exact = problem.mean(problem.ambiguity.tilt(point.losses, problem.distribution).ratios * point.losses)
        progress.offer(point._replace(objective=point.objective - point.risk + exact))
        blur = exact - point.risk - point.tilt.cost  # what the ramp leaves unproved; it falls as the width squared
        if blur > progress.allowed_gap / 2:
            if decrement <= 30 * blur:
                penalty, smooth = penalty * max(_NARROWING, math.sqrt(progress.allowed_gap / (4 * blur))), None
        elif decrement <= progress.allowed_gap / 4:
            progress.certify(progress.afresh(point.parameters), point.tilt.ratios, thorough=True)
