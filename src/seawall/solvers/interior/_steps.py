"""Mehrotra's (1992) choice of target and of step length, which the cone program of a Wasserstein fit shares."""

from collections.abc import Callable

from seawall.solvers.newton import MAX_BACKTRACKS

TO_BOUNDARY = 0.99  # the share of the way to the nearest bound that a step may go
_LAG = 0.1  # the gap stays above this share of the losses' second-order term


def centring_target(gap: float, affine_gap: float, second_order: float, least: float) -> float:
    """The gap that the corrector aims at, from the one that the affine step would reach."""
    # The barriers must not vanish while the parameters are still far from stationary, or the steps jam.
    return max(gap * min(affine_gap / gap, 1.0) ** 3, min(gap, _LAG * second_order), least)


def trusted_length(nonlinear_rise: Callable[[float], float], length: float, second_order: float, gap: float) -> float:
    """Halve ``length`` until the losses rise above their tangents about as their quadratic model says; else 0."""
    for _ in range(MAX_BACKTRACKS):
        if nonlinear_rise(length) <= 2 * length**2 * second_order + length * gap:
            return length
        length /= 2
    return 0.0
