"""scikit-learn estimators, scorers and the search for how much robustness to buy."""

from seawall.models._boosting_estimators import DROBoostingClassifier, DROBoostingRegressor
from seawall.models._linear_classifier import DROLinearClassifier
from seawall.models._linear_regressor import DROLinearRegressor
from seawall.models._scorer import risk_scorer
from seawall.models._search import RobustnessSearchCV

__all__ = [
    "DROBoostingClassifier",
    "DROBoostingRegressor",
    "DROLinearClassifier",
    "DROLinearRegressor",
    "RobustnessSearchCV",
    "risk_scorer",
]
