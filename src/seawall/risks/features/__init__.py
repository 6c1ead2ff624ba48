"""Risks whose sets depend on the rows' features. The solver builds those sets."""

from seawall.risks.features._marginal import Marginal
from seawall.risks.features._mmd import MMD
from seawall.risks.features._wasserstein import Wasserstein
