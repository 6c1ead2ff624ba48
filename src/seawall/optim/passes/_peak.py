"""Telling one wild batch from a run's ordinary ones."""

import math
from typing import NamedTuple

_WILD = 100.0
_MOST_IN_A_ROW = 3  # after these, the scale itself has changed
_GROWTH = 2.0  # at each wild size, so that one which keeps coming back is believed in the end


class Peak(NamedTuple):
    """The largest ordinary loss or gradient so far. Far larger ones would stay in the state for hundreds of steps."""

    size: float = 0.0
    seen: int = 0
    wild_in_a_row: int = 0

    @property
    def is_wild(self) -> bool:
        """Whether the latest size was."""
        return self.wild_in_a_row > 0

    def after(self, size: float, *, suspect: bool = True) -> tuple[float, "Peak"]:
        """The factor that brings a wild size down to the peak, or exactly 1, and the peak that follows.

        A size that is not ``suspect`` is believed, however large.
        """
        if not 0 < size < math.inf:
            return 1.0, self._replace(wild_in_a_row=0)
        # The first few sizes say little about the next, so the limit starts at the cube.
        is_wild = suspect and self.seen and size > self.size * _WILD ** (1 + 2 / self.seen)
        if is_wild and self.wild_in_a_row < _MOST_IN_A_ROW:
            return self.size / size, Peak(_GROWTH * self.size, self.seen, self.wild_in_a_row + 1)
        return 1.0, Peak(max(self.size, size), self.seen + 1)
