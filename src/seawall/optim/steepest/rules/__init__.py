"""The step rules, and their exact subproblems."""

from seawall.optim.steepest.rules._ascent_averse import AscentAverse
from seawall.optim.steepest.rules._averaged_norm import AveragedNorm
from seawall.optim.steepest.rules._ball import WassersteinBall
from seawall.optim.steepest.rules._fixed_length import FixedLength
from seawall.optim.steepest.rules._moment_set import MomentSet
from seawall.optim.steepest.rules._penalty import WassersteinPenalty
from seawall.optim.steepest.rules._robust_step import RobustStep, robust_step
from seawall.optim.steepest.rules._rule import Descent, Evidence, Memory, StepRule, check_rule
