"""The ReLU formulation over a Wasserstein ball (Hu, section 1.1), repaired so that it moves."""

from torch import Tensor

from seawall._core import check_choice, check_number
from seawall.optim.steepest._box import shortest_combination
from seawall.optim.steepest._rule import Descent, Evidence, StepRule, check_curvature
from seawall.optim.steepest._spread import Deviations, Spread
from seawall.optim.tensors import NORMS, combine, dual_norm, slopes


class AscentAverse(StepRule):
    """The best step when raising a micro-batch's loss costs extra. It keeps every micro-batch's gradient.

    The step d minimises <d, G> + weight mean ReLU<d, G_i> + (1 + weight) radius |d| + kappa/2 |d|^2. Hu (2025,
    section 1.1) minimises the ReLU term's worst case alone, which is least at d = 0.

    Args:
        weight: the extra cost of an ascent.
        radius: the radius of the Wasserstein ball around the observed gradients.
        kappa: the curvature. None has DROSD measure it.

    Examples:
        >>> gradients = torch.tensor([[3.0], [-1.0]])  # the micro-batches disagree
        >>> robust_step(gradients, AscentAverse(weight=1, radius=0, kappa=1)).delta
        tensor([-0.5000])
    """

    _norms = ("l2",)

    def __init__(self, *, weight: float, radius: float, kappa: float | None = None) -> None:
        self.weight = check_number("weight", weight, at_least=0)
        self.radius = check_number("radius", radius, at_least=0)
        self.kappa = check_curvature("kappa", kappa)

    def worst_case(self, gradients: Tensor, delta: Tensor, *, norm: str | None = None) -> Tensor:
        """The adversary's best answer to a step.

        Args:
            gradients: N equally weighted gradients, shaped (N, ...).
            delta: the step, shaped like one gradient.
            norm: the norm on gradients: "nuclear", "l2" (the default) or "l1".

        Returns:
            The largest E ReLU<delta, G> over the ball around ``gradients``.
        """
        norm = "l2" if norm is None else check_choice("norm", norm, NORMS)
        ascent = slopes(gradients, delta).relu().mean()
        return ascent + self.radius * dual_norm(delta.to(ascent.dtype), norm)

    def _spread(self) -> Spread:
        return Deviations()

    def _descent(self, evidence: Evidence) -> Descent:
        stacks = [part + deviations for part, deviations in zip(evidence.mean, evidence.spread, strict=True)]
        layout = evidence.layout
        scale = layout.peak(stacks) or 1.0
        weights = shortest_combination(layout.gram([stack / scale for stack in stacks]), 1.0, 1.0 + self.weight)
        weighted = combine(weights / len(weights), stacks)
        return Descent(layout.unit(weighted), layout.norm(weighted), (1 + self.weight) * self.radius)
