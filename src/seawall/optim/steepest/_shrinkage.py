"""tau (Sigma + tau I)^-1 mu: the shortest mean gradient within a squared Mahalanobis distance gamma of mu."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from seawall._core.ranks import Ranks
from seawall.optim.tensors import Layout, combine, narrowed_like, to_floats, widened

_MAX_ITERATIONS = 100  # Newton's method takes about ten
_ROUNDING_MARGIN = 16  # for each micro-batch: what is this near to the rounding error counts as 0


def shrink_diagonal(mean: list[Tensor], deviations: list[Tensor], gamma: float, layout: Layout) -> list[Tensor]:
    """For Sigma = diag(deviations^2)."""
    scale = layout.peak(mean, deviations) or 1.0
    variances = [(widened(deviation) / scale).square() for deviation in deviations]
    tau = _multiplier([widened(part) / scale for part in layout.own(mean)], layout.own(variances), gamma, layout.ranks)
    if tau == math.inf:
        return mean
    shares = [torch.where(variance > 0, tau / (variance + tau), 1.0) for variance in variances]
    return [part * narrowed_like(part, share) for part, share in zip(mean, shares, strict=True)]


def shrink_full(mean: list[Tensor], deviations: list[Tensor], gamma: float, layout: Layout) -> list[Tensor]:
    """For the sample covariance of N ``deviations``, through their N x N Gram matrix."""
    count, rounding = len(deviations[0]), max(torch.finfo(part.dtype).eps for part in mean)
    scale = layout.peak(mean, deviations) or 1.0
    pairs = zip(deviations, mean, strict=True)
    products = layout.gram([torch.cat([stack, part[None]]) / scale for stack, part in pairs])
    values, vectors = torch.linalg.eigh(products[:count, :count])
    # The deviations sum to zero, so at least one eigenvalue is only rounding: theirs, or the eigensolver's.
    floor = max(rounding**2 * products.trace().item(), torch.finfo(torch.float64).eps * values[-1].item())
    kept = values > _ROUNDING_MARGIN * count * floor
    values, vectors = values[kept], vectors[:, kept]
    coordinates, variances = vectors.T @ products[:count, count] / values.sqrt(), values / (count - 1)
    tau = _multiplier([coordinates], [variances], gamma, Ranks())
    removed = combine(vectors @ (coordinates * variances / (variances + tau) / values.sqrt()), deviations)
    rest = [part - share for part, share in zip(mean, removed, strict=True)]
    if layout.norm(rest) <= _ROUNDING_MARGIN * count * rounding * layout.norm(mean):
        return [torch.zeros_like(part) for part in mean]
    return rest


def _multiplier(coordinates: Sequence[Tensor], variances: Sequence[Tensor], gamma: float, ranks: Ranks) -> float:
    """The tau >= 0 at which sum sigma mu^2 / (sigma + tau)^2 falls to gamma, in Sigma's eigenbasis.

    The sum's inverse root is concave and nearly linear in tau, so Newton's method climbs to the answer from 0, as it
    does for a trust region's multiplier.
    """
    if gamma == 0:
        return math.inf
    weights = [variance * part.square() for variance, part in zip(variances, coordinates, strict=True)]
    poles = [torch.where(weight > 0, variance, 1.0) for weight, variance in zip(weights, variances, strict=True)]
    tau = 0.0
    for _ in range(_MAX_ITERATIONS):
        sums = []
        for weight, pole in zip(weights, poles, strict=True):
            shifted = pole + tau
            terms = weight / shifted / shifted
            sums += [terms.sum(), (terms / shifted).sum()]
        numbers = to_floats(sums)
        distance, half_slope = ranks.totals(sum(numbers[::2]), sum(numbers[1::2]))
        if distance <= gamma * (1 + 1e-12):
            return tau
        tau += (math.sqrt(distance / gamma) - 1) * distance / half_slope
    raise ArithmeticError("MomentSet's multiplier did not converge. Check the gradients for extreme ranges of size.")
