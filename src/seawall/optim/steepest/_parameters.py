"""The parameters of one step and their state, whatever their dtype and layout. Of a sharded one, this rank's part."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seawall.optim.passes import is_sharded, local
from seawall.optim.steepest._rule import StepRule
from seawall.optim.tensors import Layout, placed_like, working_dtype

State = dict[str, Any]
Group = dict[str, Any]
Progress = dict[str, Any]  # the state that the whole model shares

_COMPACT_FROM = 2**14  # entries; below this a conversion costs more time than the memory is worth


class Active(NamedTuple):
    """The parameters that move in this step. Each list has one entry for each."""

    parameters: list[Tensor]
    groups: list[Group]
    gradients: list[Tensor]
    states: list[State]
    layout: Layout
    share_of_model: float  # of the tensors that have ever moved


class Step(NamedTuple):
    """What is left to do once the length is known."""

    states: list[State]
    direction: Sequence[Tensor]
    length: Tensor  # a scalar on the device, before lr
    diagnostics: Callable[[], dict[str, float]]  # it may wait for the device


def state_names(rule: StepRule) -> list[str]:
    """The tensors that a rule needs kept for each parameter."""
    names, spread = ["momentum"], rule._spread()
    if spread is not None and spread.signed:
        names.append("difference")
    if rule._curvature is None:
        names.append("last_step")
    return names


def state_dtype(parameter: Tensor, name: str, polar: str) -> torch.dtype:
    """The last direction is kept in bfloat16 where it may be rough, so that the state is smaller than AdamW's."""
    dtype = working_dtype(parameter.dtype)
    may_be_rough = name == "last_step" and polar == "auto" and dtype == torch.float32
    return torch.bfloat16 if may_be_rough and parameter.numel() >= _COMPACT_FROM else dtype


def first_state(parameter: Tensor, rule: StepRule, polar: str) -> State:
    """The state before any step. Every key is there from the start, as distributed checkpoints require."""
    names = state_names(rule)
    if working_dtype(parameter.dtype) != parameter.dtype:
        names.append("remainder")
    tensors = {name: torch.zeros_like(local(parameter), dtype=state_dtype(parameter, name, polar)) for name in names}
    return {"mass": 0.0, "variance_share": 0.0, **tensors}


def unpacked(state: State, parameter: Tensor) -> State:
    """A stored state, with this rank's part of each tensor."""
    return {name: local(value) for name, value in state.items()} if is_sharded(parameter) else state


def packed(state: State, parameter: Tensor) -> State:
    """A state to store. Its tensors are sharded as the parameter is, which lets a checkpoint be split anew."""
    if not is_sharded(parameter):
        return state
    return {name: placed_like(parameter, each) if isinstance(each, Tensor) else each for name, each in state.items()}


def move(active: Active, step: Step) -> None:
    """weight <- (1 - lr length weight_decay) weight - lr length direction.

    A half-precision weight would round small steps away, so a remainder carries what rounding drops.
    """
    length = step.length
    for parameter, group, state, part in zip(
        active.parameters, active.groups, step.states, step.direction, strict=True
    ):
        weight, remainder, lr = local(parameter), state.get("remainder"), float(group["lr"])
        exact = weight if remainder is None else remainder.add_(weight)
        length = length.to(exact)
        if group["weight_decay"]:
            exact.addcmul_(exact, length, value=-lr * group["weight_decay"])
        exact.addcmul_(part, length, value=-lr)
        if remainder is not None:
            weight.copy_(exact)
            remainder.sub_(weight)
