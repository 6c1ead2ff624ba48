"""The subgroups' mean losses, as a linear map of the rows' losses."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall._core import InputError
from seawall._core.ranks import ALONE, RowRanks
from seawall.risks.sets._base import widest_float
from seawall.subgroups import Membership


class SubgroupRows(NamedTuple):
    """A `Membership` in tensors."""

    codes: Tensor  # any labels, or with ``pairs`` numbers of cells
    pairs: Tensor | None = None
    total: float | None = None  # of the rows' weights, read as counts; None if each row is one

    @classmethod
    def of(cls, membership: Membership, total: float | None = None) -> Self:
        pairs = None if membership.pairs is None else torch.from_numpy(membership.pairs)
        return cls(torch.from_numpy(membership.codes), pairs, total)

    def to(self, device: torch.device) -> "SubgroupRows":
        return SubgroupRows(self.codes.to(device), None if self.pairs is None else self.pairs.to(device), self.total)


class _Mixing(NamedTuple):
    """Each subgroup's mean is ``parts`` of its cells' means, and ``pooled`` of the mean of all rows."""

    subgroups: Tensor
    cells: Tensor
    parts: Tensor
    pooled: Tensor
    cell_masses: Tensor


class SubgroupMeans(NamedTuple):
    """The subgroups that have weight, numbered from 0. Without a ``mixing`` they are the cells."""

    codes: Tensor  # each row's cell
    shares: Tensor  # each row's share of it
    cells: int
    ranks: RowRanks = ALONE
    mixing: _Mixing | None = None
    offsets: Tensor | None = None  # added to the means

    @classmethod
    def of(
        cls,
        rows: SubgroupRows,
        base: Tensor | None,
        ranks: RowRanks = ALONE,
        adjustment: float = 0,
        shrinkage: float = 0,
    ) -> Self:
        """From rows of positive weight. Rows on several ranks need small whole numbers as codes."""
        if rows.pairs is None:
            codes, cells = _consecutive_codes(rows.codes, ranks)
        else:
            codes, cells = rows.codes, int(max(ranks.extremes(rows.codes)[1], int(rows.pairs[1].max()))) + 1
        dtype = widest_float(codes.device)
        weights = torch.ones_like(codes, dtype=dtype) if base is None else base.to(dtype)
        totals = ranks.sum(weights.new_zeros(cells).index_add_(0, codes, weights))
        means = cls(codes, weights / totals[codes], cells, ranks)
        if rows.pairs is None and not (adjustment or shrinkage):
            return means
        masses = totals / totals.sum()
        counts = masses * (ranks.total(torch.ones_like(codes)) if rows.total is None else rows.total)
        pairs = torch.arange(cells, device=codes.device).expand(2, -1) if rows.pairs is None else rows.pairs
        subgroups, members = pairs[:, counts[pairs[1]] > 0]
        if not len(members):
            raise InputError("No row of positive weight is in any subgroup. Give at least one subgroup a row.")
        subgroups, size = _consecutive_codes(subgroups, ALONE)
        sizes = counts.new_zeros(size).index_add_(0, subgroups, counts[members])
        parts, pooled = counts[members] / (sizes + shrinkage)[subgroups], shrinkage / (sizes + shrinkage)
        offsets = adjustment / sizes.sqrt() if adjustment else None
        return means._replace(mixing=_Mixing(subgroups, members, parts, pooled, masses), offsets=offsets)

    @property
    def size(self) -> int:
        return self.cells if self.mixing is None else len(self.mixing.pooled)

    def take(self, rows: slice, base: Tensor | None) -> "SubgroupMeans":
        """Roughly the same map on a sample of the rows."""
        if self.mixing is None:
            return SubgroupMeans.of(SubgroupRows(self.codes[rows]), base)
        codes, shares = self.codes[rows], self.shares[rows]
        return self._replace(
            codes=codes, shares=shares / shares.new_zeros(self.cells).index_add_(0, codes, shares)[codes]
        )

    def means(self, values: Tensor) -> Tensor:
        """Each subgroup's weighted mean. A running sum needs float64 to stay accurate over many rows."""
        return self.mix(
            self.ranks.sum(self.shares.new_zeros(self.cells).index_add_(0, self.codes, self.shares * values))
        )

    def adjusted_means(self, losses: Tensor) -> Tensor:
        return self.means(losses) if self.offsets is None else self.means(losses) + self.offsets

    def mix(self, means: Tensor) -> Tensor:
        """From the cells' means to the subgroups', along the first axis."""
        if self.mixing is None:
            return means
        subgroups, cells, parts, pooled, masses = self.mixing
        flat = means.reshape(self.cells, -1)
        overall = (masses[:, None] * flat).sum(0)  # autocast would round a matrix product on a device without float64
        mixed = torch.outer(pooled, overall).index_add_(0, subgroups, parts[:, None] * flat[cells])
        return mixed.view(-1, *means.shape[1:])

    def spread(self, masses: Tensor) -> Tensor:
        """Share each subgroup's mass among its rows."""
        if self.mixing is not None:
            subgroups, cells, parts, pooled, cell_masses = self.mixing
            masses = (cell_masses * (pooled * masses).sum()).index_add_(0, cells, parts * masses[subgroups])
        return masses.index_select(0, self.codes) * self.shares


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
