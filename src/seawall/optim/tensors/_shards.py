"""Which part of a sharded (DTensor) parameter each rank holds."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from seawall._core import refuse
from seawall._core.ranks import Ranks
from seawall.optim.passes import is_sharded, local
from seawall.optim.tensors._arithmetic import working_dtype

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor import DTensor

Box = tuple[range, ...]  # the indices along each dimension
Coordinates = tuple[tuple[int, ...], ...]  # of each rank in a device mesh


class Shards(NamedTuple):
    """One entry for each rank."""

    boxes: tuple[Box, ...]
    original: tuple[bool, ...]  # false where another rank holds the same box, as under hybrid sharding

    def part(self, whole: Tensor, rank: int) -> Tensor:
        """The view of the whole tensor that this rank holds."""
        return whole[tuple(slice(side.start, side.stop) for side in self.boxes[rank])]


def shards_of(parameters: Sequence[Tensor], ranks: Ranks) -> list[Shards | None]:
    """None for a parameter that is whole on every rank."""
    coordinates = functools.cache(lambda mesh: _coordinates(mesh, ranks))
    return [
        _shards(each.shape, _split_dimensions(each), each.device_mesh.shape, coordinates(each.device_mesh))
        if is_sharded(each)
        else None
        for each in parameters
    ]


def _split_dimensions(parameter: "DTensor") -> tuple[int | None, ...]:
    """The dimension that each dimension of the mesh splits, or None where it makes copies."""
    from torch.distributed.tensor import Replicate, Shard

    if any(type(placement) not in (Replicate, Shard) for placement in parameter.placements):
        advice = "FSDP on top of tensor parallelism interleaves its shards: use one of the two."
        refuse("A DTensor parameter's placements", "Shard or Replicate", parameter.placements, advice)
    return tuple(placement.dim if isinstance(placement, Shard) else None for placement in parameter.placements)


def placed_like(parameter: Tensor, part: Tensor) -> Tensor:
    """This rank's part of a tensor, as a DTensor that is sharded as the parameter is."""
    # DTensor.from_local would move the part to the mesh's device, which FSDP's CPU offload does not want.
    placed = torch.empty_like(parameter, dtype=part.dtype)
    local(placed).copy_(part)
    return placed


def split_like(parameter: Tensor, tensor: Tensor) -> Tensor:
    """A tensor of the parameter's whole shape, placed as the parameter is."""
    if not is_sharded(parameter):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    if is_sharded(tensor):
        same = tensor.placements == parameter.placements
        return tensor if same else tensor.redistribute(placements=parameter.placements)
    return distribute_tensor(tensor, parameter.device_mesh, parameter.placements, src_data_rank=None)


def _coordinates(mesh: "DeviceMesh", ranks: Ranks) -> Coordinates:
    grid, members = mesh.mesh, ranks.members
    places = dict(zip(grid.flatten().tolist(), torch.ones_like(grid).nonzero().tolist(), strict=True))
    if sorted(places) != sorted(members):
        rule = f"the group of the parameters' device mesh, with ranks {sorted(places)}"
        refuse("process_group", rule, members, "Pass process_group=mesh.get_group().")
    return tuple(tuple(places[member]) for member in members)


@functools.cache
def _shards(shape: torch.Size, splits: tuple[int | None, ...], mesh: tuple[int, ...], ranks: Coordinates) -> Shards:
    boxes = []
    for coordinate in ranks:
        box = list(map(range, shape))
        for dimension, count, place in zip(splits, mesh, coordinate, strict=True):
            if dimension is not None:
                length = math.ceil(
                    len(box[dimension]) / count
                )  # as torch.chunk does, so the last may be short or empty
                box[dimension] = box[dimension][place * length : (place + 1) * length]
        boxes.append(tuple(box))
    original = [not any(at for at, split in zip(each, splits, strict=True) if split is None) for each in ranks]
    return Shards(tuple(boxes), tuple(original))


def gradient_of(parameter: Tensor) -> Tensor:
    """The parameter's gradient, dense and in the working dtype."""
    gradient = parameter.grad
    assert gradient is not None
    is_plain = type(gradient) is Tensor and gradient.layout == torch.strided and not gradient.requires_grad
    if is_plain and gradient.dtype == torch.float32:
        return gradient  # the usual case, in which four calls would do nothing
    return local(split_like(parameter, gradient)).detach().to(working_dtype(parameter.dtype)).to_dense()
