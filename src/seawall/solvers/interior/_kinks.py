"""The kinks of the loss and of the lasso, as lines with shares."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from seawall.losses import Kinked
from seawall.solvers.objective import Point, Problem


class Kink(NamedTuple):
    lines: Tensor  # their slopes
    place: Tensor  # of each item, measured from its kink
    move: Callable[[Tensor, Tensor], Tensor]  # of the places, from those of the parameters and the predictions

    @property
    def values(self) -> Tensor:
        return self.lines * self.place


def kinks_at(problem: Problem, point: Point) -> dict[str, Kink]:
    """By the names of their bounds."""
    kinks, loss, l1 = {}, problem.loss, problem.penalty.l1

    def coefficients(parameters: Tensor, _: Tensor) -> Tensor:
        return parameters[:, : problem.design.features].flatten()

    if isinstance(loss, Kinked):
        kinks["loss"] = Kink(loss.lines, point.predictions[0] - loss.targets, lambda _, predictions: predictions[0])
    if l1:
        kinks["lasso"] = Kink(point.parameters.new_tensor([[-l1], [l1]]), coefficients(*point[:2]), coefficients)
    return kinks
