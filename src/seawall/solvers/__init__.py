"""Certified fits of linear models."""

from seawall.solvers._solve import Fit, fit_linear

__all__ = ["Fit", "fit_linear"]
