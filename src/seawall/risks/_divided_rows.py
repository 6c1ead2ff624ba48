"""The worst case of rows that are divided among ranks."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from seawall._core.ranks import RowRanks
from seawall.risks._risk import Risk, known_ambiguity, worst_case_among
from seawall.risks.sets import Base, Shard, SubgroupRows
from seawall.subgroups import Membership


def needs_all_losses(risk: Risk) -> bool:
    """Whether its worst case needs the losses in one place, as sorting does, and not only sums over them."""
    ambiguity = known_ambiguity(risk)
    return ambiguity is None or not ambiguity.takes_shards


@dataclass(frozen=True)
class DividedRows:
    """This rank's weights and subgroups. Every rank must make the same calls."""

    ranks: RowRanks
    count: int  # of all ranks' rows
    base: Tensor | None  # positive, and summing to 1 over all ranks; None when all rows weigh the same
    total_weight: float | None  # of all ranks' weights, read as counts
    subgroups: Membership | None  # whose cells all ranks number alike

    @property
    def labels(self) -> SubgroupRows | None:
        return None if self.subgroups is None else SubgroupRows.of(self.subgroups, self.total_weight)

    def probabilities(self, risk: Risk, losses: Tensor) -> Tensor:
        """Of this rank's rows, in the worst case of all rows."""
        ambiguity = known_ambiguity(risk)
        if ambiguity is None or needs_all_losses(risk):
            return self._from_all_losses(risk, losses)
        return ambiguity.weigh_rows(losses, self._distribution, self.labels if risk._uses_subgroups else None)[1]

    @property
    def _distribution(self) -> Base:
        if self.ranks.size == 1:
            return self.base
        even = torch.tensor(1 / self.count, dtype=torch.float64, device="cpu")
        return Shard(even if self.base is None else self.base, self.ranks)

    def _from_all_losses(self, risk: Risk, losses: Tensor) -> Tensor:
        joined, own = self.ranks.joined(losses)
        weights = subgroups = None
        if self.base is not None and self.total_weight is not None:
            weights = self.ranks.joined(self.base * self.total_weight)[0]
        if self.subgroups is not None and risk._takes_subgroups:
            subgroups = replace(self.subgroups, codes=np.concatenate(self.ranks.gather(self.subgroups.codes)))
        return worst_case_among(risk, joined, weights, subgroups).probabilities[own]
