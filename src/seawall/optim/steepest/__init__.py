"""Steepest descent that is robust to noise in the gradient. Users' pickles name the step rules' modules."""

from seawall.optim.steepest._ascent_averse import AscentAverse
from seawall.optim.steepest._averaged_norm import AveragedNorm
from seawall.optim.steepest._averaging import averaged_model
from seawall.optim.steepest._ball import WassersteinBall
from seawall.optim.steepest._drosd import DROSD
from seawall.optim.steepest._fixed_length import FixedLength
from seawall.optim.steepest._moment_set import MomentSet
from seawall.optim.steepest._penalty import WassersteinPenalty
from seawall.optim.steepest._robust_step import RobustStep, robust_step
from seawall.optim.steepest._rule import StepRule
from seawall.optim.tensors import polar

__all__ = [
    "DROSD",
    "AscentAverse",
    "AveragedNorm",
    "FixedLength",
    "MomentSet",
    "RobustStep",
    "StepRule",
    "WassersteinBall",
    "WassersteinPenalty",
    "averaged_model",
    "polar",
    "robust_step",
]
