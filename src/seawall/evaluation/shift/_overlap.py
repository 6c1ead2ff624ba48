"""What a classifier's attempt to tell two tables apart says of them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu, norm

LEAST_OVERLAP = 0.05  # below this, nothing can be said without labels
_LARGEST_RATIO = 100.0
_NEW_REGION = 20.0  # where rows are this many times likelier in the new table


class Overlap(NamedTuple):
    """From each row's out-of-fold log-odds of being new, as if the tables were of one size."""

    old: np.ndarray
    new: np.ndarray

    @property
    def share(self) -> float:
        """Of either table's rows that the other has a match for: 1 less their total variation distance."""
        return min(float(np.mean(self.old > 0) + np.mean(self.new <= 0)), 1.0)

    @property
    def chance(self) -> float:
        """A p-value. Each fold's rows trained the other's classifier, which can double the variance."""
        z = float(
            norm.isf(max(mannwhitneyu(self.new, self.old, alternative="greater", method="asymptotic").pvalue, 1e-300))
        )
        return float(norm.sf(z / math.sqrt(2))) if not math.isnan(z) else 1.0

    @property
    def radius(self) -> float:
        """The new table's divergence from the old, as `Chi2` measures it.

        The old rows alone understate it where the tables part, so the new rows' estimate counts too.
        """
        old, new = (np.exp(np.minimum(each, math.log(_LARGEST_RATIO))) for each in self)
        return max(float(np.var(old / old.mean())), float(new.mean() - 1), 0.0) / 2


def is_covered(log_odds: np.ndarray) -> np.ndarray:
    """Whether the old table has rows like each of these."""
    return log_odds < math.log(_NEW_REGION)
