"""The sets that limit nothing but the size of a ratio."""

import math

import torch
from torch import Tensor

from seawall.risks.sets._base import Base, extremes, mean_of
from seawall.risks.sets._root import Probe, find_root
from seawall.risks.sets._set import AmbiguitySet
from seawall.risks.sets._tail import find_tail
from seawall.risks.sets._tilt import Tilt

_EPS = torch.finfo(torch.float64).eps


class TailSet(AmbiguitySet):
    """All the mass goes to the largest losses. At a ``max_ratio`` of 1 it is the mean's set."""

    can_recentre = True

    def __init__(self, max_ratio: float = math.inf) -> None:
        self.max_ratio, self.is_mean = max_ratio, max_ratio == 1

    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        tail = find_tail(losses, base, self.max_ratio)
        return Tilt(tail.ratio_of(losses), 0.0, tail.boundary)

    def recentred(self, ratios: Tensor, proximal_weight: float) -> AmbiguitySet:
        return _Recentred(self.max_ratio, ratios, proximal_weight)


class _Recentred(AmbiguitySet):
    """It charges ``proximal_weight`` for half the mean squared distance from the centre."""

    def __init__(self, max_ratio: float, centre: Tensor, proximal_weight: float) -> None:
        self.max_ratio, self._centre, self._weight = max_ratio, centre, proximal_weight
        self._last_threshold = 0.0

    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        wanted = self._centre.add(losses - most, alpha=1 / self._weight)

        def evaluate(shift: float) -> Probe[tuple[Tensor, float]]:
            shifted = wanted - shift
            ratios = shifted.clamp(0, self.max_ratio)
            slope = -mean_of((ratios == shifted).to(ratios.dtype), base)
            return Probe(mean_of(ratios, base) - 1, slope, (ratios, shift))

        low, high = (end - 1 for end in extremes(wanted, base))
        start = min(max((self._last_threshold - most) / self._weight, low), high)
        ratios, shift = find_root(evaluate, start, low, high, 64 * _EPS, _EPS)[0].found
        self._last_threshold = most + self._weight * shift
        ratios = ratios / mean_of(ratios, base)
        return Tilt(ratios, self._weight * mean_of((ratios - self._centre).square_(), base) / 2, self._last_threshold)


MEAN_SET = TailSet(1.0)
