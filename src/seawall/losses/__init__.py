"""Per-row losses with their derivatives. Predictions are shaped (outputs, rows)."""

from seawall.losses._cross_entropy import Logistic, Multinomial, cross_entropy
from seawall.losses._loss import Curvature, Loss
from seawall.losses._regression import Huber, Squared

__all__ = ["Curvature", "Huber", "Logistic", "Loss", "Multinomial", "Squared", "cross_entropy"]
