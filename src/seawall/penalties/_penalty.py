"""What a solver needs to know of a penalty."""

from abc import ABC, abstractmethod

from torch import Tensor


class Penalty(ABC):
    """A convex h >= 0 of coefficients shaped (outputs, features), which treats all outputs alike.

    It is smooth but for ``l1 * |coefficients|_1``, which `gradient` and `curvature` leave out.
    """

    l1 = 0.0

    @abstractmethod
    def value(self, coefficients: Tensor) -> float:
        """h itself, with its l1 term."""

    @abstractmethod
    def gradient(self, coefficients: Tensor) -> Tensor:
        """Shaped like the coefficients."""

    @abstractmethod
    def curvature(self, coefficients: Tensor) -> Tensor:
        """The diagonal of the Hessian, shaped like the coefficients."""

    @abstractmethod
    def gap(self, coefficients: Tensor, residual: Tensor, ceiling: float) -> float:
        """Its share of the duality gap: how far ``v.w + h(w)`` can still fall, if its gradient here is ``residual``.

        At the optimum h is known to be at most ``ceiling``.
        """
