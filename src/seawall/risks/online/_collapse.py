"""Noticing that a model has settled on one prediction for every row."""

import math
from dataclasses import dataclass

from torch import Tensor

_MEMORY, _PATIENCE = 20, 100  # calls
_ALIKE = 0.06  # a deviation of the losses, over their mean
_LEARNT = 0.85  # of the first loss
_LARGEST_ENTROPY = 13  # of an even guess among 400,000 classes


@dataclass
class CollapseWatch:
    """A constant classifier's losses are all alike, and those of an even guess or of an untrained one."""

    first: float = math.nan
    mean: float = 0.0
    square: float = 0.0
    calls: int = 0  # in a row that looked so
    has_warned: bool = False

    def finds_collapse(self, losses: Tensor) -> bool:
        """True once."""
        values = losses.numpy().clip(-1e100, 1e100)
        mean, square = float(values.mean()), float(values @ values) / len(values)
        rate = 1.0 if math.isnan(self.first) else 1 / _MEMORY
        self.first = mean if math.isnan(self.first) else self.first
        self.mean += rate * (mean - self.mean)
        self.square += rate * (square - self.square)
        is_unlearnt = self.mean < _LARGEST_ENTROPY and (1e-3 < _LEARNT * self.first < self.mean or _is_guess(self.mean))
        self.calls = self.calls + 1 if is_unlearnt and 1e-14 < self.square / self.mean**2 - 1 < _ALIKE**2 else 0
        is_news = self.calls >= _PATIENCE and not self.has_warned
        self.has_warned |= is_news
        return is_news


def _is_guess(loss: float) -> bool:
    return abs(loss - math.log(max(round(math.exp(loss)), 2))) < _ALIKE
