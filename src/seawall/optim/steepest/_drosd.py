"""The optimizer."""

import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar, overload

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from seawall._core._errors import InputError, SkippedStepWarning
from seawall.optim.steepest import _curvature, _length
from seawall.optim.steepest._geometry import Geometry
from seawall.optim.steepest._groups import Group, check_group, check_saved_progress, first_progress
from seawall.optim.steepest._observations import Observations
from seawall.optim.steepest._parameters import State, absorb, first_state, gradient_of, move
from seawall.optim.steepest._penalty import WassersteinPenalty
from seawall.optim.steepest._polar import check_method
from seawall.optim.steepest._probe import Probe
from seawall.optim.steepest._replay import Replay
from seawall.optim.steepest._rule import Evidence, Heading, Memory, StepRule, check_rule
from seawall.optim.steepest._tensors import inner, peak, working_dtype

Loss = TypeVar("Loss")


class DROSD(torch.optim.Optimizer):
    """Distributionally robust steepest descent (Hu 2025) for a whole model.

    Each step is B <- (1 - lr c weight_decay) B - lr c Z. Z is the steepest direction of the averaged gradient under
    ``norm``, and ``rule`` gives the one length c that serves every parameter.

    Args:
        params: a model, parameters or parameter groups. A group may set lr, norm, momentum and weight_decay.
        rule: the step rule. Its constants that are None are measured while training.
        lr: multiplies the length. Leave it at 1, and let a scheduler lower it.
        norm: "nuclear", "l2" or "l1". None is the rule's default.
        momentum: the share of the bias-corrected average of gradients that each step keeps.
        weight_decay: decoupled decay.
        polar: the ``method`` of :func:`polar`.

    Attributes:
        diagnostics: the last step's numbers by name, ready to log. With measured constants they are estimates.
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
    ) -> None:
        self._rule, self._polar = check_rule(rule), check_method("polar", polar)
        self._model = params if isinstance(params, nn.Module) else None
        self._observations, self._probing = Observations(rule), False
        self.diagnostics: dict[str, float] = {}
        defaults = {"lr": lr, "norm": rule._resolve_norm(norm), "momentum": momentum, "weight_decay": weight_decay}
        super().__init__(params.parameters() if isinstance(params, nn.Module) else params, defaults)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, with options of their own."""
        super().add_param_group(param_group)
        group = self.param_groups.pop()
        check_group(group, self._rule)
        # Checkpointers keep only per-parameter state and the groups, so what the whole model shares lives in the
        # groups. It is in each, because some of them expect every group to have the same keys.
        group["progress"] = self._progress if self.param_groups else first_progress(self._rule)
        self.param_groups.append(group)

    @property
    def _progress(self) -> dict[str, Any]:
        progress: dict[str, Any] = self.param_groups[0]["progress"]
        return progress

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def observe(self) -> None:
        """Note one micro-batch. Call it after each backward into the accumulating ``.grad``, of a loss divided by N.

        Rules that need no spread ignore it.
        """
        if not self._probing and self._rule._spread() is not None:
            self._observations.add({parameter: gradient_of(parameter) for parameter in self._active()})

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Reset the gradients, and forget the micro-batches that made them."""
        super().zero_grad(set_to_none)
        if not self._probing:
            self._observations.clear()

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    # A step reads numbers back and branches on them, so tracing it would only recompile for each shape and value.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Take one step, and return what ``closure`` first returned.

        ``closure`` zeroes the gradients, computes the loss, calls backward and returns the loss. A measured curvature
        needs one, and on some steps calls it again on the same batch.
        """
        loss, replay = None, None
        try:
            if closure is not None:
                if self._rule._curvature is None and _curvature.probe_is_due(self._progress):
                    replay = Replay(self._model, self._everything())
                with torch.enable_grad(), replay.first() if replay else nullcontext():
                    loss = closure()
            self._update(closure, replay)
        finally:
            self._observations.clear()
        return loss

    @torch.no_grad()
    def _update(self, closure: Callable[[], object] | None, replay: Replay | None) -> None:
        groups = self._active()
        parameters, gradients = list(groups), [gradient_of(parameter) for parameter in groups]
        largest = peak(gradients)
        if largest == 0 and not any(group["lr"] for group in groups.values()):
            # Nothing has a gradient, or torch.distributed.checkpoint is making the optimizer lay out its state.
            self.state.update({parameter: self._state_of(parameter) for parameter in parameters})
            self.diagnostics = {}
            return
        if self._rule._curvature is None and closure is None:
            name = self._rule._curvature_name
            raise InputError(
                f"{self._rule!r} measures its {name}, which needs step(closure) with a closure that repeats its batch. "
                f"Where a closure is not possible, give {name}=... or use FixedLength(0.02)."
            )
        if largest == math.inf:
            self._skip("a gradient is not finite")
            return

        # Everything up to the commit works on copies, so that a skipped step or an error leaves no trace.
        progress = dict(self._progress)
        if self._rule._curvature is None:
            _length.note_schedule(float(self.param_groups[0]["lr"]), "initial_lr" in self.param_groups[0], progress)
            if (share := _length.trusted_share(largest, progress)) < 1:
                gradients, replay = [share * gradient for gradient in gradients], None  # nor is its curvature trusted
        states, evidence = self._gather(groups, gradients, look_ahead=_length.keeps_pace(self._rule, progress))
        if peak([*evidence.mean, *evidence.spread]) == math.inf:
            self._skip("the gradients' average or spread overflows")
            return
        heading = self._rule._heading(evidence)
        drive, curvature = self._rule._drive(heading, progress), self._rule._curvature
        if curvature is None:
            if closure is not None and replay is not None and largest > 0 and heading.norm > 0:
                self._measure(Probe(closure, replay, self._everything(), parameters, gradients), heading, progress)
            _length.note_fall(inner([state["last_step"] for state in states], gradients), progress)
            curvature = _length.effective_curvature(self._rule, heading, drive, progress)
        length = drive / curvature if drive else 0.0
        distances = [float(group["lr"]) * length for group in groups.values()]
        fits = all(d < torch.finfo(p.dtype).max / 2 for d, p in zip(distances, parameters, strict=True))
        if not (fits and math.isfinite(heading.norm + (heading.noise or 0.0))):
            self._skip("its length overflows")
            return

        for (parameter, group), state, part, distance in zip(
            groups.items(), states, heading.direction, distances, strict=True
        ):
            move(parameter, part, distance, distance * group["weight_decay"], state)
            self.state[parameter] = state
        straight = len(set(distances)) == 1 and not any(group["weight_decay"] for group in groups.values())
        self._record(heading, curvature, length, distances[0] if straight else None, progress)

    def _everything(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _active(self) -> dict[Tensor, Group]:
        """The parameters that move, with their groups. A tied weight is one key."""
        return {
            parameter: group
            for group in self.param_groups
            for parameter in group["params"]
            if parameter.grad is not None and parameter.numel()
        }

    def _state_of(self, parameter: Tensor) -> State:
        return self.state.get(parameter) or first_state(parameter, self._rule)

    def _gather(
        self, groups: dict[Tensor, Group], gradients: list[Tensor], *, look_ahead: bool
    ) -> tuple[list[State], Evidence]:
        """Each parameter's state after this step, and what the rule gets to see."""
        spread = self._rule._spread()
        summaries = [] if spread is None else self._observations.summaries(list(groups), gradients)
        states = [
            absorb(self._state_of(parameter), gradients[index], summaries[index] if spread else None, group["momentum"])
            for index, (parameter, group) in enumerate(groups.items())
        ]
        if spread is not None:
            summaries = [
                state["difference"] if spread.signed else summary.mul_(math.sqrt(state["variance_share"]))
                for state, summary in zip(states, summaries, strict=True)
            ]
        means = [state["momentum"] for state in states]
        if look_ahead:  # Nesterov's form damps the oscillation that long steps set off
            means = [
                mean.lerp(gradient, 1 - group["momentum"])
                for mean, gradient, group in zip(means, gradients, groups.values(), strict=True)
            ]
        geometry = Geometry([group["norm"] for group in groups.values()], [each.dtype for each in groups], self._polar)
        return states, Evidence(means, summaries, geometry, self._progress["step"])

    def _measure(self, probe: Probe, heading: Heading, progress: Memory) -> None:
        self._probing = True  # the closure's calls of observe and zero_grad are not about this step's gradient
        try:
            _curvature.measure(probe, heading, progress)
        finally:
            self._probing = False

    def _record(
        self, heading: Heading, curvature: float, length: float, travelled: float | None, progress: Memory
    ) -> None:
        progress["step"] += 1
        self.diagnostics = {"step": progress["step"], "norm": heading.norm, "length": length}
        if heading.noise is not None:
            self.diagnostics["noise"] = heading.noise
        self.diagnostics |= self._rule._report(heading, curvature, travelled, progress)
        for group in self.param_groups:
            group["progress"] = progress

    def _skip(self, reason: str) -> None:
        self.diagnostics = {}
        message = f"DROSD skipped a step because {reason}. If this repeats, check the loss and the inputs."
        warnings.warn(message, SkippedStepWarning, stacklevel=2)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume exactly. The optimizer must have been built with the same kind of rule, measuring the same."""
        check_saved_progress(state_dict, self._rule)
        super().load_state_dict(state_dict)
        # torch has cast the state to each parameter's dtype, which rounds the float32 state of half-precision ones.
        saved_keys = (key for group in state_dict["param_groups"] for key in group["params"])
        for key, parameter in zip(saved_keys, self._everything(), strict=True):
            for name, value in state_dict["state"].get(key, {}).items():
                if isinstance(value, Tensor):
                    self.state[parameter][name] = value.to(parameter.device, working_dtype(parameter.dtype), copy=True)
        self._observations.clear()

    def __getstate__(self) -> dict[str, Any]:
        own = ("_rule", "_polar", "_model", "_observations", "_probing", "diagnostics")
        return super().__getstate__() | {name: getattr(self, name) for name in own}
