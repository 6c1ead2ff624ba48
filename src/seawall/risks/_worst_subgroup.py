"""The risk of the worst known subgroup."""

from seawall._core import check_number
from seawall.risks._divergence import check_penalty
from seawall.risks._kl import KL
from seawall.risks._risk import Risk
from seawall.risks.sets import AmbiguitySet, SubgroupSet, TailSet


class WorstSubgroup(Risk):
    """The largest mean loss of any subgroup, however small it is. Tied subgroups get equal shares.

    This is group DRO. See Sagawa, Koh, Hashimoto and Liang (2020), "Distributionally Robust Neural Networks for Group
    Shifts", which is also the source of ``adjustment``.

    Args:
        penalty: If given, the largest mean is softened to ``penalty * log mean exp(means / penalty)``. A large
            penalty weighs all subgroups equally.
        adjustment: C. A subgroup of n rows has ``C / sqrt(n)`` added to its mean, since a model fits few rows better
            than it will fit new ones. It is in the units of the loss.
        shrinkage: k. Each subgroup's mean is taken as if it had k more rows at the mean of all, so that a few unlucky
            rows do not decide. Both this and ``adjustment`` read weights as counts.

    Examples:
        >>> WorstSubgroup()([1.0, 1.0, 1.0, 3.0], subgroups=["a", "a", "a", "b"]).item()
        3.0
    """

    # The pickles of version 0.1 lack these.
    adjustment: float | None = None
    shrinkage: float | None = None

    def __init__(
        self, *, penalty: float | None = None, adjustment: float | None = None, shrinkage: float | None = None
    ) -> None:
        self.penalty = None if penalty is None else check_penalty(penalty)
        self.adjustment = None if adjustment is None else check_number("adjustment", adjustment, at_least=0)
        self.shrinkage = None if shrinkage is None else check_number("shrinkage", shrinkage, at_least=0)

    def _ambiguity(self) -> AmbiguitySet:
        atoms = TailSet() if self.penalty is None else KL(penalty=self.penalty)._ambiguity()
        return SubgroupSet(atoms, self.adjustment or 0, self.shrinkage or 0)

    @property
    def _uses_subgroups(self) -> bool:
        return True

    def _milder(self) -> str:
        change = "add a" if self.penalty is None else "raise the"
        return f"Lower the robustness: {change} penalty, or merge the subgroups that no model predicts well"
