"""The Wasserstein penalty (Hu, Theorems 2 to 5)."""

from torch import Tensor

from seawall._core import check_number
from seawall.optim.steepest._rule import Descent, Memory, StepRule, check_curvature
from seawall.optim.tensors import dual_norm, power, slopes


class WassersteinPenalty(StepRule):
    """The best step against an adversary who pays W^p / (kappa p) to move the gradients a Wasserstein distance W.

    Its length is S^(p-1) / kappa, for a mean gradient of norm S (Hu 2025, Theorems 2 to 5). The draft's
    (S / kappa)^(p-1) rests on a wrong conjugate, and agrees only at p = 2 or kappa = 1.

    Args:
        kappa: the curvature; larger is more cautious. None has DROSD measure it.
        p: the power of the penalty, above 1.

    Examples:
        >>> robust_step(torch.tensor([[3.0, 4.0]]), WassersteinPenalty(kappa=10)).delta
        tensor([-0.3000, -0.4000])
    """

    def __init__(self, kappa: float | None = None, p: float = 2.0) -> None:
        self.kappa = check_curvature("kappa", kappa)
        self.p = check_number("p", p, above=1, advice="The limit p = 1 is FixedLength(1 / kappa).")

    def worst_case(self, gradients: Tensor, delta: Tensor, *, norm: str | None = None) -> Tensor:
        """The adversary's best answer to a step.

        Args:
            gradients: N equally weighted gradients, shaped (N, ...).
            delta: the step, shaped like one gradient.
            norm: the norm on gradients: "nuclear" (the default), "l2" or "l1".

        Returns:
            The largest E<delta, G> less the penalty, over all laws of G.
        """
        kappa, q = self._given_curvature(), self.p / (self.p - 1)
        mean = slopes(gradients, delta).mean()
        return mean + (kappa * dual_norm(delta.to(mean.dtype), self._resolve_norm(norm))).pow(q) / (kappa * q)

    @property
    def _exponent(self) -> float:
        return self.p - 1

    def _unit_length(self, descent: Descent, memory: Memory) -> float:
        return power(descent.signal, self._exponent)

    def _value(self, descent: Descent, curvature: float, length: float) -> float:
        return -length * descent.signal / self.p
