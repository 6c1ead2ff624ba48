"""CVaR on many rows: Newton's method on versions of it that are smoothed less and less.

So many rows lie near the threshold that a narrow ramp, in place of the worst case's jump, still gives a good Hessian.
The ramp's ratios belong to CVaR's set, so they prove a bound on CVaR itself. This takes fewer passes and half the
memory of the interior-point method, which remains for what it cannot finish.
"""

import math

from torch import Tensor

from seawall.risks import Ambiguity, Chi2
from seawall.risks.sets import Base
from seawall.solvers.newton._newton import adapt_damping, newton_step
from seawall.solvers.objective import Problem, Progress

_TAIL_ROWS_FOR_EACH_PARAMETER = 80
_STEPS_ALLOWED = 25
_SHORT_STEPS_ALLOWED = 3
_NARROWING = 0.15


class _Ramp(Chi2):
    """Chi-square on ratios up to ``cap``."""

    def __init__(self, cap: float, penalty: float) -> None:
        super().__init__(penalty=penalty)
        self.cap = cap

    @property
    def max_ratio(self) -> float:
        return self.cap

    def ratio(self, score: Tensor) -> Tensor:
        return (score + 1).clamp_(0, self.cap)

    def ratio_slope(self, score: Tensor) -> Tensor:
        return ((score > -1) & (score < self.cap - 1)).to(score.dtype)

    def _quick_tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> None:
        return None


def suits_smoothing(problem: Problem) -> bool:
    ambiguity, parameters = problem.ambiguity, problem.loss.outputs * problem.design.width
    is_cvar = ambiguity.divergence is None and 1 < ambiguity.max_ratio < math.inf
    return is_cvar and problem.design.all_rows / ambiguity.max_ratio >= _TAIL_ROWS_FOR_EACH_PARAMETER * parameters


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
            smooth = problem.under(Ambiguity(cap, _Ramp(cap, penalty)))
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
