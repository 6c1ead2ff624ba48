"""Arithmetic on lists of tensors that stand for one long vector, safe at any scale."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from seawall._core import refuse


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype that sums and state are kept in: float32, or float64 for float64."""
    return torch.promote_types(dtype, torch.float32)


def widened(tensor: Tensor) -> Tensor:
    """In float64: on the CPU if it comes from MPS, which has none."""
    return (tensor.cpu() if tensor.device.type == "mps" else tensor).double()


def narrowed_like(like: Tensor, wide: Tensor) -> Tensor:
    """The way back from `widened`."""
    return wide.to(like.dtype).to(like.device)


def check_real_tensor(name: str, value: object) -> Tensor:
    """Return ``value`` if it is a dense tensor of real floating-point numbers."""
    if not isinstance(value, Tensor):
        refuse(name, "a torch.Tensor", type(value).__name__, "Convert it with torch.as_tensor or torch.stack.")
    if not value.is_floating_point():
        refuse(name, "of a real floating-point dtype", value.dtype, "Convert it with .float() or torch.view_as_real.")
    if value.layout != torch.strided:
        refuse(name, "dense", value.layout, "Convert it with .to_dense().")
    return value


def unit_peak(tensor: Tensor, dims: tuple[int, ...]) -> Tensor:
    """A copy whose largest magnitude over ``dims`` is 1 (or 0), so that squares neither overflow nor vanish."""
    largest = tensor.abs().amax(dims, keepdim=True)
    return tensor / torch.where(largest > 0, largest, 1.0)


def to_floats(scalars: Iterable[Tensor]) -> list[float]:
    """The values of 0-d tensors, after one wait for the device and not one each."""
    values = list(scalars)
    return torch.stack([value.to(values[0].device) for value in values]).tolist() if values else []


def peak(tensors: Iterable[Tensor]) -> float:
    """The largest magnitude of any entry. It is infinite if any entry is not finite."""
    ends = to_floats(end for tensor in tensors if tensor.numel() for end in torch.aminmax(tensor))
    return max(map(abs, ends), default=0.0) if all(map(math.isfinite, ends)) else math.inf


def inner(left: Sequence[Tensor], right: Sequence[Tensor]) -> float:
    """The inner product of two lists of tensors."""
    return sum(to_floats((a * b).sum() for a, b in zip(left, right, strict=True)))


def euclidean_norm(tensors: Sequence[Tensor]) -> float:
    """The l2 norm of a list of tensors."""
    scale = peak(tensors)
    if not 0 < scale < math.inf:
        return scale
    scaled = [tensor / scale for tensor in tensors]
    return scale * math.sqrt(inner(scaled, scaled))


def power(base: float, exponent: float) -> float:
    """``base ** exponent``, which overflows to infinity as products do."""
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return math.inf


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """As one vector, on which each operation is dispatched once."""
    flat: Tensor = torch._utils._flatten_dense_tensors(tensors)
    return flat


def parts_like(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """The way back from `joined`, as views."""
    return list(torch._utils._unflatten_dense_tensors(flat, like))
