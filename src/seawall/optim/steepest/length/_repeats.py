"""The curvature K without a closure.

Now and then a step repeats the last direction Z. Neither that step's batch nor the next had a part in Z, so the change
of their slopes along Z, over the step's length h, is an unbiased reading of K. It is noisy, so K is fitted to many
readings by least squares, once over the whole run and once over the latest.
"""

import math
from typing import Any, NamedTuple

_PERIOD, _EARLY_PERIOD, _EARLY_STEPS = 16, 2, 40
_RECENT_SHARE = 0.15
_FORGETTING = 1.0  # step t counts as t to this power
_CAUTION = 0.5  # standard errors
_NOISE_READINGS = 20


class Fit(NamedTuple):
    """Weighted sums of the squared lengths, of the lengths times the changes, and of the noise in those."""

    squares: float = 0.0
    products: float = 0.0
    error: float = 0.0

    def after(self, length: float, change: float, kept: float) -> "Fit":
        squares, products = kept * self.squares + length * length, kept * self.products + length * change
        surprise = length * (change - length * products / squares)
        return Fit(squares, products, math.hypot(kept * self.error, surprise))

    @property
    def curvature(self) -> float:
        return math.hypot(self.products, _CAUTION * self.error) / self.squares


class Repeats(NamedTuple):
    """It is stored under "probes", since a distributed checkpoint loads only the keys that it was saved with."""

    readings: float = 0.0  # or probes
    travelled: float = 0.0  # by the last step
    slope: float | None = None  # before the last step, if that was a repeat
    norm: float = 0.0  # S, as last seen
    lasting: tuple[float, ...] = ()
    recent: tuple[float, ...] = ()
    spread: float = 0.0  # of one batch's slope, as the root mean square of the readings shows it

    @staticmethod
    def of(memory: dict[str, Any]) -> "Repeats":
        stored = memory["probes"]
        return Repeats(*stored) if isinstance(stored, tuple | list) else Repeats(stored)

    def seeing(self, fall: float, memory: dict[str, Any]) -> "Repeats":
        """With the reading that the last step gives, if it was a repeat. It updates K in ``memory``."""
        if self.slope is None or not (self.travelled**2):
            return self
        change, steps = self.slope - fall / self.travelled, memory["step"] + 1
        lasting = Fit(*self.lasting).after(self.travelled, change, (memory["probed_steps"] / steps) ** _FORGETTING)
        recent = Fit(*self.recent).after(self.travelled, change, 1 - _RECENT_SHARE)
        memory.update(lasting_curvature=lasting.curvature, recent_curvature=recent.curvature, probed_steps=steps)
        share = 1 / min(self.readings + 1, _NOISE_READINGS)
        spread = math.hypot(math.sqrt(1 - share) * self.spread, math.sqrt(share / 2) * change)
        return self._replace(readings=self.readings + 1, lasting=tuple(lasting), recent=tuple(recent), spread=spread)

    def settled_spread(self, step: int) -> float:
        return self.spread if step > _EARLY_STEPS else 0.0

    def is_due(self, step: int) -> bool:
        period = _EARLY_PERIOD if step < _EARLY_STEPS or not self.readings else _PERIOD
        return self.travelled > 0 and self.slope is None and step % period == period - 1

    def after(self, travelled: float, fall: float, *, repeated: bool) -> tuple[Any, ...]:
        """What to store once the step is taken."""
        return tuple(self._replace(travelled=travelled, slope=fall / self.travelled if repeated else None))
