"""The risk of ordinary training."""

from seawall.risks._risk import Risk
from seawall.risks.sets import MEAN_SET, AmbiguitySet


class Mean(Risk):
    """The weighted mean loss: ordinary training.

    Examples:
        >>> Mean()([1.0, 3.0], sample_weight=[3, 1]).item()
        1.5
    """

    def _ambiguity(self) -> AmbiguitySet:
        return MEAN_SET
