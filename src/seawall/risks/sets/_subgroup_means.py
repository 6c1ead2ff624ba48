"""Rows gathered into subgroups."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall._core import InputError
from seawall._core.ranks import ALONE, RowRanks
from seawall.risks.sets._base import widest_float


class SubgroupMeans(NamedTuple):
    """The subgroups that are present, numbered from 0, and each row's share of its own."""

    codes: Tensor
    shares: Tensor
    size: int
    ranks: RowRanks = ALONE

    @classmethod
    def of(cls, labels: Tensor, base: Tensor | None, ranks: RowRanks = ALONE) -> Self:
        """Gather rows of positive weight by their labels. Rows on several ranks need small whole numbers as those."""
        codes, size = _consecutive_codes(labels, ranks)
        dtype = widest_float(labels.device)
        weights = torch.ones_like(codes, dtype=dtype) if base is None else base.to(dtype)
        totals = ranks.sum(weights.new_zeros(size).index_add_(0, codes, weights))
        return cls(codes, weights / totals[codes], size, ranks)

    def means(self, values: Tensor) -> Tensor:
        """Each subgroup's weighted mean. A running sum needs float64 to stay accurate over many rows."""
        return self.ranks.sum(self.shares.new_zeros(self.size).index_add_(0, self.codes, self.shares * values))

    def spread(self, masses: Tensor) -> Tensor:
        """Share each subgroup's mass among its rows. The last axis of ``masses`` runs over subgroups."""
        return masses[..., self.codes] * self.shares


def _consecutive_codes(labels: Tensor, ranks: RowRanks) -> tuple[Tensor, int]:
    if labels.is_floating_point():
        if bool(labels.isnan().any()):
            raise InputError(
                "subgroups has missing labels. Give those samples a label of their own, or a sample_weight of 0."
            )
    else:
        labels = labels.long()
        first, last = map(int, labels.aminmax() if ranks.size == 1 else ranks.extremes(labels))
        if ranks.size > 1 or last - first < 4 * len(labels) + 1024:  # counting needs no sort
            offsets = labels - first
            places = (ranks.sum(torch.bincount(offsets, minlength=last - first + 1)) > 0).cumsum(0)
            return places[offsets] - 1, int(places[-1])
    distinct, codes = torch.unique(labels, return_inverse=True)
    return codes, len(distinct)
