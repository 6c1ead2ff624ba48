"""What a parameter group may hold: its options, and the progress that the whole model shares."""

import warnings
from typing import Any

from torch import Tensor

from seawall._core import InputError, check_choice, check_number, refuse
from seawall.optim.steepest._length import first_region
from seawall.optim.steepest._parameters import Group, Progress, state_names
from seawall.optim.steepest._rule import StepRule
from seawall.optim.tensors import check_real_tensor

_ADAM_LIKE_RATE = 0.01  # at most this, a rate was probably meant for Adam

_FORMAT = 1
_OPTIONS = ("lr", "norm", "momentum", "weight_decay")
# Keys that torch and its schedulers keep in a group, and the customary label.
_BOOKKEEPING = ("params", "param_names", "name", "progress", "differentiable")
_SCHEDULER_KEYS = ("initial_lr", "max_lr", "min_lr", "swa_lr", "base_momentum", "max_momentum")


def check_group(group: Group, rule: StepRule) -> None:
    """Refuse a group that DROSD cannot train, and settle its norm."""
    for key in group:
        if key not in _BOOKKEEPING + _SCHEDULER_KEYS:
            check_choice("An option of a parameter group", key, _OPTIONS)
    lr = group["lr"].item() if isinstance(group["lr"], Tensor) else group["lr"]
    check_number("lr", lr, at_least=0, advice="It multiplies the rule's length: leave it at 1.")
    check_number("momentum", group["momentum"], at_least=0, below=1, advice="0.9 averages over about ten steps.")
    check_number("weight_decay", group["weight_decay"], at_least=0)
    group["norm"] = rule._resolve_norm(group["norm"])
    for parameter in group["params"]:
        if parameter.requires_grad:
            check_real_tensor("A parameter", parameter)


def first_progress(rule: StepRule) -> Progress:
    """The shared state before any step.

    A distributed checkpoint must hold every key that is here, so a new release can add none. "peak" is the outlier
    guard's, and "reach" holds the trust region's fields.
    """
    measured = {"peak": 0.0, "reach": first_region()} if rule._curvature is None else {}
    return {"format": _FORMAT, "rule": _kind(rule), "step": 0, **measured, **rule._first_memory()}


def plain_progress(progress: Progress) -> Progress:
    """With numbers in place of the scalars on the device, which also lets it load with ``weights_only=True``."""
    plain = dict(progress)
    if isinstance(progress.get("peak"), Tensor):
        plain |= {"peak": progress["peak"].item(), "reach": tuple(progress["reach"].tolist())}
    return plain


def is_before_trust_region(progress: Progress) -> bool:
    """Whether version 0.1 or 0.2 measured its length. They kept one number under "reach": the last length."""
    return isinstance(progress.get("reach"), float)


def with_trust_region(progress: Progress, rule: StepRule) -> Progress:
    """Such a state as it is kept now. Its radius starts at the length that the run had."""
    kept = {key: progress[key] for key in first_progress(rule)}
    return kept | {"reach": first_region(progress["step"], progress["reach"])}


def check_saved_progress(state_dict: dict[str, Any], rule: StepRule) -> None:
    """Refuse a state dict of another optimizer, rule or format."""
    progress = (state_dict.get("param_groups") or [{}])[0].get("progress")
    if not isinstance(progress, dict):
        raise InputError("This state dict was not saved by DROSD. Load only the model's weights, and start DROSD anew.")
    if progress.get("format") != _FORMAT:
        refuse("The state dict's format", str(_FORMAT), progress.get("format"), "Upgrade seawall to load it.")
    if progress["rule"] != _kind(rule):
        refuse("The state dict's rule", _kind(rule), progress["rule"], "Build DROSD with the rule that saved it.")


def _kind(rule: StepRule) -> str:
    """What decides the layout of the state. A rule's given constants may change between runs."""
    return f"{type(rule).__name__} keeping {', '.join(state_names(rule))}"


def warn_of_adams_rate(groups: list[Group], rule: StepRule, key: str) -> None:
    rate = max(float(group.get(key, 1.0)) for group in groups)
    if rule._curvature is None and 0 < rate <= _ADAM_LIKE_RATE:
        message = f"{key}={rate:g} multiplies the length that DROSD measures, so it will hardly move. Leave {key} at 1."
        warnings.warn(message, stacklevel=3)
