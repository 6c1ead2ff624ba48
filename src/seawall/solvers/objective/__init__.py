"""The objective of a fit, its derivatives, and the proof of how near a point is to its optimum."""

from seawall.solvers.objective._hessian import Hessian, Response
from seawall.solvers.objective._inverse import inverse_of, is_matrix_free, least_compliance
from seawall.solvers.objective._problem import Point, Problem
from seawall.solvers.objective._progress import Best, Progress
