"""Norms on a list of gradients, and the direction of steepest ascent under each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from seawall.optim.tensors._layout import Layout
from seawall.optim.tensors._polar import polar_of_batch
from seawall.optim.tensors._sharing import Indexed, map_wholes

NORMS = ("nuclear", "l2", "l1")

# Equal shapes are stacked up to this many entries. On a CPU a stack that leaves the cache is slower than a loop.
_CPU_STACK, _DEVICE_STACK = 2**18, 2**26


def matrix_shape(shape: torch.Size) -> tuple[int, int]:
    """A weight is (outputs, everything else). A bias, a gain or a scalar is one row."""
    if len(shape) < 2:
        return 1, shape.numel()
    return shape[0], shape[1:].numel()


def as_matrix(tensor: Tensor) -> Tensor:
    return tensor.reshape(matrix_shape(tensor.shape))


def dual_norm(step: Tensor, norm: str) -> Tensor:
    """The size of a step, when gradients are measured in ``norm``."""
    if norm == "nuclear":
        return torch.linalg.matrix_norm(as_matrix(step), 2)  # type: ignore[no-any-return]
    return torch.linalg.vector_norm(step, 2 if norm == "l2" else torch.inf)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Geometry:
    """The norm of a list of gradients: the sum of each tensor's own, with all "l2" tensors counted as one vector."""

    norms: Sequence[str]
    sources: Sequence[torch.dtype]  # the parameters' dtypes, which say how much precision is worth paying for
    polar: str
    layout: Layout

    def direction(self, gradients: Sequence[Tensor]) -> list[Tensor]:
        """Z, of dual norm 1, whose inner product with the gradients is their norm."""
        under: dict[str, Indexed] = {norm: {} for norm in NORMS}
        for index, (gradient, norm) in enumerate(zip(gradients, self.norms, strict=True)):
            under[norm][index] = gradient
        directions = map_wholes(self._polar_factors, under["nuclear"], self.layout)
        if under["l2"]:
            units = self.layout.select(list(under["l2"])).unit(list(under["l2"].values()))
            directions.update(zip(under["l2"], units, strict=True))
        directions.update((index, gradient.sign()) for index, gradient in under["l1"].items())
        return [directions[index] for index in range(len(gradients))]

    def _polar_factors(self, gradients: Indexed) -> Indexed:
        factors, alike = {}, defaultdict(list)
        for index, gradient in gradients.items():
            alike[as_matrix(gradient).shape, gradient.device, self.sources[index]].append(index)
        for (shape, device, source), indices in alike.items():
            count = max(1, (_CPU_STACK if device.type == "cpu" else _DEVICE_STACK) // shape.numel())
            for start in range(0, len(indices), count):
                members = indices[start : start + count]
                stack = torch.stack([as_matrix(gradients[index]) for index in members])
                for index, factor in zip(members, polar_of_batch(stack, self.polar, source), strict=True):
                    factors[index] = factor.reshape(gradients[index].shape)
        return factors
