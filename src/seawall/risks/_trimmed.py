"""A risk without the outliers."""

from seawall._core import InputError, check_number
from seawall.risks._risk import Risk, check_risk, known_ambiguity
from seawall.risks.sets import AmbiguitySet, TrimmedSet


class Trimmed(Risk):
    """Another risk, after the largest losses are dropped as wrong labels or outliers (Zhai et al., 2021).

    It is not convex, so a linear fit finds a local optimum. With subgroups, each loses that share of its own rows.
    See Zhai, Dan, Kolter and Ravikumar, "DORO: Distributional and Outlier Robust Optimization".

    Args:
        risk: A risk of the losses, such as ``CVaR(tail=0.1)``.
        outliers: The share to drop. Choose it a little above the share of bad rows.

    Examples:
        >>> from seawall import CVaR
        >>> Trimmed(CVaR(tail=0.5), outliers=0.2)([1.0, 2.0, 3.0, 4.0, 1000.0]).item()
        3.5
    """

    def __init__(self, risk: Risk, *, outliers: float = 0.05) -> None:
        if isinstance(check_risk(risk), Trimmed) or risk._needs_features or known_ambiguity(risk) is None:
            raise InputError(
                f"Trimmed cannot hold {risk!r}. Give it an untrimmed risk of the losses alone: "
                "a built-in one, a Divergence or a Spectral."
            )
        advice = "It is the share of the rows to drop: use outliers=0.05 for the largest 5% of the losses."
        self.risk, self.outliers = risk, check_number("outliers", outliers, at_least=0, below=1, advice=advice)

    def _ambiguity(self) -> AmbiguitySet | None:
        inner = self.risk._ambiguity()
        return TrimmedSet(inner, self.outliers) if inner and self.outliers else inner

    @property
    def _uses_subgroups(self) -> bool:
        return self.risk._uses_subgroups

    def _milder(self) -> str:
        return f"{self.risk._milder()}. If a class is rarer than outliers, trimming drops it"
