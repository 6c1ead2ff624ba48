"""Certified fits of linear models."""

from seawall.solvers._solve import Fit, fit_linear
from seawall.solvers._spilled import SpilledDesign

__all__ = ["Fit", "SpilledDesign", "fit_linear"]
