"""The weights of subgroups: exponentiated gradient that needs no step size.

Each subgroup has a lasting probability, whose logarithm adds up its lead over the others, over the usual size of such
leads. Alone that overshoots, since a model answers its weights late. A tilt by the present lead damps it.
"""

import math
from dataclasses import dataclass

import numpy as np

from seawall.risks.online._ledger import Ledger, Tally, as_shares, over

_ENTRIES_PER_SUBGROUP, _LEAST_WINDOW = 16, 128
_RATE, _HEAD_START = 0.35, 4000  # the step of call t is _RATE / sqrt(t + _HEAD_START)
_LONGEST_RUN = 10_000  # calls, after which the step stops shrinking, so that a change in the data is followed
_TILT = 0.7  # for a lead of one standard deviation of single losses
_LEAST_NOISE = 0.2  # in standard deviations of single losses; without it large batches make the weights chatter
_NOISE_MEMORY = 64  # calls
_LARGEST_MOVE = 1.0  # of a logarithm, in one automatic step and in the tilt
_LEAST_PROBABILITY = 0.03  # over the number of subgroups; from there a subgroup can soon come back
LONG_MEMORY = 4096  # calls
OVERALL_FIELDS = 4


def default_subgroup_window(n_subgroups: int) -> int:
    return max(_LEAST_WINDOW, _ENTRIES_PER_SUBGROUP * n_subgroups)


@dataclass
class Overall:
    """What is known of all rows together."""

    variance: float  # of single losses
    noise: float  # the variance of the subgroups' leads in single batches
    exposure: float
    has_baseline: float


@dataclass(frozen=True)
class Ascent:
    """The adversary of `WorstSubgroup`."""

    penalty: float
    offsets: np.ndarray  # added to the means
    pooled: np.ndarray  # the share of each mean that is the mean of all rows
    step_size: float | None
    memory: float  # in calls

    def step(self, ledger: Ledger, overall: Overall, tally: Tally, long_memory: float) -> None:
        """Take in a batch."""
        ledger.absorb(tally, self.memory, long_memory)
        overall.exposure = overall.exposure * (1 - 1 / long_memory) + tally.total
        _admit(ledger.probabilities, tally.weights > 0)
        # Each visit stands for the batches that lacked the subgroup.
        visits = over(tally.weights, ledger.exposure) * (overall.exposure / tally.total)
        # While all losses fall, the recent level lags. That must not count against the subgroups that are present.
        lag, calls = as_shares(tally.weights) @ (tally.excess - ledger.excess), float(ledger.received.sum())
        leads = self._leads(ledger, overall, tally.excess - lag)
        _note_sizes(ledger, overall, tally, visits * leads, calls)
        if self.step_size is None:
            rate = _RATE / math.sqrt(min(calls, _LONGEST_RUN) + _HEAD_START) * visits
            scale = math.sqrt(min(overall.noise + _LEAST_NOISE**2 * overall.variance, overall.variance))
            moves = over(rate * leads, scale + rate * self.penalty).clip(-_LARGEST_MOVE, _LARGEST_MOVE)
        else:
            moves = self.step_size * visits * leads / (1 + self.step_size * visits * self.penalty)
        least = (_LEAST_PROBABILITY / len(moves) if self.step_size is None else 1e-100) * (ledger.probabilities > 0)
        ledger.probabilities[:] = as_shares(np.maximum(_tilted(ledger.probabilities, moves), least))

    def weights(self, ledger: Ledger, overall: Overall) -> np.ndarray:
        """The subgroups' weights now."""
        scale = math.sqrt(overall.variance) / _TILT + self.penalty
        if self.step_size is not None or not (scale and ledger.probabilities.any()):
            return as_shares(ledger.probabilities)
        tilts = (self._leads(ledger, overall, ledger.excess) / scale).clip(-_LARGEST_MOVE, _LARGEST_MOVE)
        return _tilted(ledger.probabilities, _freshness(ledger) * tilts)

    def _leads(self, ledger: Ledger, overall: Overall, means: np.ndarray) -> np.ndarray:
        """How far each of ``means`` lies above the recent level that the probabilities aim at."""
        probabilities, recent, own = ledger.probabilities, ledger.excess, 1 - self.pooled
        lifts = self.offsets + self.pooled * (as_shares(ledger.recent) @ recent)
        if self.penalty:
            lifts -= self.penalty * np.log(np.where(probabilities > 0, probabilities, 1.0))
        if overall.has_baseline:  # passing it earns nothing, or a junk subgroup, which never can, would be the worst
            lifts += own * np.maximum(-recent, 0.0)
        return np.asarray(own * means + lifts - _votes(ledger) @ (own * recent + lifts))


def _freshness(ledger: Ledger) -> np.ndarray:
    """About 1, and near 0 for a subgroup that has been absent for long."""
    return np.asarray(np.minimum(over(as_shares(ledger.recent), as_shares(ledger.exposure)), 1.0))


def _votes(ledger: Ledger) -> np.ndarray:
    """Each subgroup's say in the level that leads are measured from. An old or a thinly sampled mean has little."""
    return as_shares(ledger.probabilities * ledger.recent)


def _note_sizes(ledger: Ledger, overall: Overall, tally: Tally, leads: np.ndarray, calls: float) -> None:
    shares, rate = as_shares(ledger.recent), 1 / min(calls + 1, _NOISE_MEMORY)
    between = shares @ np.square(ledger.losses - shares @ ledger.losses)  # which a batch of one row does not show
    rounding = (1e-4 * np.abs(ledger.losses).max()) ** 2  # or ties in single precision would be magnified into leads
    overall.variance += rate * (max(tally.variance, between, rounding) - overall.variance)
    overall.noise += rate * (ledger.probabilities @ np.square(leads) - overall.noise)


def _admit(probabilities: np.ndarray, is_present: np.ndarray) -> None:
    """Give each subgroup that is seen for the first time an equal share."""
    is_new = is_present & (probabilities == 0)
    if new := np.count_nonzero(is_new):
        share = 1 / (np.count_nonzero(probabilities) + new)
        probabilities *= 1 - share * new
        probabilities[is_new] = share


def _tilted(probabilities: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    tilts = np.where(probabilities > 0, tilts, -np.inf)
    return as_shares(probabilities * np.exp(tilts - tilts.max()))
