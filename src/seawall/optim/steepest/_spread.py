"""Summaries of how one parameter's micro-batch gradients differ, gathered one at a time.

Each takes the shares g_i = G_i / N that backward adds to ``.grad``, and answers in the units of G_i.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor


class Spread(ABC):
    # Under momentum a signed summary is averaged as the gradient is. The others shrink as the average's noise does.
    signed: ClassVar[bool] = False

    @abstractmethod
    def add(self, share: Tensor, earlier: Tensor, count: int) -> None:
        """Take in one share, after ``count`` others that sum to ``earlier``."""

    @abstractmethod
    def result(self, total: Tensor, count: int) -> Tensor:
        """The summary of ``count`` shares that sum to ``total``."""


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


class Deviations(Spread):
    """Every G_i minus the mean, shaped (N, ...). This is the one summary whose memory grows with N."""

    def __init__(self) -> None:
        self._shares: list[Tensor] = []

    def add(self, share: Tensor, earlier: Tensor, count: int) -> None:
        self._shares.append(share)

    def result(self, total: Tensor, count: int) -> Tensor:
        return torch.stack(self._shares).mul_(count).sub_(total)
