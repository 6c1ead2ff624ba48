"""The step length when the curvature K is measured.

The greedy length S / K is right for a single step and too short for a run: once the steps oscillate across the sharpest
direction, S and K describe that oscillation, and the length ratchets down. The best constant length for T normalised
steps is instead of the order of sqrt(drop / (K T)), where the loss falls by ``drop``. Here that is the *run length*.
The constants were chosen once, on the development tasks of benchmarks/drosd.
"""

import math
import sys
from typing import NamedTuple

from seawall.optim.steepest.rules import Descent, Memory, StepRule

_FIRST_REACH, _LEAST_REACH = 1e-3, 1e-30
_GREEDY_SHARE = 0.7
_UNSCHEDULED_SHARE = 0.25
_NEW_SHARE = 0.05
_SCHEDULE_WINDOW = 10  # steps
_WILD, _PEAK_DECAY = 10, 0.99
_GROWTH = 1.1
_CLEAR = 1.25  # a step that changes the slope by fewer spreads than this is shortened in proportion
AVERAGED_SHARE = 0.5  # of the run length, where averaged weights take the place of a schedule


class Pace(NamedTuple):
    factor: float  # of the run length
    head_start: int  # steps; T is unknown, so it is taken as the steps so far plus these
    early_growth: float  # how much faster the length may grow at first
    early_steps: float
    spread: float = 0.0  # of one batch's slope, where it is known
    least_curvature: float = 0.0
    # Noise raises S, and long steps raise the noise. A length that followed S freely could run away.
    largest_norm: float = math.inf
    largest_surge: float = math.inf  # of S over its mean


PROBED, REPEATED = Pace(8.5, 400, 0.0, 1), Pace(9.0, 400, 1.0, 5, largest_surge=1.2)


def first_length_memory() -> Memory:
    """State dicts hold these keys. "mean_drive" is the average of the rule's unit length."""
    names = ("fall", "fall_error", "drop", "mean_norm", "mean_drive", "first_lr", "scheduled", "peak")
    return {"reach": _FIRST_REACH, **dict.fromkeys(names, 0.0)}


def trusted_share(largest: float, memory: Memory) -> float:
    """The factor that brings a gradient with this largest entry down to ten times the recent peak, or 1.

    The length follows the gradient's size, so one wild batch would otherwise set it for hundreds of steps.
    """
    trusted = min(largest, _WILD * memory["peak"] or math.inf)
    memory["peak"] = max(trusted, _PEAK_DECAY * memory["peak"])
    return trusted / largest if trusted < largest else 1.0


def note_fall(fall: float, memory: Memory) -> None:
    """Keep ``drop`` at the largest fall of the loss over any stretch of steps, less that fall's standard error.

    ``fall`` is the last step's inner product with the next batch's gradient. Losses are not used, because what a
    closure returns need not be on the gradient's scale.
    """
    memory["fall"] = max(memory["fall"] + fall, 0.0)
    memory["fall_error"] = math.hypot(memory["fall_error"], fall) if memory["fall"] else 0.0
    memory["drop"] = max(memory["drop"], memory["fall"] - memory["fall_error"])


def note_schedule(lr: float, has_scheduler: bool, memory: Memory) -> None:
    """Find out whether something will lower ``lr``: a torch scheduler, or a loop that sets it from the start."""
    if memory["step"] == 0:
        memory["first_lr"] = lr
    if has_scheduler or (memory["step"] < _SCHEDULE_WINDOW and lr != memory["first_lr"]):
        memory["scheduled"] = 1.0


def uses_run_length(rule: StepRule, memory: Memory) -> bool:
    """Whether the steps are as long as the run length, and not greedy."""
    return rule._curvature is None and rule._suits_run_length and bool(memory["scheduled"])


def effective_curvature(rule: StepRule, descent: Descent, unit_length: float, memory: Memory, pace: Pace) -> float:
    """The constant to put in the rule's formula, length = unit_length / constant."""
    reach = memory["reach"]
    greedy = rule._secant(memory["recent_curvature"] * reach, reach) / _GREEDY_SHARE
    if not unit_length:
        return greedy
    share = _NEW_SHARE if memory["mean_drive"] else 1.0
    memory["mean_norm"] += share * (descent.norm - memory["mean_norm"])
    memory["mean_drive"] += share * (unit_length - memory["mean_drive"])
    if uses_run_length(rule, memory):
        # The rule's lengths then average to the run length.
        drive = max(memory["mean_drive"], unit_length / pace.largest_surge)
        curvature = drive * _inverse_run_length(memory, pace) / memory["scheduled"]
    else:
        # At the run length the parameters would oscillate with no schedule to calm them, so a share of it is a ceiling.
        curvature = max(greedy, unit_length * _inverse_run_length(memory, pace) / _UNSCHEDULED_SHARE)
    growth = _GROWTH + pace.early_growth * math.exp(-memory["step"] / pace.early_steps)
    curvature = max(curvature, unit_length / (growth * reach), sys.float_info.min)
    # A reach that fell as fast as one short step would take many steps to recover.
    memory["reach"] = max(unit_length / curvature, reach / _GROWTH, _LEAST_REACH)
    return curvature


def _inverse_run_length(memory: Memory, pace: Pace) -> float:
    # A loss that has nearly fitted its batches has almost no recent curvature, and is no safer for it.
    curvature = max(memory["recent_curvature"], memory["lasting_curvature"], pace.least_curvature)
    # sqrt(K drop), where the drop is at least S^2 / (2 K): what one greedy step would gain.
    slope = max(
        math.sqrt(curvature) * math.sqrt(memory["drop"]), min(memory["mean_norm"], pace.largest_norm) / math.sqrt(2)
    )
    inverse = curvature * math.sqrt(memory["step"] + 1 + pace.head_start) / (pace.factor * slope) if slope else 0.0
    return inverse * max(1.0, _CLEAR * pace.spread * inverse / curvature) if inverse else 0.0
