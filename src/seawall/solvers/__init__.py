"""Certified fits of linear models."""

from seawall.solvers._solve import Fit, fit_linear
from seawall.solvers.design import SpilledDesign
