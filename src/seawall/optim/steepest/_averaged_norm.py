"""A length that follows the running average of the gradient's norm (Hu, Algorithm 2)."""

from seawall._core import check_number
from seawall.optim.steepest._rule import Descent, Memory, StepRule, check_curvature


class AveragedNorm(StepRule):
    """A step of length e / kappa, where e = beta e + (1 - beta) S starts at 0 and S is the mean gradient's norm.

    Algorithm 2 of Hu (2025) is the case kappa = 1 under the "l2" norm.

    Args:
        beta: the share of the old average that each step keeps.
        kappa: the curvature. None has DROSD measure it.

    Examples:
        >>> optimizer = DROSD(nn.Linear(2, 1), AveragedNorm(beta=0.99))
    """

    def __init__(self, beta: float = 0.9, kappa: float | None = None) -> None:
        self.beta = check_number("beta", beta, at_least=0, below=1, advice="0.9 averages over about ten steps.")
        self.kappa = check_curvature("kappa", kappa)

    def _first_memory(self) -> Memory:
        return {"averaged_norm": 0.0}

    def _unit_length(self, descent: Descent, memory: Memory) -> float:
        memory["averaged_norm"] = self.beta * memory["averaged_norm"] + (1 - self.beta) * descent.norm
        return memory["averaged_norm"]
