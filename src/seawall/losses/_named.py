"""A quantity's loss, from its objective."""

from torch import Tensor

from seawall._core.scores import Objective
from seawall.losses._deviance import Deviance
from seawall.losses._kinked import Pinball
from seawall.losses._loss import Loss
from seawall.losses._regression import Squared


def regression_loss(objective: Objective, targets: Tensor) -> Loss:
    if objective.power is not None:
        return Deviance(targets, objective.power)
    if objective.quantile is not None:
        return Pinball(targets, objective.quantile, 2.0 if objective.name == "absolute" else 1.0)
    return Squared(targets)
