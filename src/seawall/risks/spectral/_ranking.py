"""Losses from the largest down, with ties merged."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks.sets import Base, Shard, widest_float


class Ranking(NamedTuple):
    """It lives on the losses' device if that has float64, and on the CPU if not."""

    order: Tensor
    values: Tensor  # distinct
    ties: Tensor | None  # each sorted row's place among the values; None if no two are equal
    edges: Tensor  # the base mass above each value, and last 1
    base: Tensor  # of each value

    @classmethod
    def of(cls, losses: Tensor, base: Base) -> Self:
        if isinstance(base, Shard):
            raise InputError(
                "A spectral risk sorts all the losses, so its fit cannot be divided among ranks. "
                "Fit in one process, or use CVaR or a divergence."
            )
        losses = losses if widest_float(losses.device) == torch.float64 else losses.cpu()
        # NumPy's sort is vectorised, and several times faster on a CPU.
        order = torch.from_numpy((-losses.numpy()).argsort()) if losses.is_cpu else losses.argsort(descending=True)
        values, ties, counts = losses.index_select(0, order).unique_consecutive(return_inverse=True, return_counts=True)
        if base is None:
            weights = counts.double()
        else:
            own = base.to(losses.device).double().index_select(0, order)
            weights = own.new_zeros(len(values)).index_add_(0, ties, own)
        edges = weights.new_zeros(len(values) + 1)
        total = float(torch.cumsum(weights, 0, out=edges[1:])[-1])
        return cls(order, values, ties if len(values) < len(losses) else None, edges.div_(total), weights.div_(total))

    def unsorted(self, values: Tensor, dtype: torch.dtype, device: torch.device) -> Tensor:
        """From one number for each distinct loss to one for each row."""
        values = values.to(dtype) if self.ties is None else values.to(dtype).index_select(0, self.ties)
        return torch.empty_like(values).scatter_(0, self.order, values).to(device)
