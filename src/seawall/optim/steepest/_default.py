"""Momentum, direction and length of the default rule, which never wait for the device or copy the whole model.

The parameters are taken in buckets. A bucket's tensors are joined into one vector, so that each operation is
dispatched once.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.optim.steepest._guard import Trust
from seawall.optim.steepest._length import Slopes, measure_length, scale_of
from seawall.optim.steepest._parameters import Active, Group, Progress, Step
from seawall.optim.steepest._penalty import WassersteinPenalty
from seawall.optim.steepest._rule import StepRule
from seawall.optim.tensors import (
    Geometry,
    Indexed,
    Layout,
    joined,
    map_wholes,
    matrix_shape,
    parts_like,
    power,
    rough_factors,
    to_floats,
)

# A bucket's temporary tensors are a few times its size. A CPU wants them in its cache. A device, and ranks that
# share the work, want few buckets, so there one holds a share of the model, within these bounds.
_CPU_BUCKET, _LEAST_BUCKET, _LARGEST_BUCKET = 2**16, 2**20, 2**26  # entries
_BUCKETS = 6


Kind = tuple[torch.dtype, torch.device, int]  # the last is the identity of the parameter's group


class Bucket(NamedTuple):
    members: list[int]  # positions among the active parameters
    shapes: tuple[tuple[int, int], ...]  # of the whole parameters, as matrices
    scales: tuple[float, ...]


def is_default(rule: StepRule, groups: Sequence[Group]) -> bool:
    """Whether the step is `default_step`."""
    is_measured_penalty = isinstance(rule, WassersteinPenalty) and rule.kappa is None
    return is_measured_penalty and all(group["norm"] == "nuclear" for group in groups)


def default_step(active: Active, trust: Trust, progress: Progress, rule: StepRule, polar: str) -> Step:
    """The states change in place. A step that the guard skips changes none, and has a length of 0."""
    slopes = _momentum_and_direction(active, trust, polar)
    length, radius = measure_length(active, progress, slopes, rule._exponent, trust.is_taken)
    length = length.where(trust.is_taken, 0.0)
    diagnostics = functools.partial(_diagnostics, rule._exponent, trust.is_taken, slopes.present, length, radius)
    return Step(active.states, [state["last_step"] for state in active.states], length, diagnostics)


def _diagnostics(exponent: float, *scalars: Tensor) -> dict[str, float]:
    is_taken, norm, length, radius = to_floats(scalars)
    if not is_taken:
        return {}
    curvature = power(max(norm, 0.0), exponent) / length if length else 0.0
    return {"norm": norm, "length": length, "radius": radius, "curvature": curvature}


def _momentum_and_direction(active: Active, trust: Trust, polar: str) -> Slopes:
    sizes = tuple(each.shape for each in active.parameters)
    pairs = zip(active.parameters, active.groups, strict=True)
    kinds = tuple((each.dtype, each.device, id(group)) for each, group in pairs)
    buckets = _buckets(sizes, kinds, active.layout.ranks.size > 1)
    slopes = functools.reduce(torch.add, (_advance(active, bucket, trust, polar) for bucket in buckets))
    return Slopes(*active.layout.total(slopes).unbind())


def _advance(active: Active, bucket: Bucket, trust: Trust, polar: str) -> Tensor:
    """Move a bucket's momentum, and put its new direction in "last_step". Return its part of the two slopes."""
    momenta = [active.states[index]["momentum"] for index in bucket.members]
    steps = [active.states[index]["last_step"] for index in bucket.members]
    layout, beta = active.layout.select(bucket.members), active.groups[bucket.members[0]]["momentum"]
    momentum, last = joined(momenta), joined(steps)
    taken = trust.is_taken.to(momentum)  # 1 or 0

    gradient = joined([active.gradients[index] for index in bucket.members]).nan_to_num(0.0, 0.0, 0.0)
    gradient.mul_(trust.share.to(momentum))
    end_slope = _own_inner(last.to(gradient.dtype), gradient, momenta, layout)

    momentum.lerp_(gradient, taken * (1 - beta))
    ahead = gradient.lerp_(momentum, beta)  # Nesterov's form damps the oscillation that long steps set off

    direction = _direction(ahead, momenta, bucket, polar, layout)
    slope = _own_inner(direction, ahead, momenta, layout)
    last.lerp_(direction.to(last.dtype), taken.to(last.dtype))

    torch._foreach_copy_(momenta + steps, parts_like(momentum, momenta) + parts_like(last, steps))
    return torch.stack([end_slope, slope]).to(trust.share)


def _direction(flat: Tensor, like: list[Tensor], bucket: Bucket, polar: str, layout: Layout) -> Tensor:
    """Each tensor's polar factor times its scale, joined as this rank's parts are in ``flat``."""
    if polar != "auto" or flat.dtype == torch.float64:
        geometry = Geometry(["nuclear"] * len(like), [flat.dtype] * len(like), polar, layout)
        return joined(torch._foreach_mul(geometry.direction(parts_like(flat, like)), bucket.scales))
    if not layout.places:
        return rough_factors(flat, bucket.shapes, bucket.scales)

    def of_wholes(wholes: Indexed) -> Indexed:
        if not wholes:
            return {}
        indices, tensors = sorted(wholes), [wholes[index] for index in sorted(wholes)]
        shapes, scales = tuple(bucket.shapes[at] for at in indices), tuple(bucket.scales[at] for at in indices)
        return dict(zip(indices, parts_like(rough_factors(joined(tensors), shapes, scales), tensors), strict=True))

    factors = map_wholes(of_wholes, dict(enumerate(parts_like(flat, like))), layout)
    return joined([factors[index] for index in range(len(like))])


def _own_inner(left: Tensor, right: Tensor, like: list[Tensor], layout: Layout) -> Tensor:
    """This rank's part of the inner product of two joined vectors."""
    if not layout.places:
        return torch.dot(left, right)
    return sum((part.sum() for part in layout.own(parts_like(left * right, like))), left.new_zeros(()))


@functools.lru_cache(64)
def _buckets(sizes: tuple[torch.Size, ...], kinds: tuple[Kind, ...], is_shared: bool) -> list[Bucket]:
    """Parameters of one kind share buckets, in which equal shapes are neighbours. All ranks form the same ones."""
    alike = defaultdict(list)
    for index in sorted(range(len(sizes)), key=lambda index: (sizes[index].numel(), sizes[index])):
        alike[kinds[index]].append(index)
    share_of_model = sum(size.numel() for size in sizes) // _BUCKETS
    buckets = []
    for (_, device, _), indices in alike.items():
        most = min(max(share_of_model, _LEAST_BUCKET), _LARGEST_BUCKET)
        if device.type == "cpu" and not is_shared:
            most = _CPU_BUCKET
        for members in _filled(indices, [sizes[index].numel() for index in indices], most):
            shapes = [sizes[index] for index in members]
            buckets.append(Bucket(members, tuple(map(matrix_shape, shapes)), tuple(map(scale_of, shapes))))
    return buckets


def _filled(indices: list[int], sizes: list[int], most: int) -> list[list[int]]:
    """Runs of the indices, each of which holds one tensor or at most ``most`` entries."""
    runs: list[list[int]] = []
    room = 0
    for index, size in zip(indices, sizes, strict=True):
        if size > room:
            runs.append([])
            room = most
        runs[-1].append(index)
        room -= size
    return runs
