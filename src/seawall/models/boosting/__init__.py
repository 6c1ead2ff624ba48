"""Boosted trees."""

from seawall.models.boosting._boosting import BoostingEstimator
from seawall.models.boosting._estimators import DROBoostingClassifier, DROBoostingRegressor
from seawall.models.boosting._growing import Forest
