"""The interior-point method, for risks with kinks."""

from seawall.solvers.interior._interior import run_interior_point
from seawall.solvers.interior._pieces import Pieces, first_pieces
