"""A set within a simpler one."""

import copy
from typing import Self

from torch import Tensor

from seawall.risks.sets import AmbiguitySet, Base, Tilt, mean_of


class CoupledSet(AmbiguitySet):
    """Pricing the constraints that ``outer`` lacks shifts the losses and adds a charge. Any prices bound the risk."""

    is_coupled = True
    _shift: Tensor | None = None
    _charge = 0.0

    def __init__(self, outer: AmbiguitySet) -> None:
        self.outer, self.max_ratio, self.penalty = outer, outer.max_ratio, outer.penalty

    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        if self._shift is None:
            return Tilt(*self.outer.tilt(losses, base)[:3])
        ratios, cost, threshold, *_ = self.outer.tilt(losses - self._shift, base)
        return Tilt(ratios, cost + mean_of(ratios * self._shift, base) - self._charge, threshold)

    def _with_prices(self, shift: Tensor, charge: float) -> Self:
        priced = copy.copy(self)
        priced._shift, priced._charge = shift, charge
        return priced
