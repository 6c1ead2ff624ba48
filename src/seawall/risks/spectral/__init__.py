"""Risks that weigh a loss by its rank."""

from seawall.risks.spectral._spectral import Extremile, MeanCVaR, Spectral
from seawall.risks.spectral._total_variation import TotalVariation
