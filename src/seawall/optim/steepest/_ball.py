"""The Wasserstein ball and its guarantee (Hu, Theorems 6 to 8 and Algorithm 3)."""

from collections.abc import Callable
from dataclasses import replace

from seawall._core import check_number
from seawall.optim.steepest._rule import Descent, Evidence, Memory, StepRule, check_curvature
from seawall.optim.steepest._spread import SplitDifference, Spread

_ADVICE = "It bounds the error of the mean gradient; None has it measured."


class WassersteinBall(StepRule):
    """The best step when the true gradient may lie C + L |step| from the observed ones.

    Its length is (S - C)_+ / (2 L), for a mean gradient of norm S: it stands still when noise can explain the gradient.
    This is Algorithm 3 of Hu (2025).

    Args:
        noise: C, a bound on the error of the mean gradient, or a function from the step number (from 0) to one.
            None has it measured from the micro-batches.
        smoothness: L, the gradient's Lipschitz constant, from the dual norm of steps to the norm of gradients. Only
            under "l2" is that the Euclidean constant. None has DROSD measure it.

    Examples:
        >>> robust_step(torch.tensor([[3.0, 4.0]]), WassersteinBall(noise=4.0, smoothness=1.0)).delta
        tensor([-0.3000, -0.4000])
    """

    _curvature_name = "smoothness"

    def __init__(self, noise: float | Callable[[int], float] | None = None, smoothness: float | None = None) -> None:
        is_constant = noise is not None and not callable(noise)
        self.noise = check_number("noise", noise, at_least=0, advice=_ADVICE) if is_constant else noise
        self.smoothness = check_curvature("smoothness", smoothness)

    def _spread(self) -> Spread | None:
        return SplitDifference() if self.noise is None else None

    def _first_memory(self) -> Memory:
        return {"bound_sum": 0.0, "bound_count": 0.0}

    def _descent(self, evidence: Evidence) -> Descent:
        if self.noise is None:
            noise = evidence.layout.inner(evidence.geometry.direction(evidence.spread), evidence.spread)
        elif callable(self.noise):
            noise = check_number(f"noise({evidence.step})", self.noise(evidence.step), at_least=0, advice=_ADVICE)
        else:
            noise = self.noise
        return replace(super()._descent(evidence), noise=noise)

    def _unit_length(self, descent: Descent, memory: Memory) -> float:
        return descent.signal / 2

    def _value(self, descent: Descent, curvature: float, length: float) -> float:
        return length * (curvature * length - descent.signal)

    def _report(self, descent: Descent, curvature: float, travelled: float | None, memory: Memory) -> dict[str, float]:
        # Theorem 8's proof sums |grad f|^2 <= 8 L decrease + 8 C^2, where 8 L decrease = 2 (S - C)_+^2, and then
        # bounds the decreases by f0 - f*. Stopping before that last move needs no f*, and is never looser.
        noise = descent.noise or 0.0
        memory["bound_sum"] += 2 * descent.signal * descent.signal + 8 * noise * noise
        memory["bound_count"] += 1
        report = {"curvature": curvature, "gradient_bound": memory["bound_sum"] / memory["bound_count"]}
        if travelled is not None:
            report["guaranteed_decrease"] = -self._value(descent, curvature, travelled)
        return report
