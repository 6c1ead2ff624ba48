"""A set within a simpler one."""

import copy
from typing import Self

from torch import Tensor

from seawall.risks.sets import AmbiguitySet, Base, Tilt, mean_of


class CoupledSet(AmbiguitySet):
    """Lagrangian relaxation of the constraints that ``outer`` lacks shifts the losses and adds a charge.

    With any duals, that bounds the risk from above.
    """

    is_coupled = True
    _shift: Tensor | None = None
    _charge = 0.0

    def __init__(self, outer: AmbiguitySet) -> None:
        self.outer, self.max_ratio, self.penalty = outer, outer.max_ratio, outer.penalty

    def _tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt:
        if self._shift is None:
            tilt = self.outer.tilt(losses, base)
            return Tilt(tilt.ratios, tilt.cost, tilt.threshold)
        tilt = self.outer.tilt(losses - self._shift, base)
        return Tilt(tilt.ratios, tilt.cost + mean_of(tilt.ratios * self._shift, base) - self._charge, tilt.threshold)

    def _with_duals(self, shift: Tensor, charge: float) -> Self:
        relaxed = copy.copy(self)
        relaxed._shift, relaxed._charge = shift, charge
        return relaxed
