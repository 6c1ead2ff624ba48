"""How far a step's gradient is trusted. That is decided on the device, and read back only now and then."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from seawall._core import OutlierGuard, guard_size
from seawall.optim.steepest._parameters import Active, Progress
from seawall.optim.steepest._rule import StepRule
from seawall.optim.tensors import joined
from seawall.risks.sets import widest_float

# A measured length ignores the gradient's size, so a tight guard costs little, and it tames heavy tails.
_TOLERANCE, _DECAY = 5.0, 0.95
_HEADROOM = 1e-8  # of the dtype's range; sums over a gradient with larger entries could overflow
_JOINED_UP_TO = 2**16  # entries; a small model's gradients are quicker to join than to visit in turn


class Trust(NamedTuple):
    """Scalars on the device, which are the same on all ranks."""

    share: Tensor  # multiplies the gradient; it is below 1 for an outlier, and 0 for a step that is skipped
    is_taken: Tensor  # false if a gradient is not finite or nearly overflows, or if the ranks differ
    ranks_differ: Tensor | None  # None on a rank that is alone


def guard_gradients(active: Active, progress: Progress, rule: StepRule) -> Trust:
    """Judge a step by its gradients' largest entry, and update the guard's state in ``progress``."""
    first = active.gradients[0]
    zero = first.new_zeros((), dtype=widest_float(first.device))
    limit = _HEADROOM * min(torch.finfo(dtype).max for dtype in {each.dtype for each in active.gradients})
    largest, ranks_differ = _largest_entry(active.gradients, zero), None
    if active.layout.places:
        history = progress["peak" if rule._curvature is None else "step"]
        largest, ranks_differ = _among_ranks(active, largest, on_device(history, zero))
        largest = largest.masked_fill(ranks_differ, torch.inf)
    is_taken = largest < limit

    if rule._curvature is None:
        peak = on_device(progress["peak"], zero)
        share, next_peak = guard_size(largest, peak, _TOLERANCE, _DECAY)
        progress["peak"] = next_peak.where(is_taken, peak)
    else:
        # Not in the first progress: torch.distributed.checkpoint would demand that key of older checkpoints.
        factor, guard = OutlierGuard(*progress.get("largest", ())).after(largest.item())
        share, progress["largest"] = on_device(factor, zero), tuple(guard)
    return Trust(share.where(is_taken, zero), is_taken, ranks_differ)


def first_batch_was_outlier(active: Active, progress: Progress) -> bool:
    """The first batch has nothing to be compared with, so under a measured length the second judges it."""
    if progress["step"] != 1 or "peak" not in progress:
        return False
    return 0 < _TOLERANCE * active.layout.peak(active.gradients) < float(progress["peak"])


def on_device(number: float | Tensor, like: Tensor) -> Tensor:
    """A number of the shared state, which a state dict holds as a plain one."""
    return number.to(like) if isinstance(number, Tensor) else torch.full_like(like, number)


def _largest_entry(gradients: Sequence[Tensor], zero: Tensor) -> Tensor:
    """It is NaN if any entry is."""
    gradients = [each for each in gradients if each.numel()]
    if not gradients:
        return zero
    if sum(map(Tensor.numel, gradients)) <= _JOINED_UP_TO and len({each.device for each in gradients}) == 1:
        return joined(gradients).abs().amax().to(zero)
    return torch.stack([end.to(zero.device) for each in gradients for end in each.aminmax()]).abs().amax().to(zero)


def _among_ranks(active: Active, largest: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
    """The largest entry on any rank, and whether the ranks' whole gradients or their histories differ.

    They must not, since each rank does a part of the others' work.
    """
    pairs = zip(active.gradients, active.layout.places, strict=True)
    wholes = [gradient for gradient, place in pairs if place.shards is None]
    checksum = sum((each.amax().to(largest) for each in wholes), torch.full_like(largest, len(wholes)))
    gathered = active.layout.ranks.stack(torch.stack([largest, checksum, history]))
    largest = gathered[:, 0].amax()
    return largest, largest.isfinite() & (gathered[:, 1:] != gathered[0, 1:]).any()
