"""Certified linear models."""

from seawall.models.linear._classifier import DROLinearClassifier
from seawall.models.linear._regressor import DROLinearRegressor
