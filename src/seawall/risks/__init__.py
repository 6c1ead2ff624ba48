"""Risks: the worst case of a mean loss over nearby distributions."""

from seawall.risks._cressie_read import Chi2, CressieRead
from seawall.risks._cvar import CVaR
from seawall.risks._divergence import Divergence
from seawall.risks._kl import KL
from seawall.risks._mean import Mean
from seawall.risks._risk import Risk, WorstCase
from seawall.risks._worst_subgroup import WorstSubgroup

__all__ = ["KL", "CVaR", "Chi2", "CressieRead", "Divergence", "Mean", "Risk", "WorstCase", "WorstSubgroup"]
