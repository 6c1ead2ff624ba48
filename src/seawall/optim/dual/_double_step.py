"""What the double-step optimizers share: move the threshold, then the parameters, or else nothing."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, ParamSpec

import torch
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer, ParamsT

from seawall._core import InputError, OutlierGuard, SkippedStepWarning, check_number
from seawall._core.ranks import Ranks, check_process_group
from seawall.optim.dual._evaluation import Batches, Evaluation, Gradients, LossFunction, NotFinite, read_chunks
from seawall.optim.dual._progress import Progress
from seawall.optim.dual._threshold import DualPoint, ambiguity_of, dual_among, dual_at, dual_from
from seawall.optim.passes import SavedBuffers, is_sharded, refuse_unequal_ranks, watch
from seawall.optim.tensors import working_dtype
from seawall.risks import Risk, check_risk, known_ambiguity
from seawall.risks.online import default_window, note_other_risk, track_rows
from seawall.risks.sets import widest_float

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

# What a user might put in a parameter group and expect to have an effect.
_OPTIONS = ("betas", "dual_lr", "max_step", "momentum", "period", "process_group", "risk", "threshold", "weight_decay")
_ROUNDING = 1e-6  # of a sum that two ranks take in different orders


Arguments = ParamSpec("Arguments")


def _without_closure(step: Callable[Arguments, Tensor]) -> Callable[Arguments, Tensor]:
    """Let through the ``closure=None`` that torch.distributed.checkpoint passes, and explain any other."""

    @wraps(step)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Tensor:
        if keywords.pop("closure", None) is not None:
            raise InputError(
                "A double-step optimizer calls backward itself, so it takes no closure. Use "
                "step(lambda: per_sample_losses), or in Lightning seawall.integrations.lightning.double_step."
            )
        return step(*arguments, **keywords)

    return call


class Proposal(NamedTuple):
    """A step that has not been taken yet."""

    value: Tensor
    gradients: Gradients
    progress: Progress


class DoubleStep(Optimizer):
    """A subclass proposes gradients; this class checks them, scales them and keeps the state."""

    _name: ClassVar[str]

    def __init__(
        self,
        params: nn.Module | ParamsT,
        risk: Risk,
        defaults: dict[str, Any],
        dual_lr: float | None,
        threshold: float | None,
        process_group: "ProcessGroup | None",
    ) -> None:
        if known_ambiguity(check_risk(risk)) is None or not risk._has_dual:
            raise InputError(
                f"{self._name} needs a risk with a threshold, and {risk!r} has none. Use CVaR, a divergence with "
                "penalty=, or a Chi2 or CressieRead ball; or use OnlineRisk with any torch optimizer."
            )
        if dual_lr is not None:
            dual_lr = check_number("dual_lr", dual_lr, above=0, advice="Leave it out for an automatic threshold.")
        self._risk, self._dual_lr, self._process_group = risk, dual_lr, check_process_group(process_group)
        self._progress = Progress(None if threshold is None else check_number("threshold", threshold))
        super().__init__(params.parameters() if isinstance(params, nn.Module) else params, defaults)

    @property
    def threshold(self) -> float | None:
        """The dual variable eta. Before the first step it is the one given, or None."""
        return self._progress.threshold

    @property
    def gradient_count(self) -> int:
        """How many per-sample gradients the steps so far have used. Masked samples and forward passes are free."""
        return self._progress.gradient_count

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    @_without_closure
    def step(
        self,
        loss_fn: LossFunction | Sequence[LossFunction] | None = None,
        *,
        dual_loss_fn: LossFunction | Sequence[LossFunction] | None = None,
    ) -> Tensor:
        """Take one step, and return the batch's dual value, which estimates the risk before it.

        If a loss or gradient is not finite, this warns and returns NaN. The parameters, the optimizer's state and
        the model's buffers then stay as they were. The batches of several ranks count as one, and may be empty.

        Args:
            loss_fn: Returns per-sample losses, or ``(losses, sample_weight)``, and does not call ``backward``. It
                may be called again, so it must repeat its batch. A list of such functions is one batch in chunks,
                which costs a second forward pass and keeps one chunk's graph in memory.
            dual_loss_fn: A separate batch for the threshold's step, evaluated without gradients.
        """
        parameters = [each for group in self.param_groups for each in group["params"] if each.requires_grad]
        if loss_fn is None and not any(group["lr"] for group in self.param_groups):
            self._lay_out(parameters)
            return self._no_value()
        dual_chunks = None if dual_loss_fn is None else read_chunks("dual_loss_fn", dual_loss_fn)
        batches = Batches(read_chunks("loss_fn", loss_fn), dual_chunks, parameters, Ranks.of(self._process_group))
        batches.check_ranks_match()
        buffers = SavedBuffers()
        try:
            with watch(buffers), torch.enable_grad():
                value, gradients, progress = self._propose(batches)
            norm = _joint_norm(gradients.values())
            share, norm_peak = progress.norm_peak.after(norm, suspect=progress.loss_peak.saw_outlier)
            if share < 1:
                gradients, norm = {each: share * gradient for each, gradient in gradients.items()}, share * norm
            directions = self._directions(gradients)
            norm = self._agreed(norm if directions is gradients else _joint_norm(directions.values()), batches.ranks)
        except NotFinite as cause:
            buffers.restore()
            self.zero_grad()
            warnings.warn(f"{cause}, so {self._name} skipped this step.", SkippedStepWarning, stacklevel=5)
            return self._no_value()
        with torch.no_grad():
            self._remember(directions)
            for group in self.param_groups:
                size = self._step_size(group, norm) if norm > 0 else 0.0
                for parameter in group["params"]:
                    if parameter in directions:
                        parameter.sub_(directions[parameter], alpha=size)
        torch.clear_autocast_cache()  # an enclosing autocast holds casts of the old parameters
        self._progress = progress._replace(steps=progress.steps + 1, norm_peak=norm_peak)
        return value

    def _no_value(self) -> Tensor:
        return torch.tensor(math.nan, device=self.param_groups[0]["params"][0].device)

    def _lay_out(self, parameters: list[Tensor]) -> None:
        """Make state for a distributed checkpoint to load into. The first step does not read it."""
        if self._progress.steps:
            return
        for parameter in parameters:
            zero = torch.zeros_like(parameter, dtype=working_dtype(parameter.dtype))
            state = self._state_of(parameter, zero)
            if state:
                self.state[parameter] = state

    def _agreed(self, norm: float, ranks: Ranks) -> float:
        (norms,) = ranks.each(norm)
        if not all(map(math.isfinite, norms)):
            raise NotFinite("A gradient is NaN or infinite")
        if not math.isclose(min(norms), max(norms), rel_tol=_ROUNDING):
            refuse_unequal_ranks(self._name)
        return norms[0]

    def _propose(self, batches: Batches) -> Proposal:
        """The plain double step. It must change no state."""
        evaluation = Evaluation(batches)
        point, progress = self._track(evaluation) if self._dual_lr is None else self._descend(evaluation)
        return self._proposal(evaluation, point, progress)

    def _proposal(self, evaluation: Evaluation, point: DualPoint, progress: Progress) -> Proposal:
        count = progress.gradient_count + len(point.coefficients)
        peak = self._loss_peak(evaluation)
        progress = progress._replace(threshold=point.threshold, gradient_count=count, loss_peak=peak)
        return Proposal(evaluation.scalar(point.value), evaluation.gradients(point.coefficients), progress)

    def _loss_peak(self, evaluation: Evaluation) -> OutlierGuard:
        """Only an outlying loss lets a step depart from the paper: weights span many magnitudes on ordinary batches."""
        return self._progress.loss_peak.after(float(evaluation.all_rows[0].abs().max()))[1]

    def _track(self, evaluation: Evaluation) -> tuple[DualPoint, Progress]:
        """The automatic threshold, which is that of `OnlineRisk`."""
        ambiguity = ambiguity_of(self._risk)
        weighing, history = track_rows(
            ambiguity, self._progress.history, evaluation.all_rows, default_window(ambiguity)
        )
        return dual_from(self._risk, evaluation.rows, weighing), self._progress._replace(history=history)

    def _descend(self, evaluation: Evaluation, correction: float = 0.0) -> tuple[DualPoint, Progress]:
        """The paper's step of the threshold, with ``correction`` added to the batch's slope."""
        assert self._dual_lr is not None
        start = dual_among(self._risk, evaluation.dual_rows).threshold if self.threshold is None else self.threshold
        slope = dual_at(self._risk, evaluation.dual_rows, start).slope + correction
        # The threshold falls by at most dual_lr a step, so it would never come back from an outlier.
        bound = ambiguity_of(self._risk).max_ratio
        size = max(abs(slope), bound if math.isfinite(bound) else 1.0)
        share, peak = self._progress.slope_peak.after(size, suspect=self._loss_peak(evaluation).saw_outlier)
        slope, direction = self._dual_direction(share * slope)
        point = dual_at(self._risk, evaluation.rows, start - self._dual_lr * direction)
        return point, self._progress._replace(previous_threshold=start, slope=slope, slope_peak=peak)

    def _dual_direction(self, slope: float) -> tuple[float, float]:
        """The estimate of the slope to keep, and the direction that the threshold descends."""
        return slope, slope

    def _directions(self, gradients: Gradients) -> Gradients:
        """What the parameters descend. It must change no state."""
        return gradients

    def _remember(self, directions: Gradients) -> None:
        """Keep what the next step needs, just before the parameters move."""

    def _state_of(self, parameter: Tensor, direction: Tensor) -> dict[str, Tensor]:
        """What is kept of one parameter."""
        return {}

    def _step_size(self, group: dict[str, Any], norm: float) -> float:
        """``min(lr, max_step / norm)``, all of it scaled by what a scheduler has made of ``lr``."""
        lr = float(group["lr"])
        return lr if group["max_step"] is None else lr * min(1.0, group["max_step"] / (group["base_lr"] * norm))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        for name in _OPTIONS:
            if name in param_group and name not in self.defaults:
                raise InputError(
                    f"A parameter group of {self._name} cannot set {name}; it can set {' and '.join(self.defaults)}. "
                    "The threshold's settings serve the whole model, and a regulariser belongs in the losses."
                )
        # A flattened checkpoint restores only the keys that a group has, so "dual" keeps a place: see state_dict.
        super().add_param_group(param_group | self._check_options(self.defaults | param_group) | {"dual": None})
        if any(map(is_sharded, self.param_groups[-1]["params"])):
            self.param_groups.pop()
            raise InputError(
                f"{self._name} cannot train sharded (DTensor) parameters. Use DistributedDataParallel, "
                "or OnlineRisk with DROSD or a torch optimizer."
            )

    def _check_options(self, group: dict[str, Any]) -> dict[str, Any]:
        lr, max_step = check_lr(group["lr"]), group["max_step"]
        if max_step is not None:
            max_step = check_number("max_step", max_step, above=0, advice="Leave it out for no clipping.")
        return {"lr": lr, "base_lr": lr, "max_step": max_step}

    def _algorithm(self) -> str:
        """What a state dict must come from to mean the same here."""
        return f"{self._name} with {'an automatic threshold' if self._dual_lr is None else 'a dual_lr'}"

    def state_dict(self) -> dict[str, Any]:
        saved, dual = super().state_dict(), self._progress.to_dict(self._algorithm()) | {"risk": repr(self._risk)}
        # torch.distributed.checkpoint keeps only the parameters' state and the groups.
        return saved | {"param_groups": [group | {"dual": dual} for group in saved["param_groups"]], "dual": dual}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        groups = state_dict.get("param_groups") or [{}]
        dual = state_dict.get("dual") or groups[0].get("dual") or {}
        progress = Progress.from_dict(dual, self._algorithm())
        note_other_risk(self._name, dual.get("risk"), self._risk)
        super().load_state_dict(state_dict | {"param_groups": [group | {"dual": None} for group in groups]})
        self._progress = progress
        # torch has cast the state to each parameter's dtype, which would round the estimates of a bf16 model.
        for saved, group in zip(state_dict["param_groups"], self.param_groups, strict=True):
            for key, parameter in zip(saved["params"], group["params"], strict=True):
                for name, tensor in state_dict["state"].get(key, {}).items():
                    self.state[parameter][name] = tensor.to(parameter.device, copy=True)

    def __getstate__(self) -> dict[str, Any]:
        own = ("_risk", "_dual_lr", "_process_group", "_progress")
        return super().__getstate__() | {name: vars(self)[name] for name in own}


def check_lr(lr: object) -> float:
    return check_number("lr", lr, above=0, advice="To freeze a parameter, set its requires_grad to False.")


def _joint_norm(tensors: Iterable[Tensor]) -> float:
    norms = [torch.linalg.vector_norm(each, dtype=widest_float(each.device)) for each in tensors]
    if not norms:
        raise InputError("The losses do not depend on this optimizer's parameters. Build it from the same model.")
    return math.hypot(*torch.stack([each.to(norms[0]) for each in norms]).tolist())
