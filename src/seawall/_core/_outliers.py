"""The running bound on a loss or gradient, which keeps one corrupt batch out of a run's averages."""

import math
from typing import Any, NamedTuple

Size = Any  # a number that is not negative, or a tensor of them; this folder does not import torch

_GROWTH = 2.0  # of the peak at each outlier, so that one which keeps coming back is believed in the end
_WIDE_TOLERANCE = 100.0  # so far above ordinary batches that a paper's algorithm is followed exactly on them
_MOST_IN_A_ROW = 3  # after these, the scale itself has changed


def guard_size(size: Size, peak: Size, tolerance: float, decay: float = 1.0) -> tuple[Size, Size]:
    """Judge a finite size against the peak of the earlier ones. On tensors this does not wait for the device.

    Args:
        size: A loss, or the largest magnitude in a batch's losses or gradient.
        peak: The largest ordinary size so far, or 0 if there has been none.
        tolerance: How many times the peak an ordinary size may be.
        decay: The share of the peak that lasts past an ordinary size.

    Returns:
        The factor that brings an outlier down to the peak, which is exactly 1 for an ordinary size; and the next peak.
    """
    is_outlier = (size > tolerance * peak) & (peak > 0)
    if isinstance(is_outlier, bool):
        return (peak / size, _GROWTH * peak) if is_outlier else (1.0, max(size, decay * peak))
    return (peak / size).where(is_outlier, 1.0), size.clamp_min(decay * peak).where(~is_outlier, _GROWTH * peak)


class OutlierGuard(NamedTuple):
    """`guard_size` for the algorithms that must stay exact: it is wide, and soon gives way to a change of scale.

    State dicts hold its fields in this order.
    """

    peak: float = 0.0
    ordinary_count: int = 0
    outliers_in_a_row: int = 0

    @property
    def saw_outlier(self) -> bool:
        """Whether the latest size was one."""
        return self.outliers_in_a_row > 0

    def after(self, size: float, *, suspect: bool = True) -> tuple[float, "OutlierGuard"]:
        """The factor for one more size, and the guard that follows. A size that is not ``suspect`` is believed."""
        if not 0 < size < math.inf:
            return 1.0, self._replace(outliers_in_a_row=0)
        tolerance = math.inf
        if suspect and self.ordinary_count and self.outliers_in_a_row < _MOST_IN_A_ROW:
            # The first few sizes say little about the next, so the tolerance starts at its cube.
            tolerance = _WIDE_TOLERANCE ** (1 + 2 / self.ordinary_count)
        share, peak = guard_size(size, self.peak, tolerance)
        if share < 1:
            return share, OutlierGuard(peak, self.ordinary_count, self.outliers_in_a_row + 1)
        return share, OutlierGuard(peak, self.ordinary_count + 1)
