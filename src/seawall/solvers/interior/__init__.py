"""The interior-point method, for risks with kinks."""

from seawall.solvers.interior._interior import run_interior_point
from seawall.solvers.interior._kinks import Pieces, first_pieces
from seawall.solvers.interior._steps import TO_BOUNDARY, centring_target, trusted_length
