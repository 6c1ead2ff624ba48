"""A constant length, as in Muon."""

from seawall._core._checks import check_number
from seawall.optim.steepest._rule import Heading, Memory, StepRule


class FixedLength(StepRule):
    """The steepest step of a given length. Under the nuclear norm this is Muon. It measures nothing.

    Args:
        length: the size of the step in the dual norm, which DROSD multiplies by ``lr``. Networks like 0.01 to 0.05.
    """

    def __init__(self, length: float = 1.0) -> None:
        self.length = check_number("length", length, above=0, advice="Try 0.02 for a neural network.")

    @property
    def _curvature(self) -> float:
        return 1.0

    def _drive(self, heading: Heading, memory: Memory) -> float:
        return self.length

    def _value(self, heading: Heading, curvature: float, length: float) -> float:
        return -length * heading.norm

    def _report(self, heading: Heading, curvature: float, travelled: float | None, memory: Memory) -> dict[str, float]:
        return {}
