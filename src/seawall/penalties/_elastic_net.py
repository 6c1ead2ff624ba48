"""The lasso and the elastic net."""

from torch import Tensor

from seawall.penalties._ridge import Ridge


class ElasticNet(Ridge):
    """``l1 * |coefficients|_1`` beside the ridge."""

    def __init__(self, l1: float, l2: float) -> None:
        super().__init__(l2)
        self.l1 = l1

    def value(self, coefficients: Tensor) -> float:
        return super().value(coefficients) + self.l1 * float(coefficients.abs().sum())

    def gap(self, coefficients: Tensor, residual: Tensor, ceiling: float) -> float:
        if not self.l1:
            return super().gap(coefficients, residual, ceiling)
        slopes = residual - self.gradient(coefficients)
        beyond = (slopes.abs() - self.l1).relu_()
        # The optimum's l1 norm is at most ceiling / l1.
        fall = float(beyond.max()) * ceiling / self.l1
        if self.strength:
            fall = min(fall, float(beyond.square().sum()) / (2 * self.strength))
        return float((slopes * coefficients).sum()) + self.value(coefficients) + fall
