"""Drawing rows by subgroup."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import DistributedSampler

from seawall._core import InputError, check_integer, refuse
from seawall._core.ranks import Ranks
from seawall.risks.online import OnlineRisk, SubgroupWeigher
from seawall.subgroups import Membership, as_membership

_BLOCK = 64  # rows for each rank between two looks at the criterion
_EVEN_SHARE = 0.2  # of the draws when following a criterion, which must go on seeing every subgroup


class SubgroupSampler(DistributedSampler[int]):
    """A `DataLoader`'s sampler that draws the subgroups evenly, or as often as a criterion weighs them.

    A subgroup's rows are all drawn before any is drawn again. Under ``torch.distributed`` each rank takes its part of
    the same draw. As with torch's `DistributedSampler`, call `set_epoch` before each epoch, or it repeats the last.
    Drawing evenly is the balancing of Sagawa et al. (2020).

    Args:
        subgroups: Each row's label, a dict or frame of columns to cross, or `Subgroups`.
        criterion: An `OnlineRisk` to follow, whose numbers the labels must then be. It allows for how often each
            subgroup comes, so the weights are not applied twice. Under a risk without subgroups the draws are even.
        num_samples: The rows of an epoch, on all ranks together. By default, as many as there are.
        seed: The same on all ranks.

    Examples:
        >>> labels = ["common"] * 7 + ["rare"]
        >>> list(SubgroupSampler(labels)).count(7)
        4
    """

    def __init__(
        self, subgroups: Any, *, criterion: OnlineRisk | None = None, num_samples: int | None = None, seed: int = 0
    ) -> None:
        membership = _read_membership(subgroups)
        members = membership.members()
        self._rows, self._numbers = list(members.values()), np.array(list(members))
        self._criterion: OnlineRisk | None = None
        if criterion is not None:
            self._follow(criterion, membership)
        rows = len(membership) if num_samples is None else check_integer("num_samples", num_samples, at_least=1)
        # As a DistributedSampler, Lightning calls set_epoch and does not divide it among the ranks again.
        super().__init__(range(rows), 1, 0, seed=check_integer("seed", seed, at_least=0))  # type: ignore[arg-type]
        self._epoch_rows = rows
        self._look_up_ranks()

    def _look_up_ranks(self) -> None:
        """At each use, since the process group may start after the sampler is built."""
        ranks = Ranks.of()
        self.rank, self.num_replicas = ranks.rank, ranks.size
        self.num_samples = math.ceil(self._epoch_rows / ranks.size)
        self.total_size = self.num_samples * ranks.size

    def _follow(self, criterion: OnlineRisk, membership: Membership) -> None:
        if not isinstance(criterion, OnlineRisk) or criterion.n_subgroups is None:
            refuse("criterion", "an OnlineRisk with n_subgroups", criterion)
        numbers = self._numbers if membership.labels is None else membership.labels
        if not set(numbers.tolist()) <= set(range(criterion.n_subgroups)):
            raise InputError(
                f"To follow the criterion, subgroups must be its labels: whole numbers from 0 to "
                f"{criterion.n_subgroups - 1}. Number the subgroups once, for both."
            )
        if isinstance(criterion._weigher, SubgroupWeigher):
            criterion._weigher = criterion._weigher.sampled()
            self._criterion, self._numbers = criterion, numbers.astype(int)

    def __len__(self) -> int:
        self._look_up_ranks()
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        self._look_up_ranks()
        random = np.random.default_rng([self.seed, self.epoch])
        streams, block = [_shuffled_forever(rows, random) for rows in self._rows], _BLOCK * self.num_replicas
        credit = np.zeros(len(streams))
        for start in range(0, self.total_size, block):
            count = min(block, self.total_size - start)
            credit += count * self._shares()
            # Each subgroup gets what it is owed to within a row, and the rest is carried over.
            owed = np.cumsum(credit.clip(min=0))
            drawn = np.searchsorted(owed, (np.arange(count) + random.random()) * (owed[-1] / count))
            credit -= np.bincount(drawn, minlength=len(credit))
            yield from [next(streams[each]) for each in random.permutation(drawn)][self.rank :: self.num_replicas]

    def _shares(self) -> np.ndarray:
        even = np.full(len(self._rows), 1 / len(self._rows))
        if self._criterion is None:
            return even
        weights = self._criterion.subgroup_weights.numpy()[self._numbers]
        shares = _EVEN_SHARE * even + (1 - _EVEN_SHARE) * weights
        return np.asarray(shares / math.fsum(shares))


def _read_membership(subgroups: Any) -> Membership:
    if isinstance(subgroups, Tensor):
        subgroups = subgroups.cpu().numpy()
    membership = as_membership(subgroups)
    if membership is None:
        labels = np.asarray(subgroups)
        if labels.ndim != 1 or not len(labels):
            refuse("subgroups", "one label for each row", labels.shape, "Wrap a matrix in Subgroups.")
        if labels.dtype.kind == "f" and (labels % 1 > 0).any():
            refuse("subgroups", "labels", "fractions", "Cut a quantity into bands first.")
        membership = Membership.of(subgroups)
    if membership.missing >= 0:
        raise InputError("subgroups has missing labels. Give those rows a label of their own.")
    return membership


def _shuffled_forever(rows: np.ndarray, random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(rows).tolist()
