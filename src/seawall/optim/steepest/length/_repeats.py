"""The curvature K without a closure.

Now and then a step repeats the last direction Z. Neither that step's batch nor the next had a part in Z, so the change
of their slopes along Z, over the step's length h, is an unbiased reading of K. It is noisy, so K is fitted to many
readings by least squares, once over the whole run and once over the latest.
"""

import math
from typing import Any, NamedTuple

from seawall.optim.steepest.length._length import REPEATED, Pace

_PERIOD, _EARLY_PERIOD, _EARLY_STEPS = 16, 2, 40
_RECENT_SHARE, _LATEST_SHARE = 0.15, 0.3
_FORGETTING = 1.0  # step t counts as t to this power
_CAUTION, _DOUBT = 0.5, 1.5  # standard errors
_DOUBT_OF_A_RISE = 2.0  # likewise, for the rules that shorten their steps for noise
_NOISE_READINGS = 20
_TRUSTING_STEPS = 2.5
_SLOPES, _SPREADS = 10, 2  # the most that S counts for


class Fit(NamedTuple):
    """Weighted sums of the squared lengths, of the lengths times the changes, and of the noise in those."""

    squares: float = 0.0
    products: float = 0.0
    error: float = 0.0

    def after(self, length: float, change: float, kept: float) -> "Fit":
        squares, products = kept * self.squares + length * length, kept * self.products + length * change
        surprise = length * (change - length * products / squares)
        return Fit(squares, products, math.hypot(kept * self.error, surprise))

    def curvature(self, lr: float) -> float:
        """Steps that a low ``lr`` shortens read mostly noise. Taken for curvature, it would shorten them further."""
        clear = max(abs(self.products) - _DOUBT * (1 - lr) * self.error, 0.0)
        return math.hypot(clear, _CAUTION * lr * self.error) / self.squares


class Repeats(NamedTuple):
    """It is stored under "probes", since a distributed checkpoint loads only the keys that it was saved with."""

    readings: float = 0.0  # or probes
    travelled: float = 0.0  # by the last step
    slope: float | None = None  # before the last step, if that was a repeat
    norm: float = 0.0  # S, as last seen
    lasting: tuple[float, ...] = ()
    recent: tuple[float, ...] = ()
    spread: float = 0.0  # of one batch's slope, as the root mean square of the readings shows it
    fastest: float = 0.0  # the largest lr so far, up to 1
    latest: tuple[float, ...] = ()  # a fit to the climbs of all steps
    early_norm: float = 0.0  # the mean S, as the early steps left it

    @staticmethod
    def of(memory: dict[str, Any]) -> "Repeats":
        stored = memory["probes"]
        return Repeats(*stored) if isinstance(stored, tuple | list) else Repeats(stored)

    def seeing(self, fall: float, memory: dict[str, Any]) -> "Repeats":
        """With the reading that the last step gives, if it was a repeat. It updates K in ``memory``."""
        if not (self.travelled**2):
            return self
        latest = Fit(*self.latest).after(self.travelled, -2 * fall / self.travelled, 1 - _LATEST_SHARE)
        early_norm = memory["mean_norm"] if memory["step"] <= _EARLY_STEPS or not self.early_norm else self.early_norm
        self = self._replace(latest=tuple(latest), early_norm=early_norm)
        if self.slope is None:
            return self
        change, steps = self.slope - fall / self.travelled, memory["step"] + 1
        lasting = Fit(*self.lasting).after(self.travelled, change, (memory["probed_steps"] / steps) ** _FORGETTING)
        recent = Fit(*self.recent).after(self.travelled, change, 1 - _RECENT_SHARE)
        memory.update(
            lasting_curvature=lasting.curvature(self.fastest),
            recent_curvature=recent.curvature(self.fastest),
            probed_steps=steps,
        )
        share = 1 / min(self.readings + 1, _NOISE_READINGS)
        spread = math.hypot(math.sqrt(1 - share) * self.spread, math.sqrt(share / 2) * change)
        return self._replace(readings=self.readings + 1, lasting=tuple(lasting), recent=tuple(recent), spread=spread)

    def pace(self, step: int) -> Pace:
        # A step that leaves the loss level ends on a slope of K h / 2 upwards. A steeper one shows a rising loss.
        squares, products, error = Fit(*self.latest)
        doubt = 1.0 if self.fastest else _DOUBT_OF_A_RISE
        least = max(products - doubt * error, 0.0) / squares if squares else 0.0
        # In a wide network S is nearly all noise. The slope on batches that had no part in the direction is not.
        slope = max(-products, 0.0) / squares * self.travelled / 2 if squares else 0.0
        trusted = self.early_norm * math.exp(-step / _TRUSTING_STEPS)  # or the first steps, all noise, would not grow
        norm = min(self.early_norm, _SLOPES * slope + _SPREADS * self.spread + trusted) or math.inf
        return REPEATED._replace(spread=self.spread * (step > _EARLY_STEPS), least_curvature=least, largest_norm=norm)

    def is_due(self, step: int) -> bool:
        period = _EARLY_PERIOD if step < _EARLY_STEPS or not self.readings else _PERIOD
        return self.travelled > 0 and self.slope is None and step % period == period - 1

    def after(self, travelled: float, fall: float, lr: float, *, repeated: bool) -> tuple[Any, ...]:
        """What to store once the step is taken."""
        slope, fastest = fall / self.travelled if repeated else None, min(max(self.fastest, lr), 1.0)
        return tuple(self._replace(travelled=travelled, slope=slope, fastest=fastest))
