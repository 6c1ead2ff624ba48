"""Summaries of how one parameter's micro-batch gradients differ, gathered one at a time.

Each takes the shares g_i = G_i / N that backward adds to ``.grad``, and answers in the units of G_i.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from seawall._core.ranks import Ranks


class Pool(NamedTuple):
    """The micro-batches of several ranks, which count as rank 0's followed by rank 1's, and so on."""

    ranks: Ranks
    counts: list[int]  # on each rank
    own: Sequence[Tensor]  # for each parameter, the sum of this rank's shares
    totals: list[Tensor]  # and of all ranks' shares

    @classmethod
    def of(cls, own: Sequence[Tensor], count: int, ranks: Ranks) -> Self:
        return cls(ranks, list(map(int, ranks.each(count)[0])), own, ranks.add_up(own))


class Spread(ABC):
    # Under momentum a signed summary is averaged as the gradient is. The others shrink as the average's noise does.
    signed: ClassVar[bool] = False

    @abstractmethod
    def add(self, share: Tensor, earlier: Tensor, count: int) -> None:
        """Take in one share, after ``count`` others that sum to ``earlier``."""

    @abstractmethod
    def result(self, total: Tensor, count: int) -> Tensor:
        """The summary of ``count`` shares that sum to ``total``."""

    @classmethod
    @abstractmethod
    def join(cls, spreads: Sequence[Self], pool: Pool) -> None:
        """Make each parameter's spread what it would be had it taken in the shares of all ranks."""


class SplitDifference(Spread):
    """sqrt(ab)/N (mean_A - mean_B) for the a even and b odd micro-batches. It varies as the mean's own error does."""

    signed = True
    _even: Tensor

    def add(self, share: Tensor, earlier: Tensor, count: int) -> None:
        if count == 0:
            self._even = share.clone()
        elif count % 2 == 0:
            self._even += share

    def result(self, total: Tensor, count: int) -> Tensor:
        even, odd = (count + 1) // 2, count // 2
        return math.sqrt(even * odd) * (self._even / even - (total - self._even) / odd)

    @classmethod
    def join(cls, spreads: Sequence[Self], pool: Pool) -> None:
        starts_odd = sum(pool.counts[: pool.ranks.rank]) % 2 == 1
        own = [total - each._even if starts_odd else each._even for each, total in zip(spreads, pool.own, strict=True)]
        for spread, even in zip(spreads, pool.ranks.add_up(own), strict=True):
            spread._even = even


class StandardDeviation(Spread):
    """Each entry's sample standard deviation, by Welford's update. The sum is kept as a root, so it cannot overflow."""

    _root: Tensor

    def add(self, share: Tensor, earlier: Tensor, count: int) -> None:
        if count == 0:
            self._root = torch.zeros_like(share)
        else:
            self._root.hypot_((share - earlier / count) * math.sqrt(count / (count + 1)))

    def result(self, total: Tensor, count: int) -> Tensor:
        return self._root * (count / math.sqrt(count - 1))

    @classmethod
    def join(cls, spreads: Sequence[Self], pool: Pool) -> None:
        own_count, count = pool.counts[pool.ranks.rank], sum(pool.counts)
        roots = [
            spread._root.hypot((own / own_count - total / count) * math.sqrt(own_count))
            for spread, own, total in zip(spreads, pool.own, pool.totals, strict=True)
        ]
        peaks = torch.stack([root.amax().to(roots[0].device) for root in roots])
        scales = [each or 1.0 for each in pool.ranks.stack(peaks).amax(0).tolist()]
        squares = pool.ranks.add_up([(root / scale).square_() for root, scale in zip(roots, scales, strict=True)])
        for spread, square, scale in zip(spreads, squares, scales, strict=True):
            spread._root = square.sqrt_().mul_(scale)


class Deviations(Spread):
    """Every G_i minus the mean, shaped (N, ...). This is the one summary whose memory grows with N."""

    def __init__(self) -> None:
        self._shares: list[Tensor] = []

    def add(self, share: Tensor, earlier: Tensor, count: int) -> None:
        self._shares.append(share)

    def result(self, total: Tensor, count: int) -> Tensor:
        return torch.stack(self._shares).mul_(count).sub_(total)

    @classmethod
    def join(cls, spreads: Sequence[Self], pool: Pool) -> None:
        senders = [rank for rank, count in enumerate(pool.counts) for _ in range(count)]
        first = senders.index(pool.ranks.rank)
        # In another rank's place, any share will do for the shape.
        shares = [each._shares[(at - first) % len(each._shares)] for each in spreads for at in range(len(senders))]
        joined = iter(pool.ranks.broadcast(shares, senders * len(spreads)))
        for spread in spreads:
            spread._shares = [next(joined) for _ in senders]
