"""Fitting the layers to out-of-fold scores, and the estimator that puts thresholds on any classifier."""

from seawall.estimators.layers.fitting._classifier import RobustThresholdClassifier
from seawall.estimators.layers.fitting._fitters import (
    MAX_BLIND_PARTS,
    Fitter,
    Scored,
    aware_thresholds,
    blind_parts,
    blind_thresholds,
    loss_layer,
)
from seawall.estimators.layers.fitting._scaling import Scaling
