"""Preconditioned L-BFGS, which goes first where a Hessian costs many passes over the features.

It gets as much work as the other methods would need, and leaves them what it cannot finish. A risk with kinks is
smoothed around its last worst case, as in `run_proximal_point`.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from seawall.losses import Kinked
from seawall.risks.sets import Tilt
from seawall.solvers.newton._history import History
from seawall.solvers.newton._line_search import Line
from seawall.solvers.newton._preconditioner import Preconditioner
from seawall.solvers.objective import MAX_FAILED_PROOFS, Point, Problem, Progress

LEAST_HESSIAN_WORK = 5  # in passes over the features. Below it Newton's method is quicker
# The budget: as many passes as the Hessians that the other methods usually need.
_HESSIANS_IF_SMOOTH, _HESSIANS_AT_KINKS, _MAX_STEPS = 5, 15, 1000
STEPS_PER_ITERATION = 10  # as max_iter counts them
# The proximal weight starts at this share of the risk, over the largest ratio or this limit on it.
_FIRST_SHARE, _MAX_RATIO = 0.5, 30
_SLOW, _NARROWING = 0.5, 0.6  # a round that leaves more than this share of the smoothing error narrows the next
_FLOAT32_GAP = 3e-7  # at a kink the losses' rounding counts in full, so float32 gets no nearer than this


def suits_quasi_newton(problem: Problem) -> bool:
    is_plain = not (problem.penalty.l1 or problem.ambiguity.is_coupled or isinstance(problem.loss, Kinked))
    return is_plain and problem.work.hessian >= LEAST_HESSIAN_WORK


def step_budget(problem: Problem) -> int:
    hessians = _HESSIANS_AT_KINKS if _has_kinks(problem) else _HESSIANS_IF_SMOOTH
    return int(min(problem.work.hessian * hessians, _MAX_STEPS))


def _has_kinks(problem: Problem) -> bool:
    return problem.ambiguity.can_recentre and not (problem.ambiguity.is_mean or problem.ambiguity.penalty)


def run_quasi_newton(progress: Progress, point: Point) -> None:
    """Iterate until the fit is certified, or until a Hessian has the better chance."""
    surrogate, history = _Surrogate(progress, point), History(point.parameters)
    if surrogate.has_kinks:
        point = surrogate.centre_on(point, point.tilt._replace(ratios=torch.ones_like(point.losses)))
    preconditioner, gradient = Preconditioner(surrogate.exact, point), _gradient(surrogate.exact, point)
    failed_proofs = 0
    for step in range(step_budget(progress.problem)):
        if step % STEPS_PER_ITERATION == 0:
            progress.iterations += 1
        direction = -history.solve(gradient.view(1, -1), preconditioner.solve).view_as(gradient)
        moves, promise = surrogate.exact.design.predict(direction), -float((gradient * direction).sum())
        point, length, decrement = Line(surrogate.smooth, point, direction, moves, promise).search(refines=True)
        error = surrogate.offer(point)
        before, gradient = gradient, _gradient(surrogate.exact, point)
        history.add(length * direction, gradient - before, decrement)

        unproved = progress.gap_from(point, gradient)
        if error + unproved * 4**failed_proofs <= 0.9 * progress.allowed_gap:
            progress.certify(progress.reevaluate(point.parameters), point.tilt.ratios, thorough=False)
            failed_proofs += 1
        if progress.finished or failed_proofs >= MAX_FAILED_PROOFS:
            return
        preconditioner.refresh(point, history, progress.allowed_gap)
        if surrogate.needs_float64(error + unproved, is_stuck=length == 0 or failed_proofs > 0):
            point = surrogate.to_float64(point)
        elif error > progress.allowed_gap / 2 and decrement <= point.tilt.cost:
            point = surrogate.next_round(point, error)
        elif length == 0:
            return
        else:
            continue
        gradient = _gradient(surrogate.exact, point)


class _Surrogate:
    """What the steps minimise: the problem with its features in float32 at first, and any kinks smoothed."""

    def __init__(self, progress: Progress, point: Point) -> None:
        self._progress, problem, ambiguity = progress, progress.problem, progress.problem.ambiguity
        self.exact = self.smooth = replace(problem, design=problem.design.in_float32())
        self.has_kinks = _has_kinks(problem)
        largest_ratio = min(ambiguity.max_ratio, len(point.losses), _MAX_RATIO)
        self._weight = _FIRST_SHARE * abs(point.risk - problem.floor) / largest_ratio or 1.0
        self._last_error = math.inf

    def centre_on(self, point: Point, tilt: Tilt) -> Point:
        self.smooth = self.exact.under(self.exact.ambiguity.recentred(tilt, self._weight))
        return self.smooth.revalued(point)

    def next_round(self, point: Point, error: float) -> Point:
        if error > _SLOW * self._last_error:
            self._weight *= _NARROWING
        self._last_error = error
        return self.centre_on(point, point.tilt)

    def offer(self, point: Point) -> float:
        """Report a point of the smooth version at its real objective, and return the smoothing error."""
        if not self.has_kinks:
            self._progress.offer(point)
            return 0.0
        exact = self.exact.revalued(point)
        self._progress.offer(exact)
        return exact.risk - self.exact.mean(point.tilt.ratios * point.losses)

    def needs_float64(self, gap: float, *, is_stuck: bool) -> bool:
        if self.exact.design is self._progress.problem.design:
            return False
        return is_stuck or (self.has_kinks and gap < _FLOAT32_GAP * self._progress.above_floor)

    def to_float64(self, point: Point) -> Point:
        progress = self._progress
        self.exact, self.smooth = progress.problem, progress.problem.under(self.smooth.ambiguity)
        progress.reevaluate(progress.best.parameters)
        return self.smooth.point(point.parameters)


def _gradient(problem: Problem, point: Point) -> Tensor:
    slopes = problem.loss.derivatives(point.predictions)[0]
    return problem.gradient(point.parameters, slopes, problem.base * point.tilt.ratios)
