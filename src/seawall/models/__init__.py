"""scikit-learn estimators and scorers."""

from seawall.models._linear_classifier import DROLinearClassifier
from seawall.models._linear_regressor import DROLinearRegressor
from seawall.models._scorer import risk_scorer

__all__ = ["DROLinearClassifier", "DROLinearRegressor", "risk_scorer"]
