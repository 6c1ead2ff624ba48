"""The step length when the curvature is measured."""

import math

from seawall.optim.steepest._probe import Probe
from seawall.optim.steepest._rule import Heading, Memory, StepRule

_FIRST_REACH = 1e-3
_PERIOD = 10
_GROWTH = 1.1
_NEW_SHARE = 0.3
_SAFETY = 0.7


def first_memory() -> Memory:
    """A curvature of 0 is one that has not been measured yet."""
    return {"curvature": 0.0, "reach": _FIRST_REACH, "probes": 0.0}


def probe_is_due(step: int, memory: Memory) -> bool:
    return memory["probes"] < _PERIOD or step % _PERIOD == 0


def measure(probe: Probe, rule: StepRule, heading: Heading, memory: Memory) -> None:
    """Update the running curvature in ``memory``."""
    if not memory["probes"]:
        probe.check_repeats()
    memory["probes"] += 1
    curvature = rule._secant(abs(probe.slope_change(heading.direction, memory["reach"])), memory["reach"])
    if not math.isfinite(curvature):
        memory["reach"] /= 10
        return
    share = _NEW_SHARE if memory["curvature"] else 1.0
    memory["curvature"] += share * (curvature - memory["curvature"])


def effective_curvature(drive: float, memory: Memory) -> float:
    """The curvature to step by."""
    curvature = max(memory["curvature"] / _SAFETY, drive / (_GROWTH * memory["reach"]))
    if drive:
        memory["reach"] = max(drive / curvature, memory["reach"] / _GROWTH)
    return curvature
