"""Boosted trees."""

from seawall.estimators.boosting._estimators import DROBoostingClassifier, DROBoostingRegressor
