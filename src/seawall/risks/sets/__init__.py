"""The sets of distributions that risks maximise over, and what solvers, audits and optimizers ask of them."""

from seawall.risks.sets._base import Base, Shard, expect, extremes, mean_of, widest_float
from seawall.risks.sets._quadratic import tilt_quadratic
from seawall.risks.sets._subgroup_means import Subgroups
from seawall.risks.sets._tilt import Normalised, Tilt, normalise, tilt_ball, tilt_penalty, tilt_tail
