"""The weights of subgroups, by a method of multipliers on their recent mean losses.

Following the worst recent mean is biased, because the worst of several noisy means is often just unlucky. So each
subgroup has a lasting probability, which rises for as long as its mean lies above the others'. A batch is weighed by
that probability, tilted towards the subgroups that are worst now.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seawall.risks.online._history import History

SUBGROUP_FIELDS = 4  # an entry sums up one subgroup in one batch: mean loss, total weight, label, variance

_ENTRIES_PER_SUBGROUP, _LEAST_WINDOW = 16, 128
_STANDARD_ERRORS = 2.0  # a lead of this many multiplies a subgroup's weight by e
_LEAST_ERROR = 0.1  # in standard deviations of single losses; without it large batches make the weights chatter
_RATE = 1 / 512  # the part of each tilt that lasts
_LARGEST_TILT = 10.0  # that lasts, in the logarithm
_LEAST_PROBABILITY = 1e-3  # over the number of subgroups; from there a subgroup can soon come back
_FREQUENCY_MEMORY = 4096  # batches
_LARGEST_LOSS = 1e140  # that is kept, so that weighted sums of squares do not overflow


class Standing(NamedTuple):
    """What is known of each subgroup beyond the window. Both are 0 for a subgroup that has never been seen."""

    probabilities: Tensor
    exposure: Tensor  # its total sample weight, slowly forgotten


def default_subgroup_window(n_subgroups: int) -> int:
    return max(_LEAST_WINDOW, _ENTRIES_PER_SUBGROUP * n_subgroups)


def track_subgroups(
    penalty: float, history: History, standing: Standing, batch: Tensor, labels: Tensor, window: int
) -> tuple[Tensor, History, Standing]:
    """The likelihood ratio of each row of a batch, shaped (2, count), and the state that follows it."""
    extended = history.extended(_summarise(batch[0].clamp(-_LARGEST_LOSS, _LARGEST_LOSS), batch[1], labels)[0], window)
    recent = _Recent.of(extended.entries)
    # Within subgroups, so that a change in which subgroups arrive is not taken for drift.
    history = extended.without_stale(recent.residuals)
    if history.size < extended.size:
        recent = _Recent.of(history.entries)

    lasting = _admit(standing.probabilities, recent.labels)
    present = lasting[recent.labels]
    tilts = _tilts(recent, present, penalty)
    # Subgroups with no recent loss keep their probabilities, and the others share the rest.
    now = lasting.index_put((recent.labels,), _tilted(present, tilts))
    moved = _tilted(present, _RATE * tilts.clamp(-_LARGEST_TILT, _LARGEST_TILT))
    moved = moved.clamp(min=_LEAST_PROBABILITY / len(lasting))
    lasting = lasting.index_put((recent.labels,), moved * (present.sum() / moved.sum()))

    exposure = (standing.exposure * (1 - 1 / _FREQUENCY_MEMORY)).index_add_(0, labels, batch[1])
    return now[labels] * (exposure.sum() / exposure[labels]), history, Standing(lasting, exposure)


def _summarise(losses: Tensor, weights: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """An entry for each subgroup that is present, and how far each loss lies from its subgroup's mean."""
    totals = labels.bincount(weights)
    means = labels.bincount(weights * losses) / totals
    residuals = losses - means.index_select(0, labels)
    variances = labels.bincount(weights * residuals.square()) / totals
    names = torch.arange(totals.shape[0], dtype=totals.dtype, device=totals.device)
    return torch.stack([means, totals, names, variances]).index_select(1, totals.nonzero()[:, 0]), residuals


class _Recent(NamedTuple):
    """The subgroups in the window."""

    labels: Tensor
    means: Tensor
    errors: Tensor  # of the means
    residuals: Tensor  # one for each entry

    @classmethod
    def of(cls, entries: Tensor) -> "_Recent":
        losses, weights, labels, variances = entries.unbind()
        summary, residuals = _summarise(losses, weights, labels.long())
        means, totals, present, scatter = summary.unbind()
        between = (totals * scatter).sum() / max(len(losses) - len(means), 1)
        within = (weights * variances).sum() / weights.sum()
        return cls(present.long(), means, (between / totals + _LEAST_ERROR**2 * within).sqrt(), residuals)


def _admit(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Give each subgroup that is seen for the first time an equal share."""
    new = labels[probabilities[labels] == 0]
    if len(new) == 0:
        return probabilities
    share = 1 / (int(probabilities.count_nonzero()) + len(new))
    return (probabilities * (1 - share * len(new))).index_fill_(0, new, share)


def _tilts(recent: _Recent, probabilities: Tensor, penalty: float) -> Tensor:
    """A proximal step on the logarithms of the probabilities. It is 0 just where they are the worst case."""
    gains = recent.means - penalty * probabilities.log()
    # Means that differ by no more than the rounding of single precision are a tie.
    rounding = max(float(gains.abs().max()) * torch.finfo(torch.float32).eps, math.sqrt(torch.finfo(gains.dtype).tiny))
    temperatures = (penalty + _STANDARD_ERRORS * recent.errors).clamp(min=rounding)
    votes = probabilities / temperatures
    return (gains - (votes / votes.sum() * gains).sum()) / temperatures


def _tilted(probabilities: Tensor, tilts: Tensor) -> Tensor:
    return (probabilities.log() + tilts).softmax(0) * probabilities.sum()
