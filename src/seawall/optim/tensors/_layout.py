"""A list of tensors as one long vector that several ranks hold, whole or in shards."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall._core.ranks import Ranks
from seawall.optim.tensors._arithmetic import euclidean_norm, inner, peak, widened
from seawall.optim.tensors._shards import Shards, shards_of


class Place(NamedTuple):
    """Where one tensor is, and which rank does the work that needs all of it."""

    shape: torch.Size
    shards: Shards | None
    owner: int


@dataclass(frozen=True)
class Layout:
    """Its methods take this rank's part of each tensor, and every rank gets the same answer to the last bit."""

    ranks: Ranks = Ranks()  # noqa: RUF009 (it is immutable)
    places: Sequence[Place] = ()  # a rank that is alone needs none

    @classmethod
    def of(cls, parameters: Sequence[Tensor], ranks: Ranks) -> Self:
        if ranks.size == 1:
            return cls()
        shapes = tuple(parameter.shape for parameter in parameters)
        return cls(ranks, list(map(Place, shapes, shards_of(parameters, ranks), _owners(shapes, ranks.size))))

    @property
    def has_shards(self) -> bool:
        return any(place.shards for place in self.places)

    def select(self, indices: Sequence[int]) -> "Layout":
        """The layout of some of the tensors."""
        return Layout(self.ranks, [self.places[index] for index in indices]) if self.places else self

    def own(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The parts that this rank adds to a sum. Over all ranks, each entry counts once."""
        if not self.places:
            return tensors
        rank = self.ranks.rank
        counted = (place.shards.original[rank] if place.shards else place.owner == rank for place in self.places)
        return [tensor for tensor, counts in zip(tensors, counted, strict=True) if counts]

    def peak(self, *vectors: Sequence[Tensor]) -> float:
        """The largest magnitude in any of the vectors. It is infinite if any entry is not finite."""
        return max(self.ranks.each(peak(tensor for vector in vectors if vector for tensor in self.own(vector)))[0])

    def inner(self, left: Sequence[Tensor], right: Sequence[Tensor]) -> float:
        return self.inners(left, [right])[0]

    def inners(self, left: Sequence[Tensor], rights: Sequence[Sequence[Tensor]]) -> list[float]:
        return self.ranks.totals(*(inner(self.own(left), self.own(right)) for right in rights))

    def total(self, parts: Tensor) -> Tensor:
        """The sum over the ranks, which stays on the device."""
        return self.ranks.stack(parts).sum(0) if self.places else parts

    def norm(self, tensors: Sequence[Tensor]) -> float:
        """The l2 norm."""
        return math.hypot(*self.ranks.each(euclidean_norm(self.own(tensors)))[0])

    def unit(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """The vector scaled to an l2 norm of 1. Zero stays zero."""
        length = (self.norm(tensors) if tensors else 0.0) or 1.0
        return [tensor / length for tensor in tensors]

    def gram(self, stacks: Sequence[Tensor]) -> Tensor:
        """The N x N inner products of N vectors, given one (N, ...) stack for each tensor, in float64 on the CPU."""
        count = len(stacks[0])
        total = torch.zeros(count, count, dtype=torch.float64, device="cpu")
        for stack in self.own(stacks):
            rows = widened(stack[..., None].flatten(1))
            total += (rows @ rows.T).cpu()
        return self.ranks.add_up([total])[0]


@functools.lru_cache(16)
def _owners(shapes: tuple[torch.Size, ...], size: int) -> list[int]:
    """The costliest polar factor first, each to the rank with the least work so far."""
    costs = [shape.numel() * min(shape[:1].numel(), shape[1:].numel()) for shape in shapes]
    loads, owners = [0] * size, [0] * len(shapes)
    for index in sorted(range(len(shapes)), key=costs.__getitem__, reverse=True):
        owners[index] = loads.index(min(loads))
        loads[owners[index]] += costs[index]
    return owners
