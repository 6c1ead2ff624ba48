"""Boosted trees."""

from seawall.models.boosting._estimators import DROBoostingClassifier, DROBoostingRegressor
