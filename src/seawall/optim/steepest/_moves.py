"""Moving the weights. ``repeat`` is the factor on the last step, if that is to be taken again."""

from collections.abc import Sequence

import torch
from torch import Tensor

from seawall.optim.steepest._groups import Group
from seawall.optim.steepest._parameters import State, count_in, move
from seawall.optim.steepest.tensors import Geometry

_VECTOR_STRIDE, _ASPECT_POWER = 0.15, 0.125


def stride_of(shape: torch.Size, norm: str) -> float:
    """A tensor's share of the length. A bias moves all rows' outputs one way, so it would set the curvature for all."""
    if norm != "nuclear":
        return 1.0
    return _VECTOR_STRIDE if len(shape) < 2 else float((shape.numel() / shape[0] ** 2) ** _ASPECT_POWER)


def step_along(
    weights: Sequence[Tensor],
    groups: Sequence[Group],
    states: Sequence[State],
    direction: Sequence[Tensor],
    length: float,
    *,
    repeat: float | None,
) -> None:
    for weight, group, state, part in zip(weights, groups, states, direction, strict=True):
        distance = float(group["lr"]) * length
        decay = distance * group["weight_decay"]
        if repeat is not None:
            move(weight, state["last_step"].mul_(repeat), 1.0, decay, state)
            continue
        if "last_step" in state:
            torch.mul(part, distance, out=state["last_step"])
        move(weight, part, distance, decay, state)


def step_in_place(
    weights: Sequence[Tensor],
    groups: Sequence[Group],
    gradients: Sequence[Tensor],
    states: Sequence[State],
    geometry: Geometry,
    lengths: Sequence[float],
    length: float,
    *,
    repeat: float | None,
    look_ahead: bool,
) -> None:
    """Average the gradients, find their direction and move, with no copy of the model and no wait for the device."""
    averages, steps = ([state[name] for state in states] for name in ("momentum", "last_step"))
    rates = [count_in(state, group["momentum"]) for state, group in zip(states, groups, strict=True)]
    torch._foreach_lerp_(averages, list(gradients), rates)
    distances = [float(group["lr"]) * own for group, own in zip(groups, lengths, strict=True)]
    if repeat is not None:
        torch._foreach_mul_(steps, repeat)
    for run, part in geometry.runs(averages) if repeat is None else ():
        means: Sequence[Tensor] = averages[run]
        if look_ahead:
            means = torch._foreach_lerp(
                averages[run], list(gradients[run]), [1 - each["momentum"] for each in groups[run]]
            )
        torch._foreach_copy_(steps[run], part.direction(means))
        torch._foreach_mul_(steps[run], distances[run])
    if not any(group["weight_decay"] for group in groups) and not any("remainder" in state for state in states):
        torch._foreach_sub_(list(weights), steps)
        return
    for weight, group, state in zip(weights, groups, states, strict=True):
        move(weight, state["last_step"], 1.0, float(group["lr"]) * length * group["weight_decay"], state)
