"""Polar factors that are only as exact as training needs, for steps whose length is measured anyway."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from seawall.optim.steepest.tensors._minimax import quintic_schedule
from seawall.optim.steepest.tensors._polar import polar_of_batch

_FLOOR, _STEPS = 0.02, 4
_SMALL = 96  # rows; above this a CPU is quicker in bfloat16 if it has that, and otherwise with Cholesky factors
# What one more batch costs, in the units of `_work`, and the most entries of one.
_CPU_LAUNCH, _DEVICE_LAUNCH = 10**6, 10**9
_CPU_BATCH, _DEVICE_BATCH = 2**18, 2**26
_TINY = torch.finfo(torch.float32).tiny

Shape = tuple[int, int]


def rough_factors(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Of finite float32 matrices on one device. Zeros around a matrix leave its factor alone, so shapes can mix."""
    wide = [each.T if each.shape[0] > each.shape[1] else each for each in matrices]
    factors = list(wide)
    for shape, members in _batches(tuple(each.shape for each in wide), wide[0].is_cpu):
        if len(members) == 1:
            factors[members[0]] = _rough_polar(wide[members[0]][None])[0]
            continue
        batch = wide[0].new_zeros(len(members), *shape)
        size = shape[0] * shape[1]
        corners = [batch.as_strided(wide[index].shape, (shape[1], 1), at * size) for at, index in enumerate(members)]
        torch._foreach_copy_(corners, [wide[index] for index in members])
        batch.copy_(_rough_polar(batch))
        for index, corner in zip(members, corners, strict=True):
            factors[index] = corner
    return [each if each.shape == given.shape else each.T for each, given in zip(factors, matrices, strict=True)]


def _work(rows: int, columns: int) -> int:
    return rows * rows * (2 * columns + rows)


@functools.lru_cache(256)
def _batches(shapes: tuple[Shape, ...], is_cpu: bool) -> list[tuple[Shape, list[int]]]:
    """The largest first. A matrix joins the last batch if the padding costs less than a batch of its own."""
    launch, most = (_CPU_LAUNCH, _CPU_BATCH) if is_cpu else (_DEVICE_LAUNCH, _DEVICE_BATCH)
    batches: list[tuple[Shape, list[int]]] = []
    for index in sorted(range(len(shapes)), key=shapes.__getitem__, reverse=True):
        own = shapes[index]
        last, members = batches[-1] if batches else (own, [])
        joint, count = (last[0], max(last[1], own[1])), len(members) + 1
        waste = count * _work(*joint) - len(members) * _work(*last) - _work(*own)
        if members and waste < launch and count * joint[0] * joint[1] <= most and (own[0] > 1) == (last[0] > 1):
            batches[-1] = joint, [*members, index]
        else:
            batches.append((own, [index]))
    return batches


@functools.cache
def _quick_dtype(device: torch.device, is_small: bool) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16  # which has three more bits than bfloat16; the scaling keeps entries within its range
    return torch.bfloat16 if not is_small and torch.cpu._is_avx512_bf16_supported() else torch.float32


def _rough_polar(batch: Tensor) -> Tensor:
    rows = batch.shape[1]
    dtype = _quick_dtype(batch.device, rows <= _SMALL)
    if rows > _SMALL and dtype == torch.float32:
        return polar_of_batch(batch, "cholesky", dtype)
    factor = batch / batch.abs().amax((1, 2), keepdim=True).clamp_min_(_TINY)  # so that squares stay within range
    if rows == 1 or dtype == torch.float16:
        factor.div_(torch.linalg.vector_norm(factor, dim=(1, 2), keepdim=True).clamp_min_(1.0))
    if rows == 1:
        return factor
    factor = factor if dtype == factor.dtype else factor.to(dtype)
    gram = torch.bmm(factor, factor.mT)
    scale = torch.linalg.vector_norm(gram, dim=(1, 2), keepdim=True).clamp_min_(1e-4)  # the Schatten-4 norm, squared
    factor, gram = factor.mul_(scale.rsqrt()), gram.div_(scale)
    for step, (a, b, c) in enumerate(quintic_schedule(_FLOOR, _STEPS)):
        gram = torch.bmm(factor, factor.mT) if step else gram
        factor = torch.baddbmm(factor, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), factor, beta=a)
    return factor.float()
