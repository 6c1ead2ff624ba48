"""The optimizer."""

import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeVar, overload

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from seawall._core import SkippedStepWarning
from seawall._core.ranks import Ranks, check_process_group
from seawall.optim.passes import Peak, Replay, local
from seawall.optim.steepest._closures import may_repeat
from seawall.optim.steepest._first_look import first_look
from seawall.optim.steepest._groups import Group, check_group, check_saved_progress, first_progress, warn_of_adams_rate
from seawall.optim.steepest._leftovers import Leftovers
from seawall.optim.steepest._moves import step_along, step_in_place, stride_of
from seawall.optim.steepest._parameters import State, absorb, first_state, packed, unpacked
from seawall.optim.steepest.length import (
    PROBED,
    Probe,
    Repeats,
    effective_curvature,
    measure_curvature,
    note_fall,
    note_schedule,
    probe_is_due,
    trusted_share,
    uses_run_length,
)
from seawall.optim.steepest.noise import Observations
from seawall.optim.steepest.rules import Descent, Evidence, Memory, StepRule, WassersteinPenalty, check_rule
from seawall.optim.steepest.tensors import (
    Geometry,
    Layout,
    check_method,
    gradient_of,
    peak,
    shards_of,
    split_like,
    working_dtype,
)

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

Loss = TypeVar("Loss")

# A smaller gradient is lost in the rounding of the largest float32, so it cannot make a finite average overflow.
_HARMLESS = torch.finfo(torch.float32).max * torch.finfo(torch.float32).eps / 8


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
        process_group: the ranks that hold the model, under DistributedDataParallel or FSDP2; by default all, if
            ``torch.distributed`` is running. They must step together.

    Attributes:
        diagnostics: the last step's numbers by name, ready to log. With measured constants they are estimates.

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
        self._model = params if isinstance(params, nn.Module) else None
        self._observations, self._process_group = (
            Observations(rule._spread, repr(rule)),
            check_process_group(process_group),
        )
        self._leftovers = Leftovers()
        self.diagnostics: dict[str, float] = {}
        defaults = {"lr": lr, "norm": rule._resolve_norm(norm), "momentum": momentum, "weight_decay": weight_decay}
        super().__init__(params.parameters() if isinstance(params, nn.Module) else params, defaults)
        warn_of_adams_rate(self.param_groups, rule, "lr")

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
    def _progress(self) -> dict[str, Any]:
        progress: dict[str, Any] = self.param_groups[0]["progress"]
        return progress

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
        self._leftovers.forget()
        self._observations.clear()
        self._listen()  # ranks may have joined, or parameters been unfrozen

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    # A step reads numbers back and branches on them, so tracing it would only recompile for each shape and value.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Take one step, and return what ``closure`` first returned.

        A ``closure`` is optional. It zeroes the gradients, computes the loss, calls backward and returns the loss. To
        measure the curvature, some steps call it again on the same batch.
        """
        loss, replay, probing = None, None, closure if may_repeat(closure) else None
        self._listen()
        if self._progress["step"] == 0:
            warn_of_adams_rate(self.param_groups, self._rule, "max_lr")  # which cyclic schedulers set
        try:
            if closure is not None:
                if probing and self._rule._curvature is None and probe_is_due(self._progress):
                    replay = Replay(self._model, self._everything())
                with torch.enable_grad(), replay.first() if replay else nullcontext():
                    loss = closure()
                if self._progress["step"] == 0 and not self._active():
                    message = "DROSD took no step, since the closure left no gradient. Call loss.backward() in it."
                    warnings.warn(message, SkippedStepWarning, stacklevel=2)
            if self._leftovers.were_added_to():
                warnings.warn(
                    "The gradients still hold those of the last step, so DROSD is following their sum. "
                    "Call zero_grad() before each step's first backward, in the closure or before it.",
                    stacklevel=4,
                )
            self._update(probing, replay)
            if active := list(self._active()):  # in turn, since a batch need not reach them all
                self._leftovers.watch(active[-1 - self._progress["step"] % len(active)])
        finally:
            self._observations.clear()
        return loss

    @torch.no_grad()
    def _update(self, closure: Callable[[], object] | None, replay: Replay | None) -> None:
        groups = self._active()
        parameters, gradients = list(groups), [gradient_of(parameter) for parameter in groups]
        layout = Layout.of(parameters, self._ranks)
        states = [unpacked(self.state.get(each, {}), each) or first_state(each, self._rule) for each in parameters]
        at_rest = not any(group["lr"] for group in groups.values())
        if at_rest and (layout.peak if layout.has_shards else peak)(gradients) == 0:
            # Nothing has a gradient, or torch.distributed.checkpoint is making the optimizer lay out its state.
            self._store(parameters, states)
            self.diagnostics = {}
            return
        unaided = self._rule._curvature is None and closure is None
        in_place = unaided and self._rule._suits_run_length
        last_steps = [state["last_step"] for state in states if "last_step" in state]
        averages = [state["momentum"] for state in states if in_place]
        largest, fall, promise = first_look(gradients, last_steps, averages, layout, self._progress["step"])
        if largest == math.inf:
            self._skip("a gradient is not finite")
            return

        # Everything up to the commit works on copies, so that a skipped step or an error leaves no trace.
        progress = dict(self._progress)
        if self._rule._curvature is None:
            note_schedule(float(self.param_groups[0]["lr"]), "initial_lr" in self.param_groups[0], progress)
            share = trusted_share(largest, progress)
        else:
            # Not in the first progress: torch.distributed.checkpoint would demand that key of older checkpoints.
            share, largest_so_far = Peak(*progress.get("largest", ())).after(largest)
            progress["largest"] = tuple(largest_so_far)
        if share < 1:
            gradients, replay = [share * gradient for gradient in gradients], None  # nor is its curvature trusted
            fall = layout.inner(last_steps, gradients) if last_steps else fall
        repeats = Repeats.of(progress).seeing(fall, progress) if unaided else None
        repeated = repeats is not None and repeats.is_due(progress["step"])
        look_ahead, norms = uses_run_length(self._rule, progress), [group["norm"] for group in groups.values()]
        geometry = Geometry(norms, [each.dtype for each in groups], self._polar, layout)
        if repeats is not None and in_place and share * largest <= _HARMLESS:
            # S is the last new direction's, since waiting for this one's would stall the device.
            if repeats.travelled and repeats.slope is None:
                repeats = repeats._replace(norm=max(promise, 0.0) / repeats.travelled)
            descent = Descent([], repeats.norm or geometry.norm(gradients))
        else:
            states, evidence = self._gather(groups, gradients, states, geometry, look_ahead)
            if (evidence.spread or largest > _HARMLESS) and layout.peak(evidence.mean, evidence.spread) == math.inf:
                self._skip("the gradients' average or spread overflows")
                return
            descent = self._rule._descent(evidence)
        unit_length, curvature = self._rule._unit_length(descent, progress), self._rule._curvature
        if curvature is None:
            if closure is not None and replay is not None and largest > 0 and descent.norm > 0:
                probe = Probe(closure, replay, self._everything(), parameters, gradients, layout)
                with self._observations.paused():
                    measure_curvature(probe, descent, progress)
            note_fall(fall, progress)
            pace = repeats.pace(progress["step"]) if repeats else PROBED
            curvature = effective_curvature(self._rule, descent, unit_length, progress, pace)
        length = unit_length / curvature if unit_length else 0.0
        distances = [float(group["lr"]) * length for group in groups.values()]
        farthest, limit = max(distances), min(torch.finfo(each).max for each in set(geometry.sources)) / 2
        if not (farthest < limit and math.isfinite(descent.norm + (descent.noise or 0.0))):
            self._skip("its length overflows")
            return

        weights, options = list(map(local, parameters)), list(groups.values())
        repeat = farthest / repeats.travelled if repeats and repeated else None
        if descent.direction:
            step_along(weights, options, states, descent.direction, length, repeat=repeat)
        else:
            lengths = [length * stride_of(each.shape, norm) for each, norm in zip(parameters, norms, strict=True)]
            step_in_place(
                weights, options, gradients, states, geometry, lengths, length, repeat=repeat, look_ahead=look_ahead
            )
        self._store(parameters, states)
        if self._rule._curvature is None:
            # A rule that shortens its steps for noise is always as if under a low lr.
            lr = max(float(each["lr"]) for each in options) * self._rule._suits_run_length
            progress["probes"] = (
                repeats.after(farthest, fall, lr, repeated=repeated) if repeats else Repeats.of(progress).readings
            )
        straight = len(set(distances)) == 1 and not repeated and not any(group["weight_decay"] for group in options)
        self._record(descent, curvature, length, farthest if straight else None, progress)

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

    def _store(self, parameters: list[Tensor], states: list[State]) -> None:
        self.state.update({each: packed(state, each) for each, state in zip(parameters, states, strict=True)})

    def _gather(
        self,
        groups: dict[Tensor, Group],
        gradients: list[Tensor],
        before: list[State],
        geometry: Geometry,
        look_ahead: bool,
    ) -> tuple[list[State], Evidence]:
        """Each parameter's state after this step, and what the rule gets to see."""
        spread, layout = self._rule._spread(), geometry.layout
        summaries = [] if spread is None else self._observations.summaries(list(groups), gradients, layout)
        states = [
            absorb(before[index], gradients[index], summaries[index] if spread else None, group["momentum"])
            for index, group in enumerate(groups.values())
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
        return states, Evidence(means, summaries, geometry, self._progress["step"])

    def _record(
        self, descent: Descent, curvature: float, length: float, travelled: float | None, progress: Memory
    ) -> None:
        progress["step"] += 1
        self.diagnostics = {"step": progress["step"], "norm": descent.norm, "length": length}
        if descent.noise is not None:
            self.diagnostics["noise"] = descent.noise
        self.diagnostics |= self._rule._report(descent, curvature, travelled, progress)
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
                    exact = value.to(parameter.device, working_dtype(parameter.dtype), copy=True)
                    self.state[parameter][name] = split_like(parameter, exact)
        self._observations.clear()

    def __getstate__(self) -> dict[str, Any]:
        own = ("_rule", "_polar", "_model", "_observations", "_process_group", "diagnostics")
        return super().__getstate__() | {name: getattr(self, name) for name in own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._leftovers = Leftovers()
        self._listen()
