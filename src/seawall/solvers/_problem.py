"""The objective of a linear fit: risk(losses) + l2 / 2 * |coefficients|^2."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.losses import Loss
from seawall.risks._ambiguity import Ambiguity
from seawall.risks._subgroups import Subgroups
from seawall.risks._tilt import Tilt
from seawall.solvers._design import Design


class Point(NamedTuple):
    """Parameters with their exact worst case."""

    parameters: Tensor
    predictions: Tensor
    losses: Tensor  # of the atoms
    tilt: Tilt
    risk: float
    objective: float


@dataclass(frozen=True)
class Problem:
    """The risk weighs *atoms*: the rows, or the subgroups if there are any."""

    design: Design
    loss: Loss
    ambiguity: Ambiguity
    l2: float
    row_base: Tensor | None  # None when all rows weigh the same
    groups: Subgroups | None

    @cached_property
    def base(self) -> Tensor:
        """The atoms' probabilities."""
        if self._uneven_base is not None:
            return self._uneven_base
        size = self.design.rows if self.groups is None else self.groups.size
        return torch.full((size,), 1 / size, dtype=torch.float64, device=self.design.device)

    @property
    def _uneven_base(self) -> Tensor | None:
        return self.row_base if self.groups is None else None

    @cached_property
    def ridge(self) -> Tensor:
        """The ridge strength of each column: the intercept is free."""
        strengths = self.base.new_zeros(self.design.width)
        strengths[: self.design.features] = self.l2
        return strengths

    def averaged(self) -> "Problem":
        """The same problem with the atoms' mean as its risk."""
        return replace(self, ambiguity=Ambiguity(max_ratio=1.0))

    def gather(self, values: Tensor) -> Tensor:
        """From a value for each row to one for each atom."""
        return values if self.groups is None else self.groups.means(values)

    def spread(self, masses: Tensor) -> Tensor:
        """From a mass for each atom to one for each row."""
        return masses if self.groups is None else self.groups.spread(masses)

    def gradient(self, parameters: Tensor, slopes: Tensor, masses: Tensor) -> Tensor:
        """The gradient of the ridge plus the atoms' losses, weighted by ``masses``."""
        return self.design.pull(slopes * self.spread(masses)).addcmul_(self.ridge, parameters)

    def point(self, parameters: Tensor, predictions: Tensor | None = None) -> Point:
        """Evaluate the objective. Given predictions save a pass over the features."""
        predictions = self.design.predict(parameters) if predictions is None else predictions
        losses = self.gather(self.loss.values(predictions))
        tilt = self.ambiguity.tilt(losses, self._uneven_base)
        risk = float((self.base * tilt.ratios * losses).sum()) - tilt.cost
        ridge = float((self.ridge * parameters.square()).sum()) / 2
        return Point(parameters, predictions, losses, tilt, risk, risk + ridge)
