"""The running measurement of K, the loss's curvature along the step."""

import math

from seawall.optim.steepest.length._probe import Probe
from seawall.optim.steepest.length._repeats import Repeats
from seawall.optim.steepest.rules import Descent, Memory

_PERIOD = 10
_NEW_SHARE = 0.3
_RETREAT = 10


def first_curvature_memory() -> Memory:
    """A curvature of 0 has not been measured yet."""
    return {"recent_curvature": 0.0, "lasting_curvature": 0.0, "probes": 0.0, "probed_steps": 0.0}


def probe_is_due(memory: Memory) -> bool:
    """At each of the first ten steps with a gradient, then at every tenth."""
    return Repeats.of(memory).readings < _PERIOD or (memory["step"] + 1) % _PERIOD == 0


def measure_curvature(probe: Probe, descent: Descent, memory: Memory) -> None:
    """Probe as far as the steps now reach, and update both averages of K."""
    if not (count := Repeats.of(memory).readings):
        probe.check_repeats()
    memory["probes"] = count + 1
    curvature = abs(probe.slope_change(descent.direction, memory["reach"])) / memory["reach"]
    if not math.isfinite(curvature):  # the probe left the loss's domain, and so would the step
        memory["reach"] /= _RETREAT
        return
    steps = memory["step"] + 1
    recent_share = _NEW_SHARE if memory["recent_curvature"] else 1.0
    lasting_share = 1 - (memory["probed_steps"] / steps) ** 2  # the whole run, with step t weighted by t
    memory["recent_curvature"] += recent_share * (curvature - memory["recent_curvature"])
    memory["lasting_curvature"] += lasting_share * (curvature - memory["lasting_curvature"])
    memory["probed_steps"] = steps
