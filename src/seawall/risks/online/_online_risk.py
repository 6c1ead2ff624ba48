"""A risk as a training criterion."""

import math
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from seawall._core import CollapseWarning, InputError, SkippedStepWarning, check_integer, check_number, refuse
from seawall._core.ranks import Ranks, check_process_group
from seawall.risks import Risk, Trimmed, check_risk, known_ambiguity
from seawall.risks.online._collapse import CollapseWatch
from seawall.risks.online._drift import TREND_MEMORY, Noise
from seawall.risks.online._ledger import LEDGER_FIELDS, as_shares
from seawall.risks.online._members import Members
from seawall.risks.online._rows import ROW_FIELDS, default_window
from seawall.risks.online._sample import read_baseline, read_sample, refuse_empty_batch
from seawall.risks.online._state import State, from_first_format, narrowed
from seawall.risks.online._subgroups import OVERALL_FIELDS, default_subgroup_window
from seawall.risks.online._transfer import HOST, moved, sent
from seawall.risks.online._weigher import RowWeigher, SubgroupWeigher
from seawall.risks.sets import widest_float

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

_FORMAT = 2  # of a criterion with subgroups; the others still have format 1
_ADDRESS = re.compile(r" at 0x\w+")  # in the repr of a function that a custom risk holds; it differs in each run


class OnlineRisk(nn.Module):
    """A criterion whose mini-batch gradients follow the risk of the whole data, with any optimizer.

    The risk of a small batch is biased towards the mean. This module weighs each batch by the worst case of recent
    losses too, which it keeps in buffers of a fixed size and drops when they go stale. Like BatchNorm's statistics,
    the buffers move in training mode only, and belong in checkpoints.

    Args:
        risk: Any risk of the losses.
        n_subgroups: How many there are. `WorstSubgroup` needs it. With it any other risk takes ``subgroups`` too, and
            only reports on them.
        window: How many recent losses to keep. `WorstSubgroup` averages over ``window / n_subgroups`` batches.
            By default it suits the risk.
        step_size: For `WorstSubgroup`: plain exponentiated gradient with this step (Sagawa et al., 2020), in place of
            the automatic one. Other risks pass over it.
        subgroup_sizes: Each subgroup's rows in the training data, for ``adjustment`` and ``shrinkage``.
        process_group: The ranks whose gradients are averaged; by default all, if ``torch.distributed`` is running.
            In training mode they must call the criterion together, and their batches count as one.

    Examples:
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
    ledger: Tensor
    standing: Tensor

    # It branches on the losses' values. Hiding the whole call also lets an optimizer's hook find the buffers.
    __call__ = torch.compiler.disable(nn.Module.__call__)

    def __init__(
        self,
        risk: Risk,
        *,
        n_subgroups: int | None = None,
        window: int | None = None,
        step_size: float | None = None,
        subgroup_sizes: Any = None,
        process_group: "ProcessGroup | None" = None,
    ) -> None:
        super().__init__()
        ambiguity = known_ambiguity(check_risk(risk))
        if ambiguity is None:
            raise InputError(
                f"OnlineRisk cannot follow {risk!r}, which has a worst_case of its own. "
                "Subclass Divergence or Spectral, or call the risk itself on each batch."
            )
        self._process_group = check_process_group(process_group)
        if risk._uses_subgroups or n_subgroups is not None:
            advice = f"{risk!r} needs the number of subgroups in the whole data, since a batch may lack some."
            n_subgroups = check_integer("n_subgroups", n_subgroups, at_least=1, advice=advice)
        groups = n_subgroups if risk._uses_subgroups else None
        fields = LEDGER_FIELDS if groups else ROW_FIELDS
        if window is None:
            window = default_subgroup_window(groups) if groups else default_window(ambiguity)
        self.window = check_integer("window", window, at_least=groups or 1, advice="Leave it out for a default.")
        self.risk, self.n_subgroups, self._watch = risk, n_subgroups, CollapseWatch()
        self._weigher = self._new_weigher(step_size, subgroup_sizes)

        self.register_buffer("format_version", torch.tensor(_FORMAT if n_subgroups else 1))
        wide = widest_float(self.format_version.device)
        self.register_buffer("entries", torch.zeros(fields, self.window, dtype=wide))
        self.register_buffer("ends", torch.zeros(self.window, dtype=torch.long))
        self.register_buffer("levels", torch.zeros(TREND_MEMORY, dtype=wide))
        self.register_buffer("counts", torch.tensor([0, 0]))
        self.register_buffer("noise", torch.tensor(Noise(), dtype=wide))
        self.register_buffer("standing", torch.zeros(2, n_subgroups or 0, dtype=wide))
        if n_subgroups and not groups:
            self.register_buffer("ledger", torch.zeros(LEDGER_FIELDS, n_subgroups, dtype=wide))

    def _new_weigher(self, step_size: float | None = None, sizes: Any = None) -> RowWeigher | SubgroupWeigher:
        ambiguity = self.risk._ambiguity()
        assert ambiguity is not None
        if self.risk._uses_subgroups and self.n_subgroups:
            return SubgroupWeigher.of(self.risk, ambiguity, self.n_subgroups, self.window, step_size, sizes)
        return RowWeigher(ambiguity, self.window)

    @property
    def subgroup_weights(self) -> Tensor:
        """Each subgroup's present share of the weight, on the CPU. They are even before the first batch."""
        return torch.from_numpy(self._weigher.subgroup_weights(self._for_reading()))

    @property
    def averaged_subgroup_weights(self) -> Tensor:
        """Those shares, averaged over all batches so far: the mixture to train a larger model on."""
        return torch.from_numpy(as_shares(self._for_reading().opened().received))

    @property
    def subgroup_losses(self) -> Tensor:
        """Each subgroup's mean loss over its recent training batches, on the CPU. It is NaN for one not yet seen."""
        ledger = self._for_reading().opened()
        return torch.from_numpy(np.where(ledger.exposure > 0, ledger.losses, np.nan))

    def _for_reading(self) -> State:
        if self.n_subgroups is None:
            raise InputError("This criterion has no subgroups. Build it with n_subgroups=.")
        return State(*moved(self._in_use(), HOST)).widened()

    def _in_use(self) -> State:
        if isinstance(self._weigher, SubgroupWeigher):
            first, ledger = (
                (self.entries[:, :0], self.ends[:0], self.levels[:OVERALL_FIELDS]),
                self.entries[:, : self.n_subgroups],
            )
            return State(*first, self.counts, self.noise, ledger, self.standing)
        ledger = self.ledger if self.n_subgroups else self.standing
        return State(self.entries, self.ends, self.levels, self.counts, self.noise, ledger, self.standing)

    def forward(
        self,
        losses: Tensor,
        *,
        sample_weight: Any = None,
        subgroups: Any = None,
        baseline: Any = None,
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
            subgroups: Each sample's subgroup, shaped likewise. Overlapping ones are a `Subgroups`, or booleans with
                one more axis, of length ``n_subgroups``.
            baseline: A reference model's losses, shaped likewise. The risk is then that of the excess over them.
            total_weight: The denominator of the mean, by default this batch's total weight. Under gradient
                accumulation, give the total of all micro-batches on all ranks, such as their count of unmasked
                tokens, and do not divide again. A fully masked micro-batch then adds 0.
        """
        ranks = Ranks.of(self._process_group) if self.training else Ranks()
        buffers = self._in_use()
        # The weights take many small steps that branch on values, so they are found on the host, after one wait.
        copy, sample_weight, subgroups, baseline, total_weight, *stored = moved(
            [losses, sample_weight, subgroups, baseline, total_weight, *buffers], HOST
        )
        with ranks.before_join():
            self._check_subgroups(given=subgroups is not None)
            denominator = None if total_weight is None else _check_total_weight(total_weight)
            sample = read_sample(copy, sample_weight, may_be_empty=denominator is not None or ranks.size > 1)
            rows = torch.cat([sample.rows, read_baseline(baseline, sample)[None]])
            members = None if subgroups is None else Members.read(subgroups, sample, self.n_subgroups or 0)
        live = (sample if copy is losses else sample._replace(given=losses.to(sample.given.dtype))).losses()
        if members is None or ranks.size == 1:
            rows, own = ranks.join(rows)
        else:
            rows, members, own = members.unpacked(*ranks.join(members.packed(rows)))
        loss_sum, weight, *_ = rows.sum(1).tolist()
        if weight == 0:
            return refuse_empty_batch() if denominator is None else live.sum()
        if not math.isfinite(loss_sum):
            if self.training:
                message = "A loss is NaN or infinite, so OnlineRisk kept its state and returned NaN. Skip this step."
                warnings.warn(message, SkippedStepWarning, stacklevel=5)  # past Module.__call__
            return live.sum() * math.nan
        state = State(*stored).widened() if self.training else State(*stored).widened().copied()
        with torch.inference_mode():  # these many small operations are faster without autograd's bookkeeping
            ratios, offsets, trust = self._weigher.weigh(rows, members, state)
            if self.training:
                state.write_to(buffers)
        if self.training and live.requires_grad and not self._weigher.ambiguity.is_mean:
            self._warn_of_collapse(rows[0])
        shares = rows[1] / (denominator or weight)
        coefficients = shares * ratios
        if ranks.size == 1 and trust is None:
            value = (live * sent(coefficients, live)).sum()
        else:
            # An outlier would also take the weight of the whole window.
            slopes = (
                coefficients if trust is None else coefficients.where(trust == 1, shares.minimum(coefficients) * trust)
            )
            part = (live * sent(ranks.size * slopes[own], live)).sum()
            value = part - part.detach() + float(rows[0] @ coefficients)
        shift = (0.0 if offsets is None else float(shares @ offsets)) - float(coefficients @ rows[2])
        return value + shift if shift else value

    def _check_subgroups(self, *, given: bool) -> None:
        if self.risk._uses_subgroups:
            self.risk._check_subgroups(given=given)
        elif given and self.n_subgroups is None:
            raise InputError(
                f"{self.risk!r} does not use subgroups. To report on them, build the criterion with n_subgroups=."
            )

    def _warn_of_collapse(self, losses: Tensor) -> None:
        if self._watch.finds_collapse(losses):
            inner = self.risk if isinstance(self.risk, Trimmed) else f"Trimmed({self.risk!r}, outliers=0.1)"
            warnings.warn(
                f"Under {self.risk!r} the model seems to predict the same for every row: its losses stay near "
                f"{self._watch.mean:.3g}. That is the optimum if the risk weighs mostly rows that no model gets right. "
                f"{self.risk._milder()}. If labels may be wrong, use {inner}, with outliers at their share, "
                "or Chi2(penalty=1).",
                CollapseWarning,
                stacklevel=6,
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_weigher" not in state:  # a whole module, pickled with format 1
            self._weigher, self._watch = self._new_weigher(), CollapseWatch()
            self.load_state_dict(self.state_dict())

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
        if found not in (1, _FORMAT):
            refuse("The format of OnlineRisk's state", "1 or 2", found, "Load it with the release that saved it.")
        if found == 1 and self.n_subgroups:
            saved_buffers = {name: state_dict.get(prefix + name, buffer) for name, buffer in self.named_buffers()}
            changed = {"format_version": torch.tensor(_FORMAT)}
            if not self.risk._uses_subgroups:  # it reported on no subgroups
                changed |= {name: torch.zeros_like(self.get_buffer(name)) for name in ("ledger", "standing")}
            elif (saved_buffers["entries"].shape, saved_buffers["standing"].shape) == (
                self.entries.shape,
                self.standing.shape,
            ):
                changed |= from_first_format(saved_buffers)
            state_dict.update({prefix + name: value for name, value in changed.items()})
        entries = state_dict.get(prefix + "entries", self.entries)
        if entries.shape != self.entries.shape:
            arguments[-1].append(  # to the errors that torch raises
                f"This state is of an OnlineRisk with another kind of risk or another window than {self!r}. "
                "Build it as it was saved, or load only the model: a new criterion settles within some batches."
            )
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
