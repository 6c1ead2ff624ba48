"""Momentum, direction and length as the paper has them, for every rule but the default.

These read numbers back from the device, and work on copies, so that a step which fails leaves no trace.
"""

import math

import torch
from torch import Tensor

from seawall.optim.steepest._checks import NOT_FINITE, Skip, count_taken
from seawall.optim.steepest._guard import Trust
from seawall.optim.steepest._length import Slopes, measure_length, radius_unit
from seawall.optim.steepest._observations import Observations
from seawall.optim.steepest._parameters import Active, Progress, State, Step
from seawall.optim.steepest._rule import Descent, Evidence, StepRule
from seawall.optim.tensors import Geometry, power, to_floats


def exact_step(
    active: Active, trust: Trust, progress: Progress, rule: StepRule, polar: str, observations: Observations
) -> Step:
    """It raises `Skip` for a step that must not be taken."""
    share = trust.share.item()
    if share == 0 and not count_taken([trust]):
        raise Skip(NOT_FINITE)
    if share < 1:
        active = active._replace(gradients=[share * each for each in active.gradients])
    states, evidence = _gather_evidence(active, rule, observations, polar, progress["step"])
    if evidence.spread and active.layout.peak(evidence.spread) == math.inf:
        raise Skip("the gradients' spread overflows")

    descent = rule._descent(evidence)

    unit_length, curvature, measured = rule._unit_length(descent, progress), rule._curvature, {}
    if curvature is None:
        curvature, measured["radius"] = _measure_curvature(active, trust, progress, rule, descent)
    length = min(unit_length / curvature if curvature else 0.0, measured.get("radius", math.inf))
    distances = {float(group["lr"]) * length for group in active.groups}
    limit = min(torch.finfo(each.dtype).max for each in active.parameters) / 2
    if not (max(distances) < limit and math.isfinite(descent.norm + (descent.noise or 0.0))):
        raise Skip("its length overflows")

    is_straight = len(distances) == 1 and not any(group["weight_decay"] for group in active.groups)
    diagnostics = {"norm": descent.norm, "length": length, **measured}
    if descent.noise is not None:
        diagnostics["noise"] = descent.noise
    diagnostics |= rule._report(descent, curvature, max(distances) if is_straight else None, progress)
    for state, part in zip(states, descent.direction, strict=True):
        if "last_step" in state:
            state["last_step"].copy_(part)
    progress["step"] += 1
    return Step(states, descent.direction, torch.full_like(trust.share, length), diagnostics.copy)


def _measure_curvature(
    active: Active, trust: Trust, progress: Progress, rule: StepRule, descent: Descent
) -> tuple[float, float]:
    """The curvature at which the whole slope S, noise and all, gets the measured length; and the radius.

    A rule that takes the noise off S then takes shorter steps, and those do not read as a higher curvature.
    """
    shapes = tuple(each.shape for each in active.parameters)
    unit = radius_unit(shapes, tuple(group["norm"] for group in active.groups))
    end_slope = active.layout.inner([state["last_step"] for state in active.states], active.gradients)
    slopes = Slopes(*(torch.full_like(trust.share, each) for each in (end_slope, descent.norm)))
    length, radius = to_floats(measure_length(active, progress, slopes, rule._exponent, trust.is_taken))
    curvature = power(max(descent.norm, 0.0), rule._exponent) / (unit * length) if length else 0.0
    return curvature, unit * radius


def _gather_evidence(
    active: Active, rule: StepRule, observations: Observations, polar: str, step: int
) -> tuple[list[State], Evidence]:
    """Each parameter's state with this step in its averages, and what the rule gets to see."""
    states = [
        _with_gradient(state, gradient, group["momentum"])
        for state, gradient, group in zip(active.states, active.gradients, active.groups, strict=True)
    ]
    spread, summaries = rule._spread(), []
    if spread is not None:
        observed = observations.summaries(active.parameters, active.gradients, active.layout)
        for state, summary, group in zip(states, observed, active.groups, strict=True):
            if spread.signed:
                state["difference"] = state["difference"].lerp(summary, _newest_share(state, group["momentum"]))
                summaries.append(state["difference"])
            else:
                summaries.append(summary.mul_(math.sqrt(state["variance_share"])))
    norms, dtypes = [group["norm"] for group in active.groups], [each.dtype for each in active.parameters]
    means = [state["momentum"] for state in states]
    return states, Evidence(means, summaries, Geometry(norms, dtypes, polar, active.layout), step)


def _with_gradient(state: State, gradient: Tensor, momentum: float) -> State:
    """``mass`` corrects the average's bias. ``variance_share`` is its variance over one gradient's."""
    new = state | {"mass": momentum * state["mass"] + 1 - momentum}
    share = _newest_share(new, momentum)
    new["variance_share"] = (1 - share) ** 2 * state["variance_share"] + share**2
    new["momentum"] = state["momentum"].lerp(gradient, share)
    return new


def _newest_share(state: State, momentum: float) -> float:
    """The weight of the newest gradient in the average."""
    share: float = (1 - momentum) / state["mass"]
    return share
