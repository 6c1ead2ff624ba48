"""Noticing that a series has moved: by a jump, after which its older part is stale, or by a steady trend.

The tests use ranks and signs, so they need no scale and no single outlier can move them.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from operator import gt, lt
from typing import NamedTuple

import torch
from torch import Tensor

# In standard errors. Two batches of 8 that do not overlap just exceed it.
_ALARM = 3.3
_NOISE_MEMORY = 32  # batches

_STRETCHES = (2, 4, 8, 16, 32, 64)  # in batches
TREND_MEMORY = 4 * _STRETCHES[-1]
# In standard errors, for each of three changes and for their sum. Eight batches in perfect order just exceed it.
_TREND_EACH, _TREND_TOTAL = 1.0, 4.2


class Noise(NamedTuple):
    """How much more the batches of a stream differ than batches of independent values would.

    The tokens of one text rise and fall together, which must not pass for drift. Noise makes successive changes
    between batches alternate in sign, with covariance ``-inflation / 2``, and a trend does not.
    """

    last_change: float = 0.0
    inflation: float = 1.0

    def after(self, change: float) -> "Noise":
        inflation = self.inflation + (-2 * change * self.last_change - self.inflation) / _NOISE_MEMORY
        return Noise(change, max(inflation, 0.0))


def count_fresh(values: Tensor, ends: Sequence[int], noise: Noise) -> tuple[int, Noise]:
    """How many of ``values``, newest first, come after any jump. ``ends`` holds where each batch of them ends."""
    if len(ends) == 1:
        return ends[0], noise
    sums = _rank_sums(values)
    first, second = ends[0], ends[1] - ends[0]
    change = sums[first] / first - (sums[ends[1]] - sums[first]) / second
    noise = noise.after(change / math.sqrt(1 / first + 1 / second))
    while len(ends) > 1:
        *splits, count = ends
        # The squared Mann-Whitney statistic of every split between two batches.
        statistics = [sums[split] ** 2 * count / (split * (count - split)) for split in splits]
        largest = max(statistics)
        if largest <= _ALARM**2 * max(noise.inflation, 1.0):
            break
        ends = splits[: statistics.index(largest) + 1]
        sums = _rank_sums(values[: ends[-1]])
    return ends[-1], noise


def has_trend(levels: Sequence[float]) -> bool:
    """Whether the four latest stretches of some length each lie below the one before, or each above it.

    ``levels`` holds one number for each batch, newest first. A single jump cannot move all three changes.
    """
    for length in _STRETCHES:
        if 4 * length > len(levels):
            break
        stretches = [levels[start : start + length] for start in range(0, 4 * length, length)]
        changes = [
            (sum(map(gt, newer, older)) - sum(map(lt, newer, older))) / math.sqrt(length)
            for newer, older in pairwise(stretches)
        ]
        if abs(sum(changes)) >= _TREND_TOTAL and (min(changes) >= _TREND_EACH or max(changes) <= -_TREND_EACH):
            return True
    return False


def _rank_sums(values: Tensor) -> list[float]:
    """Running sums of the ranks, from 0, scaled to mean 0 and variance 1. Ties share their mean rank.

    The variance is not corrected for ties: among many equal values, one that differs would then pass for a jump.
    """
    count = values.shape[0]
    _, positions, ties = torch.unique(values, return_inverse=True, return_counts=True)
    ranks = ties.cumsum(0).mul_(2).sub_(ties).sub_(count).index_select(0, positions)
    return [0.0, *ranks.cumsum(0, dtype=values.dtype).div_(math.sqrt(count * (count + 1) / 3)).tolist()]
