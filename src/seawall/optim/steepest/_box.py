"""A small quadratic programme over a box."""

import torch
from torch import Tensor

_PASSES_PER_VARIABLE = 50  # far more than it takes, since a variable seldom leaves its bound twice
_ROUNDING_MARGIN = 64  # a slope this near to its rounding error counts as 0


def shortest_combination(gram: Tensor, low: float, high: float) -> Tensor:
    """The w in [low, high]^N that minimises w^T gram w, by Stark and Parker's active-set method.

    ``gram`` is float64 and may be singular. A variable leaves its bound only if that shortens the combination, so the
    free vectors stay independent and each solve is well posed.
    """
    count = len(gram)
    weights, free = gram.new_full((count,), low), gram.new_zeros(count, dtype=torch.bool)
    if high == low:
        return weights
    for _ in range(_PASSES_PER_VARIABLE * count):
        slope = gram @ weights
        rounding = _ROUNDING_MARGIN * torch.finfo(gram.dtype).eps * (gram.abs() @ weights)
        gain = (torch.where(weights == low, -slope, slope) - rounding).masked_fill(free, 0.0)
        if gain.max() <= 0:
            return weights
        free[gain.argmax()] = True
        moved = _descend(gram, weights, free, low, high)
        if moved @ gram @ moved >= weights @ slope:  # nothing is left but rounding
            return weights
        weights = moved
        free = (weights > low) & (weights < high)
    raise ArithmeticError("AscentAverse's weights did not converge. Use fewer micro-batches or a smaller weight.")


def _descend(gram: Tensor, weights: Tensor, free: Tensor, low: float, high: float) -> Tensor:
    """Minimise over the free variables. Each one that meets a bound on the way stays there."""
    weights, indices = weights.clone(), free.nonzero()[:, 0]
    while len(indices):
        rows, current = gram[indices], weights[indices]
        move = -torch.linalg.lstsq(rows[:, indices], (rows @ weights)[:, None], driver="gelsd").solution[:, 0]
        bounds = torch.full_like(move, low).masked_fill(move > 0, high)
        reach = torch.where(move != 0, (bounds - current) / move, torch.inf)
        share = min(reach.min().item(), 1.0)
        stopped = reach <= share
        weights[indices] = torch.where(stopped, bounds, current + share * move).clamp(low, high)
        if share == 1.0:
            break
        indices = indices[~stopped]
    return weights
