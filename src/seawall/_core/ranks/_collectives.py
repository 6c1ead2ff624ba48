"""All communication between the ranks of a ``torch.distributed`` job. A rank that is alone sends nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, distributed

from seawall._core import InputError, refuse

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

_REFUSED = -1  # sent in place of a length


def check_process_group(group: object) -> "ProcessGroup | None":
    """Return ``group`` if it is None or a group that this rank belongs to."""
    if group is not None and not isinstance(group, distributed.ProcessGroup):
        refuse("process_group", "None or a ProcessGroup that holds this rank", group, "None is the default group.")
    return group


@dataclass(frozen=True)
class Ranks:
    """This process among those of a group. Every rank must make the same calls, in the same order.

    Tensors may be on any device: they travel by one that the backend supports, and come back.
    """

    group: "ProcessGroup | None" = None
    rank: int = 0
    size: int = 1

    @classmethod
    def of(cls, group: "ProcessGroup | None" = None) -> Self:
        """The ranks of ``group``. None is the default group, or this process alone if there is none."""
        if not (distributed.is_available() and distributed.is_initialized()):
            return cls()
        return cls(group, distributed.get_rank(group), distributed.get_world_size(group))

    @property
    def members(self) -> list[int]:
        """Each rank's number in the default group."""
        return distributed.get_process_group_ranks(self.group or distributed.group.WORLD)

    def each(self, *numbers: float) -> list[list[float]]:
        """For each of ``numbers``, its value on every rank. One all-gather."""
        if self.size == 1:
            return [[number] for number in numbers]
        columns: list[list[float]] = self.stack(torch.tensor(numbers, dtype=torch.float64, device="cpu")).T.tolist()
        return columns

    def totals(self, *numbers: float) -> list[float]:
        """Each of ``numbers`` summed over the ranks, with the same rounding on all. One all-gather."""
        return [sum(values) for values in self.each(*numbers)]

    def stack(self, tensor: Tensor) -> Tensor:
        """Every rank's tensor, all of one shape, along a new first dimension. One all-gather."""
        if self.size == 1:
            return tensor[None]
        own = tensor.to(self._carrier(tensor.device)).contiguous()
        stacked = own.new_empty(self.size, *own.shape)
        distributed.all_gather(list(stacked), own, self.group)
        return stacked.to(tensor.device)

    def join(self, part: Tensor) -> tuple[Tensor, slice]:
        """Every rank's part, end to end along the last dimension, and where this rank's lies. Two all-gathers."""
        if self.size == 1:
            return part, slice(None)
        lengths = [int(length) for length in self.each(part.shape[-1])[0]]
        if _REFUSED in lengths:
            raise InputError(f"Rank {lengths.index(_REFUSED)} refused its part of the batch. Its error says why.")
        padded = self.stack(torch.nn.functional.pad(part, (0, max(*lengths, 1) - part.shape[-1])))
        joined = torch.cat([each[..., :length] for each, length in zip(padded, lengths, strict=True)], -1)
        return joined, slice(sum(lengths[: self.rank]), sum(lengths[: self.rank + 1]))

    @contextmanager
    def before_join(self) -> Iterator[None]:
        """Wraps the checks just before `join`. If they refuse one rank's part, the others raise and do not wait."""
        try:
            yield
        except InputError:
            self.each(_REFUSED)
            raise

    def add_up(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Each tensor summed over the ranks. One all-reduce."""
        if self.size == 1 or not tensors:
            return list(tensors)
        flat = self._packed(tensors, tensors)
        distributed.all_reduce(flat, group=self.group)
        return _unpacked(flat, tensors)

    def broadcast(self, tensors: Sequence[Tensor], owners: Sequence[int]) -> list[Tensor]:
        """Each tensor as its owner has it. On other ranks only its shape counts. One broadcast for each owner.

        An all-gather would pad every rank's share to the largest, which may be a whole embedding table.
        """
        if self.size == 1:
            return list(tensors)
        transfers = []
        for owner in sorted(set(owners)):
            indices = [index for index, each in enumerate(owners) if each == owner]
            share = [tensors[index] for index in indices]
            flat = self._packed(share, share) if owner == self.rank else self._buffer(_entries(share), share)
            work = distributed.broadcast(flat, group=self.group, group_src=owner, async_op=True)
            transfers.append((indices, share, flat, work))
        received: dict[int, Tensor] = {}
        for indices, share, flat, work in transfers:
            work.wait()
            received.update(zip(indices, _unpacked(flat, share), strict=True))
        return [received[index] for index in range(len(tensors))]

    def exchange(
        self, outgoing: Sequence[Sequence[Tensor]], incoming: Sequence[Sequence[Tensor]], like: Sequence[Tensor]
    ) -> None:
        """Send ``outgoing[r]`` to rank r, and fill ``incoming[r]`` from it. One all-to-all.

        ``like`` gives the dtype and device to travel in, since a rank may have nothing to send or to receive.
        """
        targets = [tensor for tensors in incoming for tensor in tensors]
        sent = self._packed([tensor for tensors in outgoing for tensor in tensors], like)
        received = self._buffer(_entries(targets), like)
        splits = list(map(_entries, incoming)), list(map(_entries, outgoing))
        distributed.all_to_all_single(received, sent, *splits, group=self.group)
        for target, piece in zip(targets, _pieces(received, targets), strict=True):
            target.copy_(piece)

    def _packed(self, tensors: Sequence[Tensor], like: Sequence[Tensor]) -> Tensor:
        flat = self._buffer(_entries(tensors), like)
        for piece, tensor in zip(_pieces(flat, tensors), tensors, strict=True):
            piece.copy_(tensor)
        return flat

    def _buffer(self, entries: int, like: Sequence[Tensor]) -> Tensor:
        dtype = reduce(torch.promote_types, {tensor.dtype for tensor in like})
        return torch.empty(entries, dtype=dtype, device=self._carrier(like[0].device))

    def _carrier(self, device: torch.device) -> torch.device:
        """``device`` if the backend takes it. NCCL, for one, takes no tensor on the CPU."""
        kinds = [pair.partition(":")[0] for pair in distributed.get_backend_config(self.group).split(",")]
        return device if device.type in kinds else torch.device(kinds[0])


def _entries(tensors: Sequence[Tensor]) -> int:
    return sum(tensor.numel() for tensor in tensors)


def _pieces(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    pieces = flat.split_with_sizes([tensor.numel() for tensor in like])
    return [piece.view(tensor.shape) for piece, tensor in zip(pieces, like, strict=True)]


def _unpacked(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    return [piece.to(tensor) for piece, tensor in zip(_pieces(flat, like), like, strict=True)]
