"""Norms on a list of gradients, and the direction of steepest ascent under each."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from seawall.optim.steepest.tensors._arithmetic import runs_of
from seawall.optim.steepest.tensors._layout import Layout
from seawall.optim.steepest.tensors._polar import polar_of_batch
from seawall.optim.steepest.tensors._rough import rough_factors
from seawall.optim.steepest.tensors._sharing import Indexed, map_wholes

NORMS = ("nuclear", "l2", "l1")

# Equal shapes are stacked up to this many entries. On a CPU a stack that leaves the cache is slower than a loop.
_CPU_STACK, _DEVICE_STACK = 2**18, 2**26


def as_matrix(tensor: Tensor) -> Tensor:
    """A weight as (outputs, everything else). A bias, a gain or a scalar is one row."""
    return tensor if tensor.ndim == 2 else tensor.flatten(1) if tensor.ndim > 2 else tensor.reshape(1, -1)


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
    is_rough: bool = False  # whether "auto" may take the quickest polar factors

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

    def norm(self, gradients: Sequence[Tensor]) -> float:
        """Roughly, and with few temporary tensors."""
        return sum(
            part.layout.inner(part.direction(gradients[run]), gradients[run]) for run, part in self.runs(gradients)
        )

    def runs(self, tensors: Sequence[Tensor]) -> list[tuple[slice, "Geometry"]]:
        """Stretches to work on in turn. Ranks share the work of one, and the Euclidean norm spans all its tensors."""
        is_one = self.layout.places or "l2" in self.norms
        runs = [slice(None)] if is_one else runs_of(tensors, _CPU_STACK if tensors[0].is_cpu else _DEVICE_STACK // 4)
        return [(run, Geometry(self.norms[run], self.sources[run], self.polar, self.layout, True)) for run in runs]

    def _polar_factors(self, gradients: Indexed) -> Indexed:
        factors, alike = {}, defaultdict(list)
        kinds = {(each.dtype, each.device) for each in gradients.values()}
        if self.is_rough and self.polar == "auto" and len(kinds) == 1 and min(kinds)[0] == torch.float32:
            kind = min(kinds)[1].type
            with torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext():
                found = rough_factors([as_matrix(each) for each in gradients.values()])
            pairs = zip(gradients.items(), found, strict=True)
            return {index: each if like.ndim == 2 else each.reshape(like.shape) for (index, like), each in pairs}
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
