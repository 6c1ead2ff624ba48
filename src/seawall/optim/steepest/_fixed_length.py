"""A constant length, as in Muon."""

from seawall._core import check_number
from seawall.optim.steepest._rule import Descent, Memory, StepRule


class FixedLength(StepRule):
    """The steepest step of a given length. Under the nuclear norm this is Muon (Jordan et al. 2024).

    Args:
        length: the size of the step in the dual norm, which DROSD multiplies by ``lr``. Networks like 0.01 to 0.05.

    Examples:
        >>> robust_step(torch.tensor([[3.0, 4.0]]), FixedLength(0.5)).delta
        tensor([-0.3000, -0.4000])
    """

    def __init__(self, length: float = 1.0) -> None:
        self.length = check_number("length", length, above=0, advice="Try 0.02 for a neural network.")

    @property
    def _curvature(self) -> float:
        return 1.0

    def _unit_length(self, descent: Descent, memory: Memory) -> float:
        return self.length

    def _value(self, descent: Descent, curvature: float, length: float) -> float:
        return -length * descent.norm

    def _report(self, descent: Descent, curvature: float, travelled: float | None, memory: Memory) -> dict[str, float]:
        return {}
