"""Cells that lie so far from the rest of their column that they would decide its mean and spread."""

import numpy as np

from seawall.subgroups import FEWEST_SHARING_ROWS

_FEWEST_VALUES = 30  # fewer have no bulk to lie outside of
_REACH = 20  # times the range of the bulk; a heavy tail seldom gets this far, and a code such as 999999 does


def bulk_range(values: np.ndarray) -> tuple[float, float]:
    """Without the few values at each end."""
    ends = [FEWEST_SHARING_ROWS - 1, -FEWEST_SHARING_ROWS]
    low, high = np.partition(values, ends)[ends]
    return float(low), float(high)


def is_wild(values: np.ndarray) -> np.ndarray:
    """In a column that is nearly constant, every other value is."""
    if len(values) < _FEWEST_VALUES:
        return np.zeros(len(values), bool)
    low, high = bulk_range(values)
    reach = _REACH * (high - low)
    return np.asarray((values < low - reach) | (values > high + reach))


def tamed(values: np.ndarray) -> np.ndarray:
    """With the wild ones moved to the nearer end of the bulk."""
    wild = is_wild(values)
    return np.where(wild, values.clip(*bulk_range(values)), values) if wild.any() else values


def wild_values(values: np.ndarray) -> np.ndarray:
    """Those that look like errors, which a rare flag's ones do not."""
    wild = is_wild(values)
    return values[wild] if wild.any() and np.ptp(values[~wild]) else values[:0]
