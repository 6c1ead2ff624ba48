"""Polar factors that are only as exact as training needs, of tensors that are joined into one vector."""

import functools
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.optim.tensors._minimax import quintic_schedule

_FLOOR, _STEPS = 0.04, 3  # a fourth step, to reach lower singular values, did not lower the benchmarks' losses
_BFLOAT_FROM = 96  # rows; above this a CPU is quicker in bfloat16, if it has that
_PADDED_UP_TO = 2**16  # entries; for so few, dispatch costs more than padding and the indices that do it
_DISPATCH = 10**6  # what one more batch costs, in the units of `_work`
_TINY = torch.finfo(torch.float32).tiny
_LEAST_GRAM_NORM = 1e-4  # within float16's range, and reached only by a zero matrix

Shape = tuple[int, int]


def rough_factors(flat: Tensor, shapes: tuple[Shape, ...], scales: tuple[float, ...]) -> Tensor:
    """Each matrix's factor times its scale, joined as the finite float32 matrices are in ``flat``.

    Singular values end between 0.8 and 1, but for those below about 1/25 of the largest, which end lower.
    """
    kind = flat.device.type
    is_autocast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    with torch.autocast(kind, enabled=False) if is_autocast else nullcontext():
        if len(flat) <= _PADDED_UP_TO and len(shapes) > 1:
            return _by_padding(flat, _padding(shapes, scales, flat.device))
        return _by_shape(flat, shapes, scales)


def _by_shape(flat: Tensor, shapes: Sequence[Shape], scales: Sequence[float]) -> Tensor:
    """Neighbours of one shape are a batch as they lie."""
    factors, start = torch.empty_like(flat), 0
    for ((rows, columns), scale), neighbours in groupby(zip(shapes, scales, strict=True)):
        stop = start + len(list(neighbours)) * rows * columns
        batch, result = (each[start:stop].view(-1, rows, columns) for each in (flat, factors))
        if rows > columns:
            batch, result = batch.mT, result.mT
        result.copy_(_rough_polar(batch)).mul_(scale)
        start = stop
    return factors


class _Padding(NamedTuple):
    """How small matrices of unlike shapes go into a few batches. Zeros around a matrix leave its factor alone."""

    batches: list[tuple[int, int, int]]  # their shapes
    sizes: list[int]
    sources: Tensor  # for each entry of the batches, its place in the vector
    inside: Tensor  # and 1, or 0 if it is padding
    places: Tensor  # for each entry of the vector, its place in the batches
    scales: Tensor  # and its matrix's scale


def _by_padding(flat: Tensor, padding: _Padding) -> Tensor:
    parts = flat.index_select(0, padding.sources).mul_(padding.inside).split_with_sizes(padding.sizes)
    factors = [_rough_polar(part.view(shape)).view(-1) for part, shape in zip(parts, padding.batches, strict=True)]
    return torch.cat(factors).to(flat.dtype).index_select(0, padding.places).mul_(padding.scales)


@functools.lru_cache(64)
def _padding(shapes: tuple[Shape, ...], scales: tuple[float, ...], device: torch.device) -> _Padding:
    sizes = [rows * columns for rows, columns in shapes]
    positions = torch.arange(sum(sizes), dtype=torch.int32, device="cpu").split(sizes)
    matrices = [each.view(shape) for each, shape in zip(positions, shapes, strict=True)]
    wide = [each.T if each.shape[0] > each.shape[1] else each for each in matrices]
    batches = []
    for shape, members in _batches([(each.shape[0], each.shape[1]) for each in wide]):
        batch = torch.full((len(members), *shape), -1, dtype=torch.int32, device="cpu")
        for padded, index in zip(batch, members, strict=True):
            padded[: wide[index].shape[0], : wide[index].shape[1]] = wide[index]
        batches.append(batch)
    sources = torch.cat([batch.flatten() for batch in batches])
    places = sources.argsort()[-sum(sizes) :].int()
    each_scale = torch.cat(
        [torch.full((size,), scale, device="cpu") for size, scale in zip(sizes, scales, strict=True)]
    )
    tensors = sources.clamp_min(0), (sources >= 0).float(), places, each_scale.float()
    batch_shapes = [(batch.shape[0], batch.shape[1], batch.shape[2]) for batch in batches]
    return _Padding(batch_shapes, [batch.numel() for batch in batches], *(each.to(device) for each in tensors))


def _work(rows: int, columns: int) -> int:
    return rows * rows * (2 * columns + rows)


def _batches(shapes: Sequence[Shape]) -> list[tuple[Shape, list[int]]]:
    """The largest first. A matrix joins the last batch if the padding costs less than a batch of its own."""
    batches: list[tuple[Shape, list[int]]] = []
    for index in sorted(range(len(shapes)), key=shapes.__getitem__, reverse=True):
        own = shapes[index]
        last, members = batches[-1] if batches else (own, [])
        joint, count = (last[0], max(last[1], own[1])), len(members) + 1
        waste = count * _work(*joint) - len(members) * _work(*last) - _work(*own)
        is_same_kind = (own[0] == 1) == (last[0] == 1)  # a single row needs no iteration
        if members and is_same_kind and waste < _DISPATCH and count * joint[0] * joint[1] <= 2 * _PADDED_UP_TO:
            batches[-1] = joint, [*members, index]
        else:
            batches.append((own, [index]))
    return batches


@functools.cache
def _quick_dtype(device: torch.device, is_large: bool) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16  # which has three more bits than bfloat16; the scaling keeps entries within its range
    return torch.bfloat16 if is_large and torch.cpu._is_avx512_bf16_supported() else torch.float32


def _rough_polar(batch: Tensor) -> Tensor:
    """Of matrices that are no taller than wide."""
    rows = batch.shape[1]
    dtype = _quick_dtype(batch.device, rows > _BFLOAT_FROM)
    factor = batch / batch.abs().amax((1, 2), keepdim=True).clamp_min_(_TINY)  # so that squares stay within range
    if rows == 1 or dtype == torch.float16:
        factor.div_(torch.linalg.vector_norm(factor, dim=(1, 2), keepdim=True).clamp_min_(1.0))
    if rows == 1:
        return factor
    factor = factor.to(dtype)
    gram = torch.bmm(factor, factor.mT)
    scale = torch.linalg.vector_norm(gram, dim=(1, 2), keepdim=True).clamp_min_(_LEAST_GRAM_NORM)
    factor, gram = factor.mul_(scale.rsqrt()), gram.div_(scale)  # to a Schatten-4 norm of 1
    for step, (a, b, c) in enumerate(quintic_schedule(_FLOOR, _STEPS)):
        gram = torch.bmm(factor, factor.mT) if step else gram
        factor = torch.baddbmm(factor, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), factor, beta=a)
    return factor
