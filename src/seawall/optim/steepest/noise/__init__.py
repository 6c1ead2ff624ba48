"""How the gradients of a step's micro-batches differ."""

from seawall.optim.steepest.noise._observations import Observations
from seawall.optim.steepest.noise._spread import Deviations, SplitDifference, Spread, StandardDeviation
