"""Certified fits of linear models."""

from seawall.solvers._solve import Fit, fit_linear
from seawall.solvers._worst_case import worst_case_with_features
from seawall.solvers.design import SpilledDesign
