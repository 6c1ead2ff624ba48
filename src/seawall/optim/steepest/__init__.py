"""Steepest descent that is robust to noise in the gradient."""

import sys

from seawall.optim.steepest._drosd import DROSD
from seawall.optim.steepest.rules import (
    AscentAverse,
    AveragedNorm,
    FixedLength,
    MomentSet,
    RobustStep,
    StepRule,
    WassersteinBall,
    WassersteinPenalty,
    robust_step,
)
from seawall.optim.steepest.tensors import polar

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
    "polar",
    "robust_step",
]


# A pickle names a rule's module, and users' pickles name these.
for _rule in (AscentAverse, AveragedNorm, FixedLength, MomentSet, WassersteinBall, WassersteinPenalty):
    _pickled_name = _rule.__module__.replace(".rules.", ".")
    sys.modules[_pickled_name], _rule.__module__ = sys.modules[_rule.__module__], _pickled_name
