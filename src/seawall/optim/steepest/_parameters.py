"""Reading and moving one parameter, whatever its dtype and layout. Of a sharded one, this rank's part."""

from typing import Any

import torch
from torch import Tensor

from seawall.optim.passes import is_sharded, local
from seawall.optim.steepest.rules import StepRule
from seawall.optim.steepest.tensors import placed_like, working_dtype

State = dict[str, Any]


def state_names(rule: StepRule) -> list[str]:
    """The tensors that a rule needs kept for each parameter."""
    names, spread = ["momentum"], rule._spread()
    if spread is not None and spread.signed:
        names.append("difference")
    if rule._curvature is None:
        names.append("last_step")
    return names


def first_state(parameter: Tensor, rule: StepRule) -> State:
    """The state before any step. Every key is there from the start, as distributed checkpoints require."""
    names = state_names(rule)
    if working_dtype(parameter.dtype) != parameter.dtype:
        names.append("remainder")
    tensors = {name: torch.zeros_like(local(parameter), dtype=working_dtype(parameter.dtype)) for name in names}
    return {"mass": 0.0, "variance_share": 0.0, **tensors}


def unpacked(state: State, parameter: Tensor) -> State:
    """A stored state, with this rank's part of each tensor."""
    return {name: local(value) for name, value in state.items()} if is_sharded(parameter) else state


def packed(state: State, parameter: Tensor) -> State:
    """A state to store. Its tensors are sharded as the parameter is, which lets a checkpoint be split anew."""
    if not is_sharded(parameter):
        return state
    return {name: placed_like(parameter, each) if isinstance(each, Tensor) else each for name, each in state.items()}


def count_in(state: State, beta: float) -> float:
    """Count one more gradient, and return its weight in the bias-corrected average.

    ``variance_share`` is the sum of the average's squared weights: its variance over one gradient's.
    """
    state["mass"] = beta * state["mass"] + 1 - beta
    rate: float = (1 - beta) / state["mass"]
    state["variance_share"] = (1 - rate) ** 2 * state["variance_share"] + rate**2
    return rate


def absorb(state: State, gradient: Tensor, summary: Tensor | None, beta: float) -> State:
    """A new state whose averages include this step. The old one is untouched, in case the step fails."""
    new = dict(state)
    rate = count_in(new, beta)
    new["momentum"] = state["momentum"].lerp(gradient, rate)
    if "difference" in state:
        new["difference"] = state["difference"].lerp(summary, rate)
    return new


def move(parameter: Tensor, direction: Tensor, distance: float, decay: float, state: State) -> None:
    """parameter <- (1 - decay) parameter - distance direction.

    A half-precision parameter would round small steps away, so a remainder carries what rounding drops.
    """
    remainder = state.get("remainder")
    exact = parameter if remainder is None else remainder.add_(parameter)
    if decay:
        exact.mul_(1 - decay)
    exact.add_(direction, alpha=-distance)
    if remainder is not None:
        parameter.copy_(exact)
        remainder.sub_(parameter)
