"""The risk of ordinary training."""

from seawall.risks._risk import Risk
from seawall.risks.sets import MEAN_SET, AmbiguitySet


class Mean(Risk):
    """The weighted mean loss: ordinary training."""

    def _ambiguity(self) -> AmbiguitySet:
        return MEAN_SET
