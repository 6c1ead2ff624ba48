"""Preconditioned L-BFGS, which goes first where a Hessian costs many passes over the features.

It gets as much work as the other methods would need, and leaves them what it cannot finish. A risk with kinks is
smoothed around its last worst case, as in `run_rounds`.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from seawall.losses import EPS, Kinked
from seawall.solvers.newton._line_search import line_search
from seawall.solvers.objective import Point, Problem, Progress, RoughInverse, by_class

LEAST_HESSIAN_WORK = 5  # passes
_PAIRS = 20
_STEPS_IN_AN_ITERATION = 10
_HESSIANS_IF_SMOOTH, _HESSIANS_AT_KINKS, _MOST_STEPS = 5, 15, 1000
_FIRST_REFRESH = 4  # and then at each doubling
_PROOF_DEPTH = 1e3  # how far the decrement usually falls below the gap that is proved
_FIRST_PULL, _MOST_RATIO = 0.5, 30
_SLOW, _NARROWING = 0.5, 0.6  # a round that leaves more than this share of the blur narrows the next
_FAILED_PROOFS_ALLOWED = 12
_SINGLE_GAP = 3e-7


def suits_quasi_newton(problem: Problem) -> bool:
    is_plain = not (problem.penalty.l1 or problem.ambiguity.is_coupled or isinstance(problem.loss, Kinked))
    return is_plain and problem.work.hessian >= LEAST_HESSIAN_WORK


def run_quasi_newton(progress: Progress, point: Point) -> None:
    """Iterate until the fit is certified, or until a Hessian has the better chance."""
    problem = smooth = replace(progress.problem, design=progress.problem.design.rounded())
    ambiguity = problem.ambiguity
    has_kinks = ambiguity.can_recentre and not (ambiguity.is_mean or ambiguity.penalty)
    budget = problem.work.hessian * (_HESSIANS_AT_KINKS if has_kinks else _HESSIANS_IF_SMOOTH)
    pull = _FIRST_PULL * abs(point.risk - problem.floor) / min(ambiguity.max_ratio, len(point.losses), _MOST_RATIO)
    if has_kinks:
        smooth = problem.under(ambiguity.recentred(torch.ones_like(point.losses), pull or 1.0))
        point = smooth.point(point.parameters, point.predictions)
    pairs, gradient = deque[tuple[Tensor, Tensor, float]](maxlen=_PAIRS), _gradient(problem, point)
    inverse, failed_proofs, decrements = _Preconditioner(problem, point), 0, list[float]()
    last_blur = math.inf
    for step in range(int(min(budget, _MOST_STEPS))):
        progress.iterations += step % _STEPS_IN_AN_ITERATION == 0
        if step >= _FIRST_REFRESH and step & (step - 1) == 0:
            inverse.refresh(point, step, _steps_left(decrements, progress.allowed_gap / _PROOF_DEPTH))
        direction = _direction(gradient, pairs, inverse.solve)
        point, length, decrement = line_search(smooth, point, direction, -_dot(gradient, direction), refines=True)
        exact = problem.point(point.parameters, point.predictions) if has_kinks else point
        progress.offer(exact)
        decrements.append(decrement)
        before, gradient = gradient, _gradient(problem, point)
        move, change = length * direction, gradient - before
        if (bend := _dot(move, change)) > EPS * decrement:
            pairs.append((move, change, bend))

        blur = exact.risk - problem.mean(point.tilt.ratios * point.losses) if has_kinks else 0.0
        features = slice(problem.design.features)
        unproved = problem.penalty.gap(point.parameters[:, features], gradient[:, features], progress.height)
        if blur + unproved * 4**failed_proofs <= 0.9 * progress.allowed_gap:
            progress.certify(progress.afresh(point.parameters), point.tilt.ratios, thorough=False)
            failed_proofs += 1
        if progress.finished or failed_proofs >= _FAILED_PROOFS_ALLOWED:
            return
        is_settled = blur > progress.allowed_gap / 2 and decrement <= point.tilt.cost
        # At a kink the losses' rounding counts in full, and single precision would soon be all that is left.
        is_rough = length == 0 or failed_proofs > 0 or (has_kinks and blur + unproved < _SINGLE_GAP * progress.height)
        if is_rough and problem.design is not progress.problem.design:
            problem, smooth = progress.problem, progress.problem.under(smooth.ambiguity)
            progress.afresh(progress.best.parameters)
            point = smooth.point(point.parameters)
        elif is_settled:
            pull, last_blur = pull * (_NARROWING if blur > _SLOW * last_blur else 1.0), blur
            smooth = problem.under(ambiguity.recentred(point.tilt.ratios, pull))
            point = smooth.point(point.parameters, point.predictions)
        elif length == 0:
            return
        else:
            continue
        gradient = _gradient(problem, point)


class _Preconditioner:
    """It starts cheap, and is improved where the steps that are left would pay for that."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self._problem = problem
        self._rough = RoughInverse(problem, point, is_diagonal=problem.work.shared_gram > _FIRST_REFRESH)
        self.solve = self._rough.at(point)

    def refresh(self, point: Point, taken: int, left: float) -> None:
        work = self._problem.work
        if work.class_grams < min(left / 2, 2 * taken):
            self.solve = by_class(self._problem, point)
        elif work.shared_gram < min(left / 2, (4 if self._rough.is_diagonal else 1) * taken):
            self._rough = RoughInverse(self._problem, point, is_diagonal=False)
            self.solve = self._rough.at(point)
        elif self._rough.is_diagonal:
            self.solve = self._rough.at(point)


def _steps_left(decrements: list[float], goal: float) -> float:
    """At the rate of the later half of the steps."""
    half = len(decrements) // 2
    before, now = decrements[half - 1], decrements[-1]
    return half * math.log(now / goal) / math.log(before / now) if before > now > 0 and goal > 0 else math.inf


def _gradient(problem: Problem, point: Point) -> Tensor:
    slopes = problem.loss.derivatives(point.predictions)[0]
    return problem.gradient(point.parameters, slopes, problem.base * point.tilt.ratios)


def _direction(
    gradient: Tensor, pairs: deque[tuple[Tensor, Tensor, float]], inverse: Callable[[Tensor], Tensor]
) -> Tensor:
    """Nocedal's two loops. A pair is a move, the gradient's change, and their inner product."""
    direction, shares = -gradient, []
    for move, change, bend in reversed(pairs):
        shares.append(_dot(move, direction) / bend)
        direction.sub_(change, alpha=shares[-1])
    direction = inverse(direction)
    if pairs:
        _, change, bend = pairs[-1]
        direction.mul_(bend / (_dot(change, inverse(change)) or bend))
    for move, change, bend in pairs:
        direction.add_(move, alpha=shares.pop() - _dot(change, direction) / bend)
    return direction


def _dot(first: Tensor, second: Tensor) -> float:
    return torch.vdot(first.flatten(), second.flatten()).item()
