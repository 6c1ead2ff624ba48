"""Certified linear models."""

from seawall.estimators.linear._classifier import DROLinearClassifier
from seawall.estimators.linear._linear import LinearEstimator, fitted_coefficients
from seawall.estimators.linear._regressor import DROLinearRegressor
