"""Robust decisions on any classifier's probabilities."""

from seawall.estimators.thresholds._classifier import RobustThresholdClassifier
