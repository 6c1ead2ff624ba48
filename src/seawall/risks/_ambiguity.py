"""The set of distributions that a risk maximises over: what solvers and optimizers ask a risk for."""

import math
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from seawall.risks._calculus import is_built_in
from seawall.risks.sets import Base, Tilt, expect, extremes, tilt_ball, tilt_penalty, tilt_tail, widest_float

if TYPE_CHECKING:
    from seawall.risks._divergence import Divergence

# Scales beyond this, or below its inverse, leave float32's range once they are divided and squared.
_SINGLE_RANGE = 1e9


class Ambiguity(NamedTuple):
    """Likelihood ratios in [0, max_ratio] with mean 1, limited or charged by a divergence if there is one.

    The ratios belong to *atoms*: the rows, or if ``over_subgroups`` the subgroups, each with its mean loss and
    all equally likely.
    """

    max_ratio: float = math.inf
    divergence: "Divergence | None" = None
    over_subgroups: bool = False

    @property
    def is_mean(self) -> bool:
        """Whether the base distribution is the only one."""
        return self.max_ratio == 1

    @property
    def radius(self) -> float | None:
        return None if self.divergence is None else self.divergence.radius

    @property
    def penalty(self) -> float | None:
        return None if self.divergence is None else self.divergence.penalty

    def tilt(self, losses: Tensor, base: Base) -> Tilt:
        """The worst case for flat, detached losses of atoms. It is all NaN if a loss is not finite."""
        least, most = extremes(losses, base)
        spread = most - least
        if not math.isfinite(spread):
            return Tilt(torch.full_like(losses, math.nan), math.nan, math.nan)
        if self.is_mean:
            return Tilt(torch.ones_like(losses), 0.0, least)
        scales = (spread or 1.0, self.penalty or self.radius or 1.0)
        # A user's formulas may not be written to keep their digits in float32.
        foreign = self.divergence is not None and not is_built_in(self.divergence)
        if foreign or not all(1 / _SINGLE_RANGE < scale < _SINGLE_RANGE for scale in scales):
            losses = losses.to(widest_float(losses.device))
        if isinstance(base, Tensor) and base.dtype != losses.dtype:
            wider = torch.promote_types(base.dtype, losses.dtype)
            losses, base = losses.to(wider), base.to(wider)
        if self.divergence is None:
            return tilt_tail(losses, base, self.max_ratio)
        quick = self.divergence._quick_tilt(losses, base, most, spread)
        if quick is not None:
            return quick
        if self.radius is not None:
            return tilt_ball(self.divergence, losses, base, self.radius, spread)
        assert self.penalty is not None
        return tilt_penalty(self.divergence, losses, base, self.penalty, most, spread)

    def admit(self, ratios: Tensor, base: Base) -> tuple[Tensor, float]:
        """Move any positive ratios into the set, and return them with their penalty."""
        ratios = ratios / expect(ratios, base)
        largest = extremes(ratios, base)[1]
        if largest > self.max_ratio:
            ratios = _towards_base(ratios, (self.max_ratio - 1) / (largest - 1)).clamp_(max=self.max_ratio)
        if self.divergence is None:
            return ratios, 0.0
        distance = float(expect(self.divergence.generator(ratios), base))
        if self.radius is not None and not distance <= self.radius:
            # The divergence is convex and 0 at the base, so it shrinks at least in proportion.
            ratios = _towards_base(ratios, self.radius / distance)
        return ratios, 0.0 if self.penalty is None else self.penalty * distance


def _towards_base(ratios: Tensor, kept: float) -> Tensor:
    return ratios * kept + (1 - kept)
