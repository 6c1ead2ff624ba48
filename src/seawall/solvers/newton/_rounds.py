"""Sets without barriers: Newton's method on smooth versions, each centred on the worst case of the one before.

This is the proximal method of multipliers. A kinked loss is rounded in the same way, around its last slopes. Every
version's ratios and slopes belong to the real problem, and so prove bounds on it.
"""

import math
from dataclasses import replace

from seawall.losses import Kinked, Rounded
from seawall.solvers.newton._newton import adapt_damping, newton_step
from seawall.solvers.objective import Point, Progress

_NARROWING = 0.25
_SETTLED = 0.03  # a decrement of this share of what the smoothing leaves unproved ends a round
_NARROWEST = 1e-9
_FAILED_PROOFS_ALLOWED = 12


def run_rounds(progress: Progress, point: Point) -> None:
    """Iterate until the fit is certified or can get no closer."""
    problem, loss = progress.problem, progress.problem.loss
    ratios, slopes = point.tilt.ratios.new_ones(len(point.losses)), 0 * point.predictions
    size = max(point.risk - problem.floor, progress.allowed_gap)
    share, damping, failed_proofs, smooth = 0.5, 0.1, 0, None
    while not progress.finished and failed_proofs < _FAILED_PROOFS_ALLOWED:
        if smooth is None:
            rounded = Rounded(loss, slopes, 2 * share * size / loss.steepest**2) if isinstance(loss, Kinked) else loss
            smooth = replace(problem, loss=rounded, ambiguity=problem.ambiguity.recentred(ratios, share * size))
            point = smooth.point(point.parameters, point.predictions)
        point, length, decrement = newton_step(smooth, point, damping)
        progress.iterations += 1
        damping, exact = adapt_damping(damping, length), problem.point(point.parameters, point.predictions)
        progress.offer(exact)

        ratios, tangents = point.tilt.ratios, smooth.loss.derivatives(point.predictions, damping=1e-8)
        reached = (
            exact.losses - loss.tangent_gaps(point.predictions, tangents[0]) if rounded is not loss else exact.losses
        )
        cost = problem.ambiguity.admit(ratios, problem.distribution)[1] if problem.ambiguity.penalty else 0.0
        blur = exact.risk - problem.mean(ratios * reached) + cost
        is_near = blur <= progress.allowed_gap / 2
        if is_near and decrement * math.sqrt(min(decrement / size, 1.0)) <= progress.allowed_gap:
            is_settled = decrement <= progress.allowed_gap / 4
            progress.certify(progress.afresh(point.parameters), ratios, tangents, thorough=is_settled)
            failed_proofs += is_settled
        if not is_near and (length == 0 or decrement <= _SETTLED * blur):
            slopes, share, smooth = tangents[0], max(share * _NARROWING, _NARROWEST), None
        elif length == 0:
            failed_proofs += 1
    if not progress.converged and progress.iterations and smooth is not None:
        progress.certify(progress.afresh(point.parameters), ratios, tangents, thorough=True)
