"""What is known of each subgroup. It is in NumPy, whose small operations cost a fifth of torch's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LEDGER_FIELDS = 4


class Tally(NamedTuple):
    """A batch, summed up by subgroup. An absent one has zeros."""

    weights: np.ndarray
    losses: np.ndarray  # their means
    excess: np.ndarray  # of those over the baseline's
    total: float  # of all rows' weights
    variance: float  # of all rows' losses


@dataclass
class Ledger:
    """Each array has a number for each subgroup, and is changed in place."""

    recent: np.ndarray  # its sample weight, soon forgotten
    losses: np.ndarray  # its mean over that weight
    excess: np.ndarray
    received: np.ndarray  # its weight in the risk, summed over all calls
    probabilities: np.ndarray  # 0 until it is seen
    exposure: np.ndarray  # its sample weight, slowly forgotten

    def absorb(self, tally: Tally, memory: float, long_memory: float) -> None:
        """The memories are in calls."""
        self.recent *= 1 - 1 / memory
        self.recent += tally.weights
        self.exposure *= 1 - 1 / long_memory
        self.exposure += tally.weights
        rates = over(tally.weights, self.recent)
        self.losses += rates * (tally.losses - self.losses)
        self.excess += rates * (tally.excess - self.excess)

    def note_shares(self, masses: np.ndarray, memory: float) -> None:
        """For a risk of the rows: the weight that it happened to give to each subgroup."""
        self.received += masses
        self.probabilities += (masses - self.probabilities) / memory


def over(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """0 where the denominator is."""
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.inf))


def as_shares(masses: np.ndarray) -> np.ndarray:
    """Even if there are none."""
    return masses / masses.sum() if masses.any() else np.full(len(masses), 1 / len(masses))
