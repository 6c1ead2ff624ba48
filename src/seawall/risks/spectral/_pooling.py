"""Pooling adjacent violators: the thresholds of a penalised spectral risk, which must fall with the losses.

Each function takes distinct losses from the largest down, with their base and their unpenalised masses. It returns
where each pool starts, and the ratios. Within a pool the worst case is that of the divergence alone.
"""

import math

import numpy as np

_LARGEST_EXPONENT = 500.0  # float64 overflows at 709, and sums need room


def _falling_pools(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from scipy.optimize import isotonic_regression  # only now: it is slow to import

    return np.asarray(isotonic_regression(values, weights=weights, increasing=False).blocks[:-1])


def pool_chi2(scores: np.ndarray, base: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``scores`` are losses over the penalty."""
    starts = _falling_pools(scores - masses / base, base)
    sizes = np.diff(starts, append=len(scores))
    within = scores - scores[starts].repeat(sizes)  # keeps the digits under a tiny penalty
    levels = np.add.reduceat(masses - base * within, starts) / np.add.reduceat(base, starts)
    return starts, (within + levels.repeat(sizes)).clip(0)


def pool_kl(scores: np.ndarray, base: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``scores`` are losses over the penalty."""
    starts = np.flatnonzero(masses > 0)  # a loss without mass of its own joins the one above
    logs, own = np.logaddexp.reduceat(scores + np.log(base), starts), masses[starts]
    levels = logs - np.log(own)
    if np.ptp(levels) < _LARGEST_EXPONENT:
        starts = starts[_falling_pools(np.exp(levels - levels.min()), own)]
    else:
        starts = starts[_falling_pools_of_logs(logs.tolist(), own.tolist())]
    sizes = np.diff(starts, append=len(scores))
    within = np.exp(scores - scores[starts].repeat(sizes))
    return starts, within * (np.add.reduceat(masses, starts) / np.add.reduceat(base * within, starts)).repeat(sizes)


def _falling_pools_of_logs(logs: list[float], masses: list[float]) -> list[int]:
    """For exponentials that would overflow."""
    pools: list[tuple[int, float, float]] = []
    for index, entry in enumerate(zip(logs, masses, strict=True)):
        start, (log, mass) = index, entry
        while pools and pools[-1][1] - log < math.log(pools[-1][2] / mass):
            start, above, more = pools.pop()
            log, mass = max(log, above) + math.log1p(math.exp(-abs(log - above))), mass + more
        pools.append((start, log, mass))
    return [pool[0] for pool in pools]


POOLINGS = {"kl": pool_kl, "chi2": pool_chi2}
