"""The set whose atoms are subgroups."""

import torch
from torch import Tensor

from seawall.risks.sets._base import Base
from seawall.risks.sets._set import AmbiguitySet
from seawall.risks.sets._subgroup_means import SubgroupMeans
from seawall.risks.sets._tilt import Tilt


class SubgroupSet(AmbiguitySet):
    """Another set, over the subgroups' mean losses. All subgroups are equally likely."""

    def __init__(self, atoms: AmbiguitySet) -> None:
        self._atoms, self.penalty = atoms, atoms.penalty

    @property
    def atoms(self) -> AmbiguitySet:
        return self._atoms

    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        return self.atoms._tilt(losses, base, most, spread)

    def weigh_rows(self, losses: Tensor, base: Tensor | None, labels: Tensor | None) -> tuple[Tilt, Tensor]:
        assert labels is not None
        groups = SubgroupMeans.of(labels, base)
        means = groups.means(losses)
        if self.penalty is None:
            # Means that differ by no more than rounding are a tie.
            worst = means.max()
            rounding = torch.finfo(losses.dtype).eps + len(losses) * torch.finfo(means.dtype).eps / 8
            means = torch.where(worst - means <= min(rounding, 1e-6) * worst.abs(), worst, means)
        tilt = self.atoms.tilt(means, None)
        return tilt, groups.spread(tilt.ratios / groups.size)

    def errors(self, losses: Tensor, base: Tensor, labels: Tensor | None, tilt: Tilt, masses: Tensor) -> Tensor:
        assert labels is not None
        groups = SubgroupMeans.of(labels, base)
        return masses * (losses - groups.means(losses)[groups.codes])
