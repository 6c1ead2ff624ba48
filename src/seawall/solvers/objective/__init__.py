"""The objective of a fit, its derivatives, and the proof of how near a point is to its optimum."""

from seawall.solvers.objective._certificate import Tangents
from seawall.solvers.objective._hessian import Hessian, gram_of
from seawall.solvers.objective._inverse import factored, inverse_of, is_matrix_free, least_compliance
from seawall.solvers.objective._problem import Point, Problem
from seawall.solvers.objective._progress import Best, Progress, Solution
from seawall.solvers.objective._response import PooledResponse, Response
from seawall.solvers.objective._rough_inverse import RoughInverse, by_class
from seawall.solvers.objective._step import stepper_of
from seawall.solvers.objective._zeros import SPARE_TOLERANCE, pruned
