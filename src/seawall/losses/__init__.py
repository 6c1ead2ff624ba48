"""Per-row losses with their derivatives. Predictions are shaped (outputs, rows)."""

from seawall.losses._cross_entropy import Logistic, Multinomial, cross_entropy
from seawall.losses._deviance import Deviance
from seawall.losses._kinked import Hinge, Kinked, Pinball, Smoothed
from seawall.losses._loss import EPS, Average, Curvature, Loss
from seawall.losses._named import regression_loss
from seawall.losses._regression import Huber, Squared
