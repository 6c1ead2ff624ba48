"""Linear fits over a Wasserstein ball, as cone programs."""

from seawall.solvers.transport._ball import Ball
from seawall.solvers.transport._transport import minimise_over_ball
