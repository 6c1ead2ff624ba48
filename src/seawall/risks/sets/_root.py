"""Safeguarded Newton iteration on one variable."""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

Found = TypeVar("Found")

_MAX_EVALUATIONS = 200  # more than bisection alone would need in float64


class Probe(NamedTuple, Generic[Found]):
    """A decreasing function at one point, with whatever was computed on the way."""

    value: float
    slope: float
    found: Found


def find_root(
    evaluate: Callable[[float], Probe[Found]], start: float, low: float, high: float, tolerance: float, eps: float
) -> tuple[Probe[Found], Probe[Found]]:
    """The probes on either side of the root in [low, high]; the same one twice if it is within ``tolerance``.

    They differ only when the function jumps across zero within the rounding ``eps``. NaN counts as positive.
    """
    left = right = None
    point, last_step, step_before = min(max(start, low), high), math.inf, math.inf
    for _ in range(_MAX_EVALUATIONS):
        probe = evaluate(point)
        if abs(probe.value) <= tolerance:
            return probe, probe
        if probe.value < 0:
            high, right = point, probe
        else:
            low, left = point, probe
        resolution = eps * max(abs(point), 1.0)
        if high - low <= 2 * resolution:
            break
        step = -probe.value / probe.slope if probe.slope < 0 else math.nan
        if abs(step) < resolution:
            step = math.copysign(resolution, probe.value)
        if not (low < point + step < high and abs(step) <= 0.75 * step_before):
            step = _middle(low, high) - point
        point, last_step, step_before = point + step, abs(step), last_step
    return left or evaluate(low), right or evaluate(high)


def _middle(low: float, high: float) -> float:
    """Halve the orders of magnitude of a wide bracket, and the length of a narrow one."""
    near, far = math.asinh(low), math.asinh(high)
    return math.sinh((near + far) / 2) if far - near > 1 else (low + high) / 2
