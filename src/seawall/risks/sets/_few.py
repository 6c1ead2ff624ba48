"""Worst cases of a few equally likely losses, from one sort in NumPy. There the time is all in calling operations."""

import math

import numpy as np
import torch
from torch import Tensor

from seawall.risks.sets._base import Base
from seawall.risks.sets._tilt import Tilt

_MOST = 2048
_LEAST_DISTANCE = 1e-3  # nearer to the mean, these sums have lost too many digits
_WIDEST = 600  # in penalties; beyond it exponentials vanish


def are_few(losses: Tensor, base: Base) -> bool:
    is_plain = type(losses) is Tensor and not torch._C._functorch.is_functorch_wrapped_tensor(losses)
    return base is None and losses.numel() <= _MOST and is_plain and losses.device.type == "cpu"


def few_quadratic(
    losses: Tensor, radius: float | None, penalty: float | None, most: float, spread: float
) -> Tilt | None:
    """The ratios are the excess over a floor. Try each loss as the floor, and solve among those above the right one."""
    if not spread:
        return None
    below = np.subtract(losses.numpy(), most, dtype=np.float64) / spread
    depths = np.sort(-below)
    size, counts, sums = len(depths), np.arange(1.0, len(depths) + 1), depths.cumsum()
    excesses = counts * depths - sums
    if penalty is not None:
        kept = max(int(excesses.searchsorted(size * penalty / spread)), 1)
        lift = size * penalty / spread / kept
    else:
        assert radius is not None
        squares = (excesses - sums) * depths + (depths * depths).cumsum()
        kept = int(np.count_nonzero(size * squares >= (1 + 2 * radius) * excesses * excesses))
        room, centred = (1 + 2 * radius) * kept / size - 1, depths[:kept] - sums[kept - 1] / kept
        if room < _LEAST_DISTANCE or not (variance := float(centred @ centred) / kept) > 0:
            return None
        lift = math.sqrt(variance / room)
    floor, mean = -float(sums[kept - 1]) / kept - lift, lift * kept / size
    if not mean > 1e-9:
        return None
    scores = (below - floor) / mean
    ratios = np.maximum(scores, 0.0)
    if (distance := (float(ratios @ ratios) / size - 1) / 2) < _LEAST_DISTANCE:
        return None
    cost, threshold = (penalty or 0.0) * distance, most + spread * (floor + mean)
    return Tilt(_like(losses, ratios), cost, threshold, spread * mean, _like(losses, scores - 1))


def few_capped(losses: Tensor, cap: float, penalty: float, most: float, spread: float) -> Tilt | None:
    """Under KL with a cap on the ratios: the fewest losses are capped that leave the next one under it."""
    if not _LEAST_DISTANCE < spread / penalty < _WIDEST:
        return None
    scores = np.subtract(losses.numpy(), most, dtype=np.float64) / penalty
    powers, size = np.exp(scores), len(scores)
    rising = np.sort(powers)
    totals, rooms = rising.cumsum(), size - cap * np.arange(size - 1.0, -1.0, -1.0)
    last = int(np.count_nonzero(rising * rooms <= cap * totals)) - 1
    if not rooms[last] > 1e-6:
        return None
    shift = math.log(totals[last] / rooms[last])
    scores -= shift
    ratios = np.minimum(powers * math.exp(-shift), cap)
    cost = penalty * float(ratios @ np.minimum(scores, math.log(cap))) / size
    return Tilt(_like(losses, ratios), cost, most + penalty * shift, penalty, _like(losses, scores))


def _like(losses: Tensor, values: np.ndarray) -> Tensor:
    return torch.from_numpy(values if losses.dtype == torch.float64 else values.astype(np.float32))
