"""A bounded record of the latest batches."""

import math
from bisect import bisect_left
from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall._core import guard_size
from seawall.risks.online._drift import Noise, count_fresh

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_LOSS_TOLERANCE = 1e4  # wide, because the rows of high loss are those that a risk is meant to weigh
_HARMLESS_SHARE = 1 / 8  # of the capacity: which end of so small a batch is cut off hardly matters


class History(NamedTuple):
    """Entries of recent batches, newest first. It is never changed in place, so a skipped step just discards one.

    What is small is kept in Python's own types: after a model's forward pass the caches are cold, and each tensor
    operation costs tens of microseconds.

    Attributes:
        entries: Shaped (fields, count).
        ends: Where each batch's entries end.
        levels: The mean losses of the latest batches, which reach further back than the entries.
    """

    entries: Tensor
    ends: tuple[int, ...] = ()
    noise: Noise = Noise()
    levels: tuple[float, ...] = ()

    @classmethod
    def empty(cls, fields: int) -> Self:
        return cls(torch.zeros(fields, 0, dtype=torch.float64, device="cpu"))

    @property
    def size(self) -> int:
        return self.entries.shape[1]

    def extended(self, batch: Tensor, capacity: int) -> "History":
        """With one more batch, shaped (fields, count), and without the oldest entries beyond ``capacity``."""
        count = batch.shape[1]
        if count > _HARMLESS_SHARE * capacity:
            batch = _scrambled(batch)
        ends = (count, *(end + count for end in self.ends))
        return self._replace(entries=torch.cat([batch, self.entries], 1), ends=ends)._newest(capacity)

    def without_stale(self, values: Tensor) -> "History":
        """Without the batches from before a jump in ``values``, which holds one number for each entry."""
        count, noise = count_fresh(values, self.ends, self.noise)
        return self._replace(noise=noise)._newest(count)

    def _newest(self, count: int) -> "History":
        if count >= self.size:
            return self
        return self._replace(entries=self.entries[:, :count], ends=(*self.ends[: bisect_left(self.ends, count)], count))


def trust_in(losses: Tensor, recent_losses: Tensor) -> Tensor | None:
    """For each loss, 1, or for an outlier the factor that brings it down to the recent ones. None is all 1.

    The gradient of an outlier would stay in an optimizer's averages for thousands of steps. Recent losses below
    1 count as 1: once a model fits most rows, a hard one lies far above them, and is the one to learn.
    """
    least, most = losses.aminmax()
    if max(-float(least), float(most)) <= _LOSS_TOLERANCE or not len(recent_losses):
        return None
    shares: Tensor = guard_size(losses.abs(), max(float(recent_losses.abs().max()), 1.0), _LOSS_TOLERANCE)[0]
    return shares if bool((shares < 1).any()) else None


def _scrambled(batch: Tensor) -> Tensor:
    """The columns in an order of which every leading part is a fair sample, even of a sorted batch.

    It draws no random numbers, so the user's stream is undisturbed and a resumed run is exact.
    """
    keys = torch.arange(batch.shape[1], dtype=torch.float64, device="cpu").mul_(_GOLDEN_RATIO).frac_()
    return batch.index_select(1, keys.argsort())
