"""Lower bounds on the optimum, by weak duality.

Take any q in the risk's set, and any slopes a that the loss can have, with sum q a = 0 if there is an intercept.
Replacing each loss by its tangent of slope a leaves a quadratic in the coefficients w, whose minimum is

    sum q l - penalty(q) + ridge(w)  -  sum q tangent_gap(a)  -  |X^T (q a) + l2 w|^2 / (2 l2).

That holds however q and a were found, so an early stop or an inexact solve costs tightness and never truth.
"""

import math

from torch import Tensor

from seawall.losses import EPS
from seawall.solvers.objective._hessian import Hessian
from seawall.solvers.objective._inverse import inverse_of
from seawall.solvers.objective._problem import Point, Problem

_REFINEMENTS = 3


def lower_bound(problem: Problem, point: Point, ratios: Tensor, *, wanted: float, thorough: bool) -> float:
    """A bound from the given ratios and the loss's own slopes.

    If that falls short of ``wanted`` and ``thorough`` is set, the slopes are also moved by Newton's method towards
    those of the q-weighted ordinary fit. That costs a Gram product, and is what certifies a weak or absent ridge.
    """
    ratios, cost = problem.ambiguity.admit(ratios, problem.distribution)
    masses = ratios.mul_(problem.base)
    start = point.objective - point.risk + problem.atom_ranks.total(masses * point.losses) - cost
    slopes, curvature = problem.loss.derivatives(point.predictions, damping=1e-8)
    best = start - _shortfall(problem, point, masses, slopes, None)
    if best >= wanted or not thorough:
        return best

    solve = inverse_of(Hessian(problem, masses, slopes, curvature), accuracy=1e-6)
    noise = _rounding_of_gradient(problem, masses, slopes)
    # Slopes on the edge of their domain need a little room to move, and this much costs only a part of the tolerance.
    room = min(max(start - wanted, 0.0) / (2 * start), 1e-6) if start > 0 else 0.0
    parameters, slopes = point.parameters, slopes * (1 - room)
    for _ in range(_REFINEMENTS):
        step = -solve(problem.gradient(parameters, slopes, masses))
        parameters, slopes = parameters + step, slopes + curvature.apply(problem.design.predict(step))
        best = max(best, start - _shortfall(problem, point, masses, slopes, noise))
        if best >= wanted:
            break
    return best


def _shortfall(problem: Problem, point: Point, masses: Tensor, slopes: Tensor, noise: Tensor | None) -> float:
    """The last two terms of the bound."""
    if problem.l2 == 0 and noise is None:
        return math.inf
    features, probabilities = problem.design.features, problem.spread(masses)

    def average(values: Tensor) -> Tensor:
        return problem.design.ranks.sum((values * probabilities).sum(-1))

    slopes = problem.loss.admit(slopes, average if problem.design.intercept else None)
    tangents = float(average(problem.loss.tangent_gaps(point.predictions, slopes)))
    residual = problem.gradient(point.parameters, slopes, masses)[:, :features].abs()
    ridge = _ridge_shortfall(residual, problem.l2)
    if noise is not None:
        # A sum below its own rounding error is zero for features that differ from ours in their last digits.
        noise = noise[:features]
        allowance = float((noise * point.parameters[:, :features].abs()).sum())
        ridge = min(ridge, _ridge_shortfall((residual - noise).relu(), problem.l2) + allowance)
    return tangents + ridge if math.isfinite(tangents + ridge) else math.inf


def _ridge_shortfall(residual: Tensor, l2: float) -> float:
    if l2 == 0:
        return math.inf if bool(residual.any()) else 0.0
    return float(residual.square().sum()) / (2 * l2)


def _rounding_of_gradient(problem: Problem, masses: Tensor, slopes: Tensor) -> Tensor:
    probabilities = problem.spread(masses)
    column_norms = problem.design.pull_squares(probabilities[None])[0].sqrt()
    return 16 * EPS * column_norms * math.sqrt(problem.design.ranks.total(probabilities * slopes.square()))
