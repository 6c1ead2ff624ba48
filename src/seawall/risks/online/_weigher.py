"""From a batch and the state to the likelihood ratios of its rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from seawall._core import InputError, check_number, refuse
from seawall.risks import Risk, read_numbers
from seawall.risks.online._history import trust_in
from seawall.risks.online._ledger import as_shares, over
from seawall.risks.online._members import Members
from seawall.risks.online._rows import track_rows
from seawall.risks.online._state import State
from seawall.risks.online._subgroups import LONG_MEMORY, Ascent, Overall
from seawall.risks.sets import AmbiguitySet, SubgroupRows, TrimmedSet

_LOGGED_MEMORY = 16  # calls
_SAMPLED_MEMORY, _SAMPLED_ROWS = 16, 64  # the least calls, and rows for each subgroup, that measure its frequency


class Weighed(NamedTuple):
    """The mean of ``ratios * excess + offsets`` estimates the risk."""

    ratios: Tensor
    offsets: Tensor | None = None
    trust: Tensor | None = None  # in each row's gradient


@dataclass(frozen=True)
class RowWeigher:
    """Its ``rows`` hold the losses, their weights and their baselines. It changes ``state`` in place."""

    ambiguity: AmbiguitySet
    window: int

    def weigh(self, rows: Tensor, members: Members | None, state: State) -> Weighed:
        weighed, excess = Weighed(torch.ones_like(rows[0])), rows[0] - rows[2]
        if not self.ambiguity.is_mean:
            before = state.recall()
            trust = trust_in(excess, before.entries[0])
            weighing, history = track_rows(self.ambiguity, before, torch.stack([excess, rows[1]]), self.window)
            state.keep(history)
            weighed = Weighed(weighing.ratios, weighing.offsets, trust)
        if members is not None:
            ledger, (losses, weights, _) = state.opened(), rows.numpy()
            ledger.absorb(members.tally(losses, excess.numpy(), weights), _LOGGED_MEMORY, LONG_MEMORY)
            ledger.note_shares(members.totals(weights * weighed.ratios.numpy()) / weights.sum(), _LOGGED_MEMORY)
        return weighed

    def subgroup_weights(self, state: State) -> np.ndarray:
        return as_shares(state.opened().probabilities)


@dataclass(frozen=True)
class SubgroupWeigher:
    """The same for `WorstSubgroup`, trimmed or not."""

    ambiguity: AmbiguitySet
    ascent: Ascent
    is_sampled: bool = False  # whether a sampler follows the weights, so that the frequencies move as fast as they do

    @classmethod
    def of(
        cls, risk: Risk, ambiguity: AmbiguitySet, count: int, window: int, step_size: float | None, sizes: Any
    ) -> Self:
        inner: Any = getattr(risk, "risk", risk)
        adjustment, shrinkage = inner.adjustment or 0.0, inner.shrinkage or 0.0
        if sizes is None and (adjustment or shrinkage):
            raise InputError(
                f"OnlineRisk cannot follow {risk!r} without the subgroups' sizes, which a batch does not show. "
                "Give subgroup_sizes=, each one's rows in the training data."
            )
        counts = np.ones(count) if sizes is None else read_numbers("subgroup_sizes", sizes).cpu().double().numpy()
        if counts.shape != (count,) or not np.all(((counts == 0) | (counts >= 1)) & (counts < np.inf)):
            refuse("subgroup_sizes", f"{count} counts of rows, one for each subgroup", sizes)
        if step_size is not None:
            step_size = check_number("step_size", step_size, at_least=0, advice="Leave it out to have it chosen.")
        offsets, pooled = (
            over(np.full(count, adjustment), np.sqrt(counts)),
            over(shrinkage + 0 * counts, counts + shrinkage),
        )
        return cls(ambiguity, Ascent(ambiguity.penalty or 0.0, offsets, pooled, step_size, window / count))

    def weigh(self, rows: Tensor, members: Members | None, state: State) -> Weighed:
        assert members is not None
        ledger, overall, ascent = state.opened(), Overall(*state.levels.tolist()), self.ascent
        trust = trust_in(rows[0], state.ledger[1][state.standing[1] > 0])
        losses, weights, baseline = (rows if trust is None else torch.cat([rows[:1] * trust, rows[1:]])).numpy()
        kept: Any = 1.0
        if isinstance(self.ambiguity, TrimmedSet):
            cells = SubgroupRows(members.cells())
            kept = self.ambiguity.remaining(rows[0] - rows[2], rows[1] / rows[1].sum(), cells).numpy()
        tally, overall.has_baseline = members.tally(losses, losses - baseline, weights * kept), bool(baseline.any())
        if not tally.weights.any():
            return Weighed(torch.zeros_like(rows[0]))
        memory = max(_SAMPLED_MEMORY, _SAMPLED_ROWS * members.size / len(losses)) if self.is_sampled else LONG_MEMORY
        ascent.step(ledger, overall, tally, memory)
        now = ascent.weights(ledger, overall)
        ledger.received += now
        state.levels.numpy()[:] = list(vars(overall).values())
        ratios = members.spread(over(now * (1 - ascent.pooled), ledger.exposure) * overall.exposure)
        offsets = torch.full_like(rows[0], now @ ascent.offsets) if ascent.offsets.any() else None
        return Weighed(torch.from_numpy((ratios + now @ ascent.pooled) * kept), offsets, trust)

    def subgroup_weights(self, state: State) -> np.ndarray:
        return self.ascent.weights(state.opened(), Overall(*state.levels.tolist()))

    def sampled(self) -> Self:
        return replace(self, is_sampled=True)
