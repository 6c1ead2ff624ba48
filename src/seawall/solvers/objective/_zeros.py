"""Exact zeros, after a method that only comes close to them."""

import math
from collections.abc import Callable

from torch import Tensor

from seawall.solvers.objective._progress import Progress

# A fit that will be pruned proves this share of its tolerance, and leaves the rest for the pruning.
SPARE_TOLERANCE = 1 / 8
_SHARES = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10)  # of the objective, that a coefficient's penalty is


def pruned(progress: Progress, l1: float, objective_of: Callable[[Tensor], float]) -> Tensor:
    """The sparsest version of the best parameters that is as good, or still within the tolerance."""
    parameters, limit = (
        progress.best.parameters,
        max(progress.bound + 0.9 * progress.allowed_gap, progress.best.objective),
    )
    penalties = l1 * parameters.abs()
    penalties[:, progress.problem.design.features :] = math.inf
    tried = {int(parameters.count_nonzero())}
    for share in _SHARES:
        candidate = parameters.masked_fill(penalties <= share * progress.height, 0.0)
        count = int(candidate.count_nonzero())
        if count not in tried and objective_of(candidate) <= limit:
            return candidate
        tried.add(count)
    return parameters
