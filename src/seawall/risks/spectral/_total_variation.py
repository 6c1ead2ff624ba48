"""The total-variation ball."""

from torch import Tensor

from seawall._core import check_number
from seawall.risks import Risk
from seawall.risks.sets import MEAN_SET, AmbiguitySet, Tilt
from seawall.risks.spectral._spectral_set import SpectralSet


class TotalVariation(Risk):
    """The worst case when any ``radius`` of the mass may move: from the least losses to the largest one.

    So one outlier controls it. It suits bounded losses, such as errors or coverage. See Jiang and Guan (2018),
    "Risk-Averse Two-Stage Stochastic Program with Distributional Ambiguity".

    Args:
        radius: From 0 to 1. It is half the l1 distance between the distributions.

    Examples:
        >>> TotalVariation(radius=0.25)([1.0, 2.0, 3.0, 4.0]).item()
        3.25
    """

    def __init__(self, *, radius: float) -> None:
        advice = "It is the share of the data that may be replaced: try radius=0.05."
        self.radius = check_number("radius", radius, at_least=0, at_most=1, advice=advice)

    def _ambiguity(self) -> AmbiguitySet:
        return _TotalVariationSet(self._cumulative) if self.radius else MEAN_SET

    def _cumulative(self, share: Tensor) -> Tensor:
        return (share + self.radius).clamp_(max=1).masked_fill_(share == 0, 0.0)

    def _milder(self) -> str:
        return "Lower the radius, or use MeanCVaR, which no single row controls"


class _TotalVariationSet(SpectralSet):
    rests_on_largest = True

    def _influence(self, losses: Tensor, tilt: Tilt) -> Tensor:
        """That of the mass that stays. The largest loss has none to speak of."""
        return losses.clamp(min=losses[tilt.ratios > 0].min())
