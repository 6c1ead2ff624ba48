"""Sets without barriers: Newton's method on smooth versions, each centred on the worst case of the one before.

This is the proximal method of multipliers. A kinked loss is smoothed in the same way, around its last slopes. Every
version's ratios and slopes belong to the real problem, and so prove bounds on it.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from seawall.losses import Kinked, Smoothed
from seawall.solvers.newton._newton import FIRST_DAMPING, adapt_damping, newton_step
from seawall.solvers.objective import MAX_FAILED_PROOFS, PROOF_DAMPING, Point, Problem, Progress

# The proximal term's weight, as a share of the risk. Each round narrows it, as far as the Hessian keeps its digits.
_FIRST_SHARE, _NARROWING, _MIN_SHARE = 0.5, 0.25, 1e-9
_SETTLED = 0.03  # a decrement of this share of the smoothing error ends a round


def run_proximal_point(progress: Progress, point: Point) -> None:
    """Iterate until the fit is certified or can get no closer."""
    problem = progress.problem
    ratios, slopes = point.tilt.ratios.new_ones(len(point.losses)), torch.zeros_like(point.predictions)
    size = max(point.risk - problem.floor, progress.allowed_gap)
    share, damping, failed_proofs, smooth = _FIRST_SHARE, FIRST_DAMPING, 0, None
    while not progress.finished and failed_proofs < MAX_FAILED_PROOFS:
        if smooth is None:
            smooth = _smoothed_around(problem, ratios, slopes, share * size)
            point = smooth.point(point.parameters, point.predictions)
        point, length, decrement = newton_step(smooth, point, damping)
        progress.iterations += 1
        damping, exact = adapt_damping(damping, length), problem.point(point.parameters, point.predictions)
        progress.offer(exact)

        ratios, tangents = point.tilt.ratios, smooth.loss.derivatives(point.predictions, PROOF_DAMPING)
        error = _smoothing_error(problem, exact, ratios, tangents[0])
        is_near = error <= progress.allowed_gap / 2
        if is_near and decrement * math.sqrt(min(decrement / size, 1.0)) <= progress.allowed_gap:
            is_settled = decrement <= progress.allowed_gap / 4
            progress.certify(progress.reevaluate(point.parameters), ratios, tangents, thorough=is_settled)
            if is_settled:
                failed_proofs += 1
        if not is_near and (length == 0 or decrement <= _SETTLED * error):
            slopes, share, smooth = tangents[0], max(share * _NARROWING, _MIN_SHARE), None
        elif length == 0:
            failed_proofs += 1
    if not progress.converged and smooth is not None:
        progress.certify(progress.reevaluate(point.parameters), ratios, tangents, thorough=True)


def _smoothed_around(problem: Problem, ratios: Tensor, slopes: Tensor, weight: float) -> Problem:
    loss = problem.loss
    if isinstance(loss, Kinked):
        loss = Smoothed(loss, slopes, 2 * weight / loss.max_slope**2)
    return replace(problem, loss=loss, ambiguity=problem.ambiguity.recentred(ratios, weight))


def _smoothing_error(problem: Problem, exact: Point, ratios: Tensor, slopes: Tensor) -> float:
    """How far the real risk lies above its value at the smooth version's ratios and slopes."""
    losses = exact.losses
    if isinstance(problem.loss, Kinked):
        losses = losses - problem.loss.tangent_gaps(exact.predictions, slopes)
    cost = problem.ambiguity.admit(ratios, problem.distribution)[1] if problem.ambiguity.penalty else 0.0
    return exact.risk - problem.mean(ratios * losses) + cost
