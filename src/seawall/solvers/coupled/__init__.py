"""Sets that tie the weights of rows together through their features."""

from seawall.solvers.coupled._coupling import coupled_problem
