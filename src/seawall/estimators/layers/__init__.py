"""Layers that adjust a model's scores by subgroup. Applying one needs no torch."""

from seawall.estimators.layers._layer import (
    LEAST_LOG_PROBABILITY,
    Inputs,
    Layer,
    beside,
    floored_log_probabilities,
    indicators,
)
from seawall.estimators.layers._loss_layer import LossLayer, layer_terms
from seawall.estimators.layers._thresholds import BlindThresholds, Thresholds, part_chances, subgroups_by_class
