"""The risk of ordinary training."""

from seawall.risks._ambiguity import Ambiguity
from seawall.risks._risk import Risk


class Mean(Risk):
    """The weighted mean loss: ordinary training."""

    def _ambiguity(self) -> Ambiguity:
        return Ambiguity(max_ratio=1.0)
