"""The ball of the maximum mean discrepancy."""

from seawall._core import check_number
from seawall.risks.features._feature_risk import FeatureRisk


class MMD(FeatureRisk):
    """The worst reweighting that a Gaussian kernel's two-sample test can hardly tell from the data (Zhu et al., 2021).

    For the linear estimators. Unlike `Marginal` it does pick out unlucky labels. See Zhu, Jitkrittum, Diehl and
    Schölkopf, "Kernel Distributionally Robust Optimization".

    Args:
        radius: The largest maximum mean discrepancy. Two samples of n rows lie about ``1 / sqrt(n)`` apart.
        bandwidth: Of the kernel ``exp(-distance^2 / (2 bandwidth^2))``. None is the median distance between rows.

    Examples:
        >>> from seawall import DROLinearRegressor
        >>> model = DROLinearRegressor(MMD(radius=2), l2=0)  # so large that it minimises the largest loss
        >>> round(model.fit([[0.0], [1.0], [2.0]], [0.0, 3.0, 2.0]).objective_, 6)
        1.0
    """

    _otherwise = "For any other model, use a divergence such as Chi2."

    def __init__(self, *, radius: float, bandwidth: float | None = None) -> None:
        self.radius = check_number("radius", radius, at_least=0, advice="Try radius=0.01.")
        self.bandwidth = None if bandwidth is None else check_number("bandwidth", bandwidth, above=0)

    def _milder(self) -> str:
        return "Lower the radius or the bandwidth"
