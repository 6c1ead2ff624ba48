"""The length of a step when the curvature is measured: Hu's length, inside a trust region.

Hu's length alone is best for one step, and noise makes it too short for a run. So it acts as a brake, and the radius
of the trust region sets the length of most steps. The radius is earned: it grows with the distance over which the
steps have gone downhill, as judged by batches that had no part in them. The constants were chosen on the development
tasks of benchmarks/drosd.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.optim.steepest._guard import on_device
from seawall.optim.steepest._parameters import Active, Progress
from seawall.optim.tensors import matrix_shape

_FIRST_RADIUS = 0.004  # short enough for a trained model
_GROWTH = 0.35  # radius for each unit of distance downhill; a fresh model reaches the usual radius in about ten steps
_USUAL_RADIUS = 0.04  # a layer's outputs change by about this share, which suits most networks
_FAR_GROWTH = 0.02  # the same as _GROWTH, beyond the usual radius, for weights that have far to go
_LARGEST_RADIUS = 1.0  # so that no run of finite gradients takes the weights out of range
_HORIZON = 150  # steps, after which the radius falls as 1 / sqrt(steps), as noise demands
_BOLDNESS = 0.5  # Hu's length is 1 + this / (1 - momentum) times the best for one step: noise needs over 1
_LEAST_LENGTH = 1e-8  # the mean length stays above it, so that it can recover within about a hundred steps
_NEW_SHARE = 0.04  # in the running means; they outlast the momentum, so that steps end when the gradients do
_WIDE_POWER = 0.25  # of its aspect, for a matrix with more inputs than outputs, such as a new classifier's head


class Slopes(NamedTuple):
    """What a step shows of the loss, as scalars on the device. Both are positive downhill."""

    last_end: Tensor  # the new gradient's slope along the last direction
    present: Tensor  # S


class TrustRegion(NamedTuple):
    """What the length depends on, as scalars on the device. State dicts hold the fields in this order."""

    age: Tensor  # 1 + steps / horizon, where a step counts by the share of the tensors that it moved
    downhill: Tensor  # the distance travelled downhill, less that uphill
    farthest: Tensor  # the most that it has been
    slope_change: Tensor  # the running mean of how much a step changes the slope along it
    mean_length: Tensor
    last_slope: Tensor  # S, at the start of the last step
    last_distance: Tensor  # its length times lr


def measure_length(
    active: Active, progress: Progress, slopes: Slopes, exponent: float, is_taken: Tensor
) -> tuple[Tensor, Tensor]:
    """The length of the step for S, and the radius. The region in ``progress`` is updated if the step is taken."""
    stored = progress["reach"]
    if not isinstance(stored, Tensor):
        stored = torch.stack([on_device(each, slopes.present) for each in stored])
    stored = stored.to(slopes.present)
    old = TrustRegion(*stored.unbind())
    lr, momentum = max(float(each["lr"]) for each in active.groups), min(each["momentum"] for each in active.groups)

    # The last step went downhill as far as it ended on a slope that further such steps would not undo.
    slope_change = old.slope_change.lerp((old.last_slope - slopes.last_end).abs(), _NEW_SHARE)
    agreement = (slopes.last_end / slope_change).nan_to_num().clamp(-1.0, 1.0)
    downhill = old.downhill.addcmul(old.last_distance, agreement).relu()
    farthest = old.farthest.maximum(downhill)
    intercepts, growths = _radius_lines(farthest.dtype, farthest.device)
    radius = intercepts.addcmul(growths, farthest).amin() * old.age.rsqrt()

    # Hu's S ** exponent / kappa, where kappa is the secant's: (slope_change / boldness) ** exponent / mean_length.
    ratio = slopes.present / slope_change * (1 + _BOLDNESS / (1 - momentum))
    length = radius.fmin(old.mean_length * (ratio if exponent == 1 else ratio**exponent))  # fmin ignores 0 / 0

    # lr is not in the mean length, so that a schedule does not read as a change of curvature.
    mean_length = old.mean_length.lerp(length, _NEW_SHARE).clamp_min(_LEAST_LENGTH)
    age = old.age + active.share_of_model / _HORIZON
    new = TrustRegion(age, downhill, farthest, slope_change, mean_length, slopes.present, length * lr)
    progress["reach"] = torch.stack(new).where(is_taken, stored)
    return length, radius


@functools.cache
def _radius_lines(dtype: torch.dtype, device: torch.device) -> tuple[Tensor, ...]:
    """Before its decay, the radius is the least of these lines in the distance downhill: intercepts, and slopes."""
    lines = [(_FIRST_RADIUS, _GROWTH), (_USUAL_RADIUS, _FAR_GROWTH), (_LARGEST_RADIUS, 0.0)]
    return torch.tensor(lines, dtype=dtype, device=device).unbind(1)


def first_region(steps: int = 0, length: float = 0.0) -> tuple[float, ...]:
    """The fields of a region whose radius after these steps is this length, as far as the usual radius allows."""
    age = 1 + steps / _HORIZON
    farthest = max(min(length * math.sqrt(age), _USUAL_RADIUS) - _FIRST_RADIUS, 0.0) / _GROWTH
    return age, farthest, farthest, 0.0, max(length, _FIRST_RADIUS), 0.0, 0.0


def scale_of(shape: torch.Size) -> float:
    """A tensor's weight in the default's norm. A tall matrix's outputs then change as a square one's do."""
    if len(shape) < 2:
        return 1.0
    rows, columns = matrix_shape(shape)
    if rows >= columns:
        return math.sqrt(rows / columns)
    return math.pow(columns / rows, _WIDE_POWER)


@functools.lru_cache(16)
def radius_unit(shapes: tuple[torch.Size, ...], norms: Sequence[str]) -> float:
    """The length under these norms that moves the entries about as far as a length of 1 under the nuclear norm."""
    units, euclidean_rows = [], 0
    for shape, norm in zip(shapes, norms, strict=True):
        rows, columns = matrix_shape(shape)
        if norm == "l2":
            euclidean_rows += rows
        elif norm == "l1":
            units.append(1 / math.sqrt(columns))
        else:
            units.append(1.0)
    return min(units, default=math.sqrt(euclidean_rows))
