"""Per-row losses with their derivatives. Predictions are shaped (outputs, rows)."""

from seawall.losses._amounts import Deviance, regression_loss
from seawall.losses._cross_entropy import cross_entropy
from seawall.losses._loss import EPS, BareLoss, Curvature, Loss
from seawall.losses._regression import Huber, Squared
