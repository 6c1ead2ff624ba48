"""The worst case under the chi-square divergence, in a few passes over the losses.

The ratios are the losses' excess over a floor, divided by its mean. Given the rows that lie above the floor, the floor
has a closed form. So start with all rows, and solve again with those that stay above it.
"""

import math

import torch
from torch import Tensor

from seawall.risks.sets._base import Base, mean_of
from seawall.risks.sets._tilt import Tilt

_MAX_ROUNDS = 30
# Nearer to the mean than this, in divergence, a variance from raw moments has lost too many digits.
_LEAST_DISTANCE = 1e-3


def tilt_quadratic(
    losses: Tensor, base: Base, radius: float | None, penalty: float | None, most: float, spread: float
) -> Tilt | None:
    """The worst case if its optimality condition can be met to rounding, and None for the general method if not."""
    precision = torch.finfo(losses.dtype)
    tolerance, squarable = 16 * precision.eps, math.sqrt(precision.tiny) / precision.eps
    below, floor = losses - most, -spread
    excess, mass, stalls = below + spread, 1.0, 0
    for _ in range(_MAX_ROUNDS):
        first = mean_of(excess, base)
        if not (first > squarable and spread < 1 / squarable and mass > 0):
            return None
        if penalty is not None and abs(first - penalty) > tolerance * penalty:
            floor += (first - penalty) / mass
        else:
            second = mean_of(excess * excess, base)
            distance = (second / first**2 - 1) / 2
            if radius is None or abs(distance - radius) <= tolerance * (0.5 + radius):
                break
            room, variance = (1 + 2 * radius) * mass - 1, second / mass - (first / mass) ** 2
            if room < _LEAST_DISTANCE or not variance > 0:
                return None
            floor += first / mass - math.sqrt(variance / room)
        excess = torch.sub(below, floor, out=excess).relu_()
        mass, last_mass = mean_of(excess.sign(), base), mass
        stalls += mass == last_mass
        if stalls > 3:
            return None
    else:
        return None
    if distance < _LEAST_DISTANCE:
        return None
    cost = 0.0 if penalty is None else penalty * distance
    scores = below.sub_(floor + first).mul_(1 / first)
    return Tilt(excess.mul_(1 / first), cost, most + floor + first, first, scores)
