"""Shifts of the features' distribution alone."""

from seawall._core import InputError, check_integer, check_number
from seawall.risks import Risk, check_risk, known_ambiguity
from seawall.risks.features._feature_risk import FeatureRisk
from seawall.risks.sets import TrimmedSet


class Marginal(FeatureRisk):
    """Another risk, in which rows with like features must get like weights (Duchi et al., 2023).

    So it protects regions of the features, and not the rows whose labels were unlucky. For the linear estimators.
    See Duchi, Hashimoto and Namkoong, "Distributionally Robust Losses for Latent Covariate Mixtures".

    Args:
        risk: `CVaR` or a divergence.
        lipschitz: How much two rows' likelihood ratios may differ for each unit of their Euclidean distance. 0 gives
            the mean, and a large one ``risk`` itself.
        neighbours: How many of its nearest rows each row is tied to. None is all of them up to 300 distinct rows, and
            10 beyond. Fewer ties give a larger set, and so an upper bound.

    Examples:
        >>> from seawall import CVaR, DROLinearRegressor
        >>> model = DROLinearRegressor(Marginal(CVaR(tail=0.5), lipschitz=1), l2=0)
        >>> round(model.fit([[0.0], [0.0], [1.0], [1.0]], [-1.0, 1.0, 1.0, 3.0]).objective_, 6)
        1.0
    """

    _otherwise = "For any other model, an audit with features= estimates it, as .marginal."

    def __init__(self, risk: Risk, *, lipschitz: float, neighbours: int | None = None) -> None:
        inner = None if check_risk(risk)._needs_features or risk._uses_subgroups else known_ambiguity(risk)
        if inner is None or isinstance(inner, TrimmedSet) or not inner.has_barriers:
            raise InputError(f"Marginal cannot hold {risk!r}. Give it CVaR or a divergence, such as Chi2(radius=1).")
        advice = "It bounds how fast a row's weight changes with its features: on standardised ones try lipschitz=1."
        self.risk, self.lipschitz = risk, check_number("lipschitz", lipschitz, at_least=0, advice=advice)
        self.neighbours = None if neighbours is None else check_integer("neighbours", neighbours, at_least=1)

    def _milder(self) -> str:
        return f"{self.risk._milder()}; or lower lipschitz"
