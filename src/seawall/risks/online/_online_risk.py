"""A risk as a training criterion."""

import math
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from seawall._core import InputError, SkippedStepWarning, check_integer, check_number, refuse
from seawall._core.ranks import Ranks, check_process_group
from seawall.risks import Risk, check_risk, known_ambiguity
from seawall.risks.online._drift import TREND_MEMORY, Noise
from seawall.risks.online._rows import ROW_FIELDS, default_window, track_rows
from seawall.risks.online._sample import read_sample, read_subgroup_numbers, refuse_empty_batch
from seawall.risks.online._state import State, narrowed
from seawall.risks.online._subgroups import SUBGROUP_FIELDS, Standing, default_subgroup_window, track_subgroups
from seawall.risks.online._transfer import HOST, moved, sent
from seawall.risks.sets import widest_float

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

_FORMAT = 1
_ADDRESS = re.compile(r" at 0x\w+")  # in the repr of a function that a custom risk holds; it differs in each run


class OnlineRisk(nn.Module):
    """A criterion whose mini-batch gradients follow the risk of the whole data, with any optimizer.

    The risk of a small batch is biased towards the mean. This module weighs each batch by the worst case of recent
    losses too, which it keeps in buffers of a fixed size and drops when they go stale. Like BatchNorm's statistics,
    the buffers move in training mode only, and belong in checkpoints.

    Args:
        risk: A built-in risk, or a subclass of `Divergence`.
        n_subgroups: For `WorstSubgroup`, whose labels must then be whole numbers from 0 to ``n_subgroups - 1``.
        window: How many recent losses to keep, or for `WorstSubgroup` how many means of one subgroup in one batch.
            By default it suits the risk.
        process_group: The ranks whose gradients are averaged; by default all, if ``torch.distributed`` is running.
            In training mode they must call the criterion together, and their batches count as one.

    Example:
        >>> from seawall import CVaR
        >>> criterion = OnlineRisk(CVaR(tail=0.5))
        >>> criterion(torch.tensor([1.0, 2.0, 3.0, 4.0])).item()
        3.5
    """

    format_version: Tensor
    entries: Tensor
    ends: Tensor
    levels: Tensor
    counts: Tensor
    noise: Tensor
    standing: Tensor

    # It branches on the losses' values. Hiding the whole call also lets an optimizer's hook find the buffers.
    __call__ = torch.compiler.disable(nn.Module.__call__)

    def __init__(
        self,
        risk: Risk,
        *,
        n_subgroups: int | None = None,
        window: int | None = None,
        process_group: "ProcessGroup | None" = None,
    ) -> None:
        super().__init__()
        ambiguity = known_ambiguity(check_risk(risk))
        if ambiguity is None:
            raise InputError(
                f"OnlineRisk cannot follow {risk!r}, which has a worst_case of its own. "
                "Subclass Divergence, or call the risk itself on each batch."
            )
        if getattr(risk, "adjustment", None) or getattr(risk, "shrinkage", None):
            raise InputError(
                f"OnlineRisk cannot follow {risk!r}, since a batch does not show the subgroups' sizes. "
                "Leave out adjustment and shrinkage, or use an estimator."
            )
        self._process_group = check_process_group(process_group)
        if risk._uses_subgroups:
            advice = f"{risk!r} needs the number of subgroups in the whole data, since a batch may lack some."
            n_subgroups = check_integer("n_subgroups", n_subgroups, at_least=1, advice=advice)
            fields, default = SUBGROUP_FIELDS, default_subgroup_window(n_subgroups)
        elif n_subgroups is None:
            fields, default = ROW_FIELDS, default_window(ambiguity)
        else:
            raise InputError(f"{risk!r} does not use subgroups. Leave out n_subgroups, or use WorstSubgroup().")
        if window is not None:
            default = check_integer("window", window, at_least=n_subgroups or 1, advice="Leave it out for a default.")
        self.risk, self.n_subgroups, self.window, self._ambiguity = risk, n_subgroups, default, ambiguity

        self.register_buffer("format_version", torch.tensor(_FORMAT))
        wide = widest_float(self.format_version.device)
        self.register_buffer("entries", torch.zeros(fields, self.window, dtype=wide))
        self.register_buffer("ends", torch.zeros(self.window, dtype=torch.long))
        self.register_buffer("levels", torch.zeros(TREND_MEMORY, dtype=wide))
        self.register_buffer("counts", torch.tensor([0, 0]))
        self.register_buffer("noise", torch.tensor(Noise(), dtype=wide))
        self.register_buffer("standing", torch.zeros(2, n_subgroups or 0, dtype=wide))

    def forward(
        self,
        losses: Tensor,
        *,
        sample_weight: Any = None,
        subgroups: Any = None,
        total_weight: Tensor | float | None = None,
    ) -> Tensor:
        """An estimate of the risk, whose gradient is a weighted mean of the samples' gradients.

        A NaN or infinite loss gives a NaN value and gradient, on which a loss scaler skips its step. The buffers
        then stay as they were. A loss over 10,000 times the recent ones, and over 10,000, counts in full in the value,
        but in the gradient as no more than one sample of their size.

        On several ranks, each gets the value of the joined batch. The gradient is that of its own samples times the
        number of ranks, which DistributedDataParallel and FSDP divide by. A rank's batch may be empty.

        Args:
            losses: One loss for each sample, of any shape.
            sample_weight: Shaped like ``losses`` or its leading axes, in the same units in every batch. 0 masks a
                sample.
            subgroups: Each sample's subgroup, shaped likewise.
            total_weight: The denominator of the mean, by default this batch's total weight. Under gradient
                accumulation, give the total of all micro-batches on all ranks, such as their count of unmasked
                tokens, and do not divide again. A fully masked micro-batch then adds 0.
        """
        ranks = Ranks.of(self._process_group) if self.training else Ranks()
        buffers = State(self.entries, self.ends, self.levels, self.counts, self.noise, self.standing)
        # The weights take many small steps that branch on values, so they are found on the host, after one wait.
        copy, sample_weight, subgroups, total_weight, *stored = moved(
            [losses, sample_weight, subgroups, total_weight, *buffers], HOST
        )
        with ranks.before_join():
            self.risk._check_subgroups(given=subgroups is not None)
            denominator = None if total_weight is None else _check_total_weight(total_weight)
            sample = read_sample(copy, sample_weight, may_be_empty=denominator is not None or ranks.size > 1)
            rows = sample.rows
            if self.n_subgroups is not None:
                rows = torch.cat([rows, read_subgroup_numbers(subgroups, sample, self.n_subgroups).to(rows)[None]])
        live = (sample if copy is losses else sample._replace(given=losses.to(sample.given.dtype))).losses()
        rows, own = ranks.join(rows)
        loss_sum, weight, *_ = rows.sum(1).tolist()
        if weight == 0:
            return refuse_empty_batch() if denominator is None else live.sum()
        if not math.isfinite(loss_sum):
            if self.training:
                message = "A loss is NaN or infinite, so OnlineRisk kept its state and returned NaN. Skip this step."
                warnings.warn(message, SkippedStepWarning, stacklevel=5)  # past Module.__call__
            return live.sum() * math.nan
        with torch.inference_mode():  # these many small operations are faster without autograd's bookkeeping
            ratios, offsets, trust = self._weigh(rows, State(*stored).widened(), buffers)
        shares = rows[1] / (denominator or weight)
        coefficients = shares * ratios
        if ranks.size == 1 and trust is None:
            value = (live * sent(coefficients, live)).sum()
        else:
            # A wild loss would also take the weight of the whole window.
            slopes = (
                coefficients if trust is None else coefficients.where(trust == 1, shares.minimum(coefficients) * trust)
            )
            part = (live * sent(ranks.size * slopes[own], live)).sum()
            value = part - part.detach() + float(rows[0] @ coefficients)
        return value if offsets is None else value + float((shares * offsets).sum())

    def _weigh(self, rows: Tensor, state: State, buffers: State) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """Each row's ratio, its offset in the dual, and the trust in its gradient.

        ``rows`` holds the losses, their weights and any subgroups. ``state`` is ``buffers`` on the host.
        """
        if self._ambiguity.is_mean:
            return torch.ones_like(rows[0]), None, None
        history, offsets, standing = state.recall(), None, None
        trust = history.trust_in(rows[0])
        if self.n_subgroups is None:
            (ratios, offsets, _), history = track_rows(self._ambiguity, history, rows, self.window)
        else:
            penalty, before = self._ambiguity.penalty or 0.0, Standing(*state.standing.unbind())
            ratios, history, standing = track_subgroups(penalty, history, before, rows[:2], rows[2].long(), self.window)
        if self.training:
            state.keep(history, standing)
            state.write_to(buffers)
        return ratios, offsets, trust

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_ambiguity": state["risk"]._ambiguity()})  # type: ignore[no-untyped-call]

    def extra_repr(self) -> str:
        return repr(self.risk) + ("" if self.n_subgroups is None else f", n_subgroups={self.n_subgroups}")

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow the enclosing model to its device, but not to its dtype: ``model.half()`` would round the state."""

        def move(buffer: Tensor) -> Tensor:
            if not buffer.is_floating_point():
                return fn(buffer)
            device = fn(buffer.new_zeros(0, dtype=torch.float32)).device
            wide = widest_float(device)
            if buffer.is_meta:
                return torch.zeros_like(buffer, dtype=wide, device=device)
            return narrowed(buffer.cpu(), wide).to(device)

        super()._apply(move, recurse)  # type: ignore[no-untyped-call]
        return self

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # Not under a key, which torch.distributed.checkpoint would then demand of older checkpoints.
        getattr(destination, "_metadata", {}).get(prefix[:-1], {})["risk"] = repr(self.risk)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, metadata: dict[str, Any], *arguments: Any
    ) -> None:
        found = int(state_dict.get(prefix + "format_version", _FORMAT))
        if found != _FORMAT:
            refuse("The format of OnlineRisk's state", str(_FORMAT), found, "Load it with the release that saved it.")
        note_other_risk("OnlineRisk", metadata.get("risk"), self.risk)
        for name, buffer in self.named_buffers():
            if isinstance(saved := state_dict.get(prefix + name), Tensor):
                state_dict[prefix + name] = narrowed(saved, buffer.dtype)
        super()._load_from_state_dict(state_dict, prefix, metadata, *arguments)


def note_other_risk(owner: str, saved: str | None, risk: Risk) -> None:
    """Warn if a state that is being loaded records another risk. The first release's states record none."""
    if saved is not None and _ADDRESS.sub("", saved) != _ADDRESS.sub("", repr(risk)):
        warnings.warn(
            f"This state was saved under {saved}, and {owner} goes on from it under {risk!r}. "
            f"To resume the run, build {owner} with the saved risk. To change the risk, load only the model.",
            stacklevel=3,
        )


def _check_total_weight(total_weight: Tensor | float) -> float:
    advice = "It is the total sample weight, or count of unmasked tokens, of all the micro-batches of one step."
    number = total_weight.item() if isinstance(total_weight, Tensor) and total_weight.numel() == 1 else total_weight
    return check_number("total_weight", number, above=0, advice=advice)
