"""Newton's method, on the risk itself or on smoothed versions of it."""

from seawall.solvers.newton._newton import adapt_damping, newton_step, run_newton
from seawall.solvers.newton._quasi_newton import run_quasi_newton, suits_quasi_newton
from seawall.solvers.newton._rounds import run_rounds
from seawall.solvers.newton._smoothing import run_smoothing, suits_smoothing
