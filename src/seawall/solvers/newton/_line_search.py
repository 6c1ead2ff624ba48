"""How far to go along a direction."""

import math
from typing import NamedTuple

from torch import Tensor

from seawall.losses import EPS
from seawall.solvers.objective import Point, Problem

MAX_BACKTRACKS = 40  # halvings, which leave 1e-12 of a step
_SUFFICIENT_DECREASE = 1e-4  # Armijo's usual constant
_MAX_PROMISE = 20  # a step that promises this many times all that lies above the floor is too long
_NEAR_ENOUGH = 1.3  # a length within this factor of the best one is not worth another evaluation
_MAX_EXTRAPOLATION = 6.0


class Step(NamedTuple):
    point: Point
    length: float  # 0 if no step lowered the objective
    decrement: float  # twice the decrease that the quadratic model expected


def line_search(problem: Problem, point: Point, direction: Tensor, decrement: float, *, refines: bool = False) -> Step:
    """Back off until the objective falls. One that ``refines`` then tries once for the line's least point."""
    if not 0 < decrement < math.inf:
        return Step(point, 0.0, 0.0)
    moves = problem.design.predict(direction)

    def at(length: float) -> Point:
        return problem.point(point.parameters.add(direction, alpha=length), point.predictions.add(moves, alpha=length))

    rounding = 8 * EPS * abs(point.objective)
    length = min(1.0, _MAX_PROMISE * abs(point.objective - problem.floor) / decrement)
    for _ in range(MAX_BACKTRACKS):
        trial = at(length)
        rise = trial.objective - point.objective
        # The least point of the parabola through what is known, as a factor on the length.
        factor = 0.0
        if math.isfinite(rise):
            factor = length * decrement / max(2 * (rise + length * decrement), rounding, 1e-300)
        if rise <= rounding - _SUFFICIENT_DECREASE * length * decrement:
            if refines and decrement > 100 * rounding and not 1 / _NEAR_ENOUGH < factor < _NEAR_ENOUGH:
                refined = length * min(factor, _MAX_EXTRAPOLATION)
                other = at(refined)
                if other.objective < trial.objective:
                    return Step(other, refined, decrement)
            return Step(trial, length if rise < 0 or decrement > rounding else 0.0, decrement)
        del trial
        length *= min(max(factor, 0.1), 0.5)
    return Step(point, 0.0, decrement)
