"""How far to go along a direction."""

import math
from typing import NamedTuple

from torch import Tensor

from seawall.losses import EPS
from seawall.solvers.objective import Point, Problem

_SUFFICIENT_DECREASE = 1e-4
_NEAR_ENOUGH, _LONGEST = 1.3, 6.0  # as factors on a length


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
    # A step that promises far more than all that lies above the floor is too long.
    length = min(1.0, 20 * abs(point.objective - problem.floor) / decrement)
    for _ in range(40):
        trial = at(length)
        rise = trial.objective - point.objective
        # The least point of the parabola through what is known, as a factor on the length.
        factor = (
            length * decrement / max(2 * (rise + length * decrement), rounding, 1e-300) if math.isfinite(rise) else 0.0
        )
        if rise <= rounding - _SUFFICIENT_DECREASE * length * decrement:
            if refines and decrement > 100 * rounding and not 1 / _NEAR_ENOUGH < factor < _NEAR_ENOUGH:
                other = at(length * min(factor, _LONGEST))
                if other.objective < trial.objective:
                    return Step(other, length * min(factor, _LONGEST), decrement)
            return Step(trial, length if rise < 0 or decrement > rounding else 0.0, decrement)
        del trial
        length *= min(max(factor, 0.1), 0.5)
    return Step(point, 0.0, decrement)
