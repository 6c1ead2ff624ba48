"""Steepest descent that is robust to noise in the gradient."""

import sys

from seawall.optim.steepest._averaging import averaged_model
from seawall.optim.steepest._drosd import DROSD
from seawall.optim.steepest.noise import Observations, Spread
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
    "averaged_model",
    "polar",
    "robust_step",
]


# A pickle names a rule's module, and users' pickles name these.
for _rule in (AscentAverse, AveragedNorm, FixedLength, MomentSet, WassersteinBall, WassersteinPenalty):
    _pickled_name = _rule.__module__.replace(".rules.", ".")
    sys.modules[_pickled_name], _rule.__module__ = sys.modules[_rule.__module__], _pickled_name
# Version 0.1 had these one folder up, and its pickles say so: those of a whole DROSD, for one.
for _moved in (Observations, RobustStep, Spread, StepRule, polar):
    sys.modules[f"{__name__}.{_moved.__module__.rpartition('.')[2]}"] = sys.modules[_moved.__module__]
