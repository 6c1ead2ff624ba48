"""The weights of a batch's rows, from the worst case of the batch together with recent losses.

A sample of rows is shaped (2, count): their losses, and their positive sample weights.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.online._drift import TREND_MEMORY, has_trend
from seawall.risks.online._history import History
from seawall.risks.sets import AmbiguitySet, Tilt

ROW_FIELDS = 2

_LEAST_WINDOW, _MOST_WINDOW = 1024, 65536
_ROWS_IN_TAIL = 32
_STARVED = 0.25  # a mean likelihood ratio that chance hardly gives to a quarter of the rows
_CORRELATED = 4.0  # an inflation of the noise at which chance does give it


class Weighing(NamedTuple):
    """The likelihood ratios of a batch's rows. The mean of ``ratios * losses + offsets`` is the dual value."""

    ratios: Tensor
    offsets: Tensor
    tilt: Tilt


def default_window(ambiguity: AmbiguitySet) -> int:
    """Enough rows to place the boundary of a small tail."""
    for_tail = _ROWS_IN_TAIL * ambiguity.max_ratio if math.isfinite(ambiguity.max_ratio) else 0
    return round(min(max(_LEAST_WINDOW, for_tail), _MOST_WINDOW))


def weigh_among(ambiguity: AmbiguitySet, batch: Tensor, others: Tensor) -> Weighing:
    """Weigh a batch by the worst case of it and other rows. Being part of that worst case bounds its ratios."""
    losses, weights = torch.cat([batch, others], 1)
    least, most = weights.aminmax()
    tilt = ambiguity.tilt(losses, None if bool(least == most) else weights / weights.sum())
    ratios = tilt.ratios[: batch.shape[1]]
    return Weighing(ratios, ambiguity.dual_offsets(ratios, tilt), tilt)


def track_rows(ambiguity: AmbiguitySet, history: History, batch: Tensor, window: int) -> tuple[Weighing, History]:
    """Weigh a batch of finite losses among the recent ones that are not stale, and add it to them."""
    level = float((batch[0] * batch[1]).sum() / batch[1].sum())
    history = history._replace(levels=(level, *history.levels)[:TREND_MEMORY]).extended(batch, window)
    history = history.without_stale(history.entries[0])
    # While losses keep falling, older ones would take the batch's weight, and its bias is small beside the progress.
    trusted = 0 if has_trend(history.levels) else history.size
    others = history.entries[:, batch.shape[1] : trusted]
    weigh = weigh_among if history.noise.inflation > _CORRELATED else _weigh_unstarved
    return weigh(ambiguity, batch, others), history


def _weigh_unstarved(ambiguity: AmbiguitySet, batch: Tensor, others: Tensor) -> Weighing:
    """Weigh a batch among as many of the others, newest first, as leave some weight to the newest quarter.

    A few old losses can hold all the weight while the rest, and so the tests for drift, show no change.
    """
    count = batch.shape[1]
    while True:
        weighing = weigh_among(ambiguity, batch, others)
        if others.shape[1] == 0:
            return weighing
        others = others[:, : max((count + others.shape[1]) // 4 - count, 0)]
        weights = torch.cat([batch[1], others[1]])
        if bool((weighing.tilt.ratios[: len(weights)] * weights).sum() >= _STARVED * weights.sum()):
            return weighing
