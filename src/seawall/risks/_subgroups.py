"""Rows gathered into subgroups."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall._core._errors import InputError
from seawall.risks._batch import widest_float


class Subgroups(NamedTuple):
    """The subgroups that are present, numbered from 0, and each row's share of its own."""

    codes: Tensor
    shares: Tensor
    size: int

    @classmethod
    def of(cls, labels: Tensor, base: Tensor | None) -> Self:
        """Gather rows of positive weight by their labels."""
        codes, size = _consecutive_codes(labels)
        dtype = widest_float(labels.device)
        weights = torch.ones_like(codes, dtype=dtype) if base is None else base.to(dtype)
        totals = weights.new_zeros(size).index_add_(0, codes, weights)
        return cls(codes, weights / totals[codes], size)

    def means(self, values: Tensor) -> Tensor:
        """Each subgroup's weighted mean. A running sum needs float64 to stay accurate over many rows."""
        return self.shares.new_zeros(self.size).index_add_(0, self.codes, self.shares * values)

    def spread(self, masses: Tensor) -> Tensor:
        """Share each subgroup's mass among its rows. The last axis of ``masses`` runs over subgroups."""
        return masses[..., self.codes] * self.shares


def _consecutive_codes(labels: Tensor) -> tuple[Tensor, int]:
    if labels.is_floating_point():
        if bool(labels.isnan().any()):
            raise InputError(
                "subgroups has missing labels. Give those samples a label of their own, or a sample_weight of 0."
            )
    else:
        labels = labels.long()
        first, last = map(int, labels.aminmax())
        if last - first < 4 * len(labels) + 1024:  # counting needs no sort
            offsets = labels - first
            ranks = (torch.bincount(offsets) > 0).cumsum(0)
            return ranks[offsets] - 1, int(ranks[-1])
    distinct, codes = torch.unique(labels, return_inverse=True)
    return codes, len(distinct)
