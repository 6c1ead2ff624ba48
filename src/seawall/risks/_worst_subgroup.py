"""The risk of the worst known subgroup."""

from seawall.risks._divergence import check_penalty
from seawall.risks._kl import KL
from seawall.risks._risk import Risk
from seawall.risks.sets import AmbiguitySet, SubgroupSet, TailSet


class WorstSubgroup(Risk):
    """The largest mean loss of any subgroup, however small it is. Tied subgroups get equal shares.

    Args:
        penalty: If given, the largest mean is softened to ``penalty * log mean exp(means / penalty)``. A large
            penalty weighs all subgroups equally.

    Example:
        >>> WorstSubgroup()([1.0, 1.0, 1.0, 3.0], subgroups=["a", "a", "a", "b"]).item()
        3.0
    """

    def __init__(self, *, penalty: float | None = None) -> None:
        self.penalty = None if penalty is None else check_penalty(penalty)

    def _ambiguity(self) -> AmbiguitySet:
        return SubgroupSet(TailSet() if self.penalty is None else KL(penalty=self.penalty)._ambiguity())

    @property
    def _uses_subgroups(self) -> bool:
        return True

    def _milder(self) -> str:
        change = "add a" if self.penalty is None else "raise the"
        return f"Lower the robustness: {change} penalty, or merge the subgroups that no model predicts well"
