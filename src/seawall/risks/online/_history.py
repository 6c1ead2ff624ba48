"""A bounded record of the latest batches."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from seawall.risks.online._drift import Noise, count_fresh

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class History(NamedTuple):
    """Entries of recent batches, newest first. It is never changed in place, so a skipped step just discards one.

    Attributes:
        entries: Shaped (fields, count).
        opens_batch: For each entry, whether it is the first of its batch.
        levels: The mean losses of the latest batches, which reach further back than the entries.
    """

    entries: Tensor
    opens_batch: Tensor
    noise: Noise = Noise()
    levels: tuple[float, ...] = ()

    @classmethod
    def empty(cls, fields: int) -> Self:
        return cls(torch.zeros(fields, 0, dtype=torch.float64), torch.zeros(0, dtype=torch.bool))

    @property
    def size(self) -> int:
        return len(self.opens_batch)

    def newest(self, count: int) -> "History":
        return self._replace(entries=self.entries[:, :count], opens_batch=self.opens_batch[:count])

    def extended(self, batch: Tensor, capacity: int) -> "History":
        """With one more batch, shaped (fields, count), and without the oldest entries beyond ``capacity``."""
        batch = scrambled(batch)[:, :capacity]
        older = self.newest(capacity - batch.shape[1])
        opens_batch = torch.arange(batch.shape[1], device=batch.device) == 0
        entries = torch.cat([batch, older.entries], 1)
        return self._replace(entries=entries, opens_batch=torch.cat([opens_batch, older.opens_batch]))

    def without_stale(self, values: Tensor) -> "History":
        """Without the batches from before a drift in ``values``, which holds one number for each entry."""
        count, noise = count_fresh(values, self.opens_batch.nonzero()[1:, 0], self.noise)
        return self._replace(noise=noise).newest(count)


def scrambled(batch: Tensor) -> Tensor:
    """The columns in an order of which every leading part is a fair sample, even of a sorted batch.

    It draws no random numbers, so the user's stream is undisturbed and a resumed run is exact.
    """
    keys = torch.arange(batch.shape[1], dtype=torch.float64).mul_(_GOLDEN_RATIO).frac_()
    return batch[:, keys.argsort().to(batch.device)]
