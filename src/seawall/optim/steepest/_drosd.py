"""The optimizer."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeVar, overload

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from seawall._core import SkippedStepWarning
from seawall._core.ranks import Ranks, check_process_group
from seawall.optim.steepest._checks import LateChecks, Skip, warn_of_skipped
from seawall.optim.steepest._default import default_step, is_default
from seawall.optim.steepest._exact import exact_step
from seawall.optim.steepest._groups import (
    check_group,
    check_saved_progress,
    first_progress,
    is_before_trust_region,
    plain_progress,
    warn_of_adams_rate,
    with_trust_region,
)
from seawall.optim.steepest._guard import Trust, first_batch_was_outlier, guard_gradients
from seawall.optim.steepest._observations import Observations
from seawall.optim.steepest._parameters import (
    Active,
    Group,
    Progress,
    State,
    Step,
    first_state,
    move,
    packed,
    state_dtype,
    unpacked,
)
from seawall.optim.steepest._penalty import WassersteinPenalty
from seawall.optim.steepest._rule import StepRule, check_rule
from seawall.optim.steepest._stale import StaleGradients
from seawall.optim.tensors import Layout, check_method, gradient_of, peak, shards_of, split_like

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

Loss = TypeVar("Loss")


class DROSD(torch.optim.Optimizer):
    """Distributionally robust steepest descent (Hu 2025) for a whole model.

    Each step is B <- (1 - lr c weight_decay) B - lr c Z. Z is the steepest direction of the averaged gradient under
    ``norm``, and ``rule`` gives the one length c that serves every parameter. If the rule's curvature is left to be
    measured, as by default, c stays within a trust region whose radius DROSD finds as it trains.

    Args:
        params: a model, parameters or parameter groups. A group may set lr, norm, momentum and weight_decay.
        rule: the step rule. Its constants that are None are measured while training.
        lr: multiplies the length. Leave it at 1, and let a scheduler lower it.
        norm: "nuclear", "l2" or "l1". None is the rule's default.
        momentum: the share of the average of gradients that each step keeps.
        weight_decay: decoupled decay.
        polar: the ``method`` of :func:`polar`.
        process_group: the ranks that hold the model, under DistributedDataParallel or FSDP2; by default all, if
            ``torch.distributed`` is running. They must step together.

    Examples:
        >>> x = torch.zeros(2, requires_grad=True)
        >>> optimizer = DROSD([x])
        >>> schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 100)
        >>> for _ in range(100):
        ...     optimizer.zero_grad()
        ...     (x - 1).square().sum().backward()
        ...     optimizer.step()
        ...     schedule.step()
        >>> x.detach().round(decimals=1)
        tensor([1., 1.])
    """

    def __init__(
        self,
        params: nn.Module | ParamsT,
        rule: StepRule = WassersteinPenalty(),  # noqa: B008 (rules are immutable)
        *,
        lr: float = 1.0,
        norm: str | None = None,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        polar: str = "auto",
        process_group: "ProcessGroup | None" = None,
    ) -> None:
        self._rule, self._polar = check_rule(rule), check_method("polar", polar)
        self._process_group = check_process_group(process_group)
        self._observations = Observations(rule._spread, repr(rule))
        self._start_watching()
        defaults = {"lr": lr, "norm": rule._resolve_norm(norm), "momentum": momentum, "weight_decay": weight_decay}
        super().__init__(params.parameters() if isinstance(params, nn.Module) else params, defaults)
        warn_of_adams_rate(self.param_groups, rule, "lr")

    def _start_watching(self) -> None:
        """What is not saved."""
        self._stale, self._checks = StaleGradients(), LateChecks()
        self._diagnostics: Callable[[], dict[str, float]] = dict

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, with options of their own."""
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        check_group(group, self._rule)
        shards_of(group["params"], self._ranks)  # refuses a mesh or placement that it cannot follow
        # Checkpointers keep only per-parameter state and the groups, so what the whole model shares lives in the
        # groups. It is in each, because some of them expect every group to have the same keys.
        group["progress"] = self._progress if self.param_groups else first_progress(self._rule)
        self.param_groups.append(group)
        self._listen()

    @property
    def _ranks(self) -> Ranks:
        return Ranks.of(self._process_group)

    def _listen(self) -> None:
        if self._rule._spread() is not None:
            self._observations.listen(self._everything(), self._ranks)

    @property
    def _progress(self) -> Progress:
        progress: Progress = self.param_groups[0]["progress"]
        return progress

    @_progress.setter
    def _progress(self, progress: Progress) -> None:
        for group in self.param_groups:
            group["progress"] = progress

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def observe(self) -> None:
        """Note one micro-batch. Call it after each backward into the accumulating ``.grad``, of a loss divided by N.

        Rules that need no spread ignore it. Under DistributedDataParallel, a rank that does not call it is one
        micro-batch.
        """
        self._observations.observe(self._everything(), self._ranks)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Reset the gradients, and forget the micro-batches that made them."""
        super().zero_grad(set_to_none)
        self._stale.forget()
        self._observations.clear()
        self._listen()  # ranks may have joined, or parameters been unfrozen

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    # A step depends on which parameters have gradients and on Python's numbers, so tracing it would only recompile.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Take one step.

        Args:
            closure: optional, as for any torch optimizer. It is called once, to compute the gradients.

        Returns:
            What ``closure`` returned.
        """
        self._listen()
        if not self.state:
            warn_of_adams_rate(self.param_groups, self._rule, "max_lr")  # which cyclic schedulers set
        try:
            with torch.enable_grad():
                loss = None if closure is None else closure()
            if self._stale.were_added_to():
                warnings.warn(
                    "The gradients still hold those of the last step, so DROSD is following their sum. "
                    "Call zero_grad() before each step's first backward, in the closure or before it.",
                    stacklevel=4,
                )
            self._diagnostics = dict
            with torch.no_grad():
                self._step_if_possible(has_closure=closure is not None)
        except Skip as reason:
            warn_of_skipped(str(reason))
        finally:
            self._observations.clear()
        return loss

    def _step_if_possible(self, *, has_closure: bool) -> None:
        active = self._active()
        if first_batch_was_outlier(active, self._progress):  # its step was short, but the averages would keep it long
            self.state.clear()
            self._progress = first_progress(self._rule) | {"step": 1}
            active = self._active()
        if not active.parameters:
            if has_closure and not self.state:
                message = "DROSD took no step, since the closure left no gradient. Call loss.backward() in it."
                warnings.warn(message, SkippedStepWarning, stacklevel=2)
        elif self._is_laying_out(active):
            self._store(active.parameters, active.states)
        elif is_default(self._rule, self.param_groups):
            # Small operations are quicker without autograd's bookkeeping, but the threads of collectives need it.
            with nullcontext() if active.layout.places else torch.inference_mode():
                self._update(active, self._default_step)
        else:
            self._update(active, self._exact_step)

    def _update(self, active: Active, find_step: Callable[[Active, Trust, Progress], Step]) -> None:
        """One step: the guard; then the rule's momentum, direction and length; then the update."""
        progress = dict(self._progress)
        trust = guard_gradients(active, progress, self._rule)
        step = find_step(active, trust, progress)
        move(active, step)

        self._store(active.parameters, step.states)
        self._diagnostics = step.diagnostics
        self._progress = progress

    def _default_step(self, active: Active, trust: Trust, progress: Progress) -> Step:
        """The checks that read from the device run only now and then."""
        if self._checks.note(trust) or progress["step"] < 2:  # the guard must know which step is the second
            progress["step"] = self._count_steps()
            self._checks.warn()
            self._stale.watch_next(active.parameters)
        return default_step(active, trust, progress, self._rule, self._polar)

    def _exact_step(self, active: Active, trust: Trust, progress: Progress) -> Step:
        progress["step"] = self._count_steps()
        self._stale.watch_next(active.parameters)
        return exact_step(active, trust, progress, self._rule, self._polar, self._observations)

    @property
    def diagnostics(self) -> dict[str, float]:
        """The last step's numbers by name, ready to log, or nothing if it was skipped. This waits for the device."""
        numbers = self._diagnostics()
        return {"step": self._count_steps(), **numbers} if numbers else {}

    def _count_steps(self) -> int:
        """The steps taken so far. The latest default steps count once the device has said that they were."""
        count: int = self._progress["step"] + self._checks.read()
        self._progress = self._progress | {"step": count}
        return count

    def _everything(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _active(self) -> Active:
        groups = {  # a tied weight is one key
            parameter: group
            for group in self.param_groups
            for parameter in group["params"]
            if parameter.grad is not None and parameter.numel()
        }
        parameters, states, newcomers = list(groups), [], 0
        for parameter in parameters:
            if self.state.get(parameter):
                states.append(unpacked(self.state[parameter], parameter))
            else:
                states.append(first_state(parameter, self._rule, self._polar))
                newcomers += 1
        share = len(parameters) / max(len(self.state) + newcomers, 1)
        gradients, layout = list(map(gradient_of, parameters)), Layout.of(parameters, self._ranks)
        return Active(parameters, list(groups.values()), gradients, states, layout, share)

    def _is_laying_out(self, active: Active) -> bool:
        """torch.distributed.checkpoint has an optimizer make its state by a step with no lr and zero gradients."""
        if self.state or any(group["lr"] for group in active.groups):
            return False
        largest = active.layout.peak(active.gradients) if active.layout.has_shards else peak(active.gradients)
        return largest == 0

    def _store(self, parameters: list[Tensor], states: list[State]) -> None:
        self.state.update({each: packed(state, each) for each, state in zip(parameters, states, strict=True)})

    def state_dict(self) -> dict[str, Any]:
        """Everything that the next step depends on. It loads with ``weights_only=True``."""
        self._count_steps()
        saved, progress = super().state_dict(), plain_progress(self._progress)
        return saved | {"param_groups": [group | {"progress": progress} for group in saved["param_groups"]]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume exactly. The optimizer must have been built with the same kind of rule, measuring the same."""
        check_saved_progress(state_dict, self._rule)
        super().load_state_dict(state_dict)
        # torch has cast the state to each parameter's dtype, which rounds the float32 state of half-precision ones.
        saved_keys = (key for group in state_dict["param_groups"] for key in group["params"])
        for key, parameter in zip(saved_keys, self._everything(), strict=True):
            for name, value in state_dict["state"].get(key, {}).items():
                if isinstance(value, Tensor):
                    exact = value.to(parameter.device, state_dtype(parameter, name, self._polar), copy=True)
                    self.state[parameter][name] = split_like(parameter, exact)
        self._observations.clear()

    def __getstate__(self) -> dict[str, Any]:
        self._count_steps()
        own = ("_rule", "_polar", "_observations", "_process_group")
        return super().__getstate__() | {name: getattr(self, name) for name in own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """torch calls it to load a state dict, too."""
        super().__setstate__(state)
        if is_before_trust_region(self._progress):
            self._progress = with_trust_region(self._progress, self._rule)
        self._start_watching()
        self._listen()
