"""The worst case under a divergence: its threshold, and for a ball its multiplier.

``most`` is the largest loss, and ``spread`` that less the least.
"""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks.sets._base import Base, expect, extremes, mean_of
from seawall.risks.sets._root import Probe, find_root
from seawall.risks.sets._tail import find_tail, upper_quantile

# Losses that span less than this many multipliers leave the ratios so near 1 that the generator is a parabola, and its
# own formula may have lost every digit.
NEARLY_FLAT = 1e-6


class Tilt(NamedTuple):
    """A worst case. The risk is ``expect(ratios * losses, base) - cost``.

    Where the multiplier is positive, ``ratios = divergence.ratio(scores)`` with
    ``scores = (losses - threshold) / multiplier``. Elsewhere the risk has a kink, and ``scores`` is None.
    """

    ratios: Tensor
    cost: float
    threshold: float
    multiplier: float = 0.0
    scores: Tensor | None = None
    pools: Tensor | None = None  # codes of the atoms that share a threshold, where there are several thresholds


class Normalised(NamedTuple):
    """Likelihood ratios of mean 1, at ``scores - shift``."""

    ratios: Tensor
    shift: float


class Formulas(Protocol):
    """What a set needs to know of a divergence. `Divergence` describes each."""

    @property
    def max_ratio(self) -> float: ...
    def generator(self, ratio: Tensor) -> Tensor: ...
    def conjugate(self, score: Tensor) -> Tensor: ...
    def ratio(self, score: Tensor) -> Tensor: ...
    def ratio_slope(self, score: Tensor) -> Tensor: ...
    def _generator_derivatives(self, ratio: Tensor) -> tuple[Tensor, Tensor]: ...
    def _quick_tilt(self, losses: Tensor, base: Base, most: float, spread: float) -> Tilt | None: ...
    def _normalise(self, scores: Tensor, base: Base, start: float | None) -> Normalised: ...


def tilt_penalty(divergence: Formulas, losses: Tensor, base: Base, penalty: float, most: float, spread: float) -> Tilt:
    """The worst case that pays ``penalty`` for each unit of divergence."""
    # Measured from the loss that the threshold tends to as the penalty vanishes, scores keep their digits there.
    pivot = most if math.isinf(divergence.max_ratio) else upper_quantile(losses, base, 1 / divergence.max_ratio)
    scores = (losses - pivot).div_(penalty)
    ratios, shift = divergence._normalise(scores, base, None)
    scores.sub_(shift)
    costs = (ratios - 1) * scores / 2 if spread < NEARLY_FLAT * penalty else divergence.generator(ratios)
    return Tilt(ratios, penalty * mean_of(costs, base), pivot + penalty * shift, penalty, scores)


def tilt_ball(divergence: Formulas, losses: Tensor, base: Base, radius: float, spread: float) -> Tilt:
    """The worst case within ``radius``."""
    tail = find_tail(losses, base, divergence.max_ratio)
    costs = divergence.generator(torch.tensor(tail.ratios, dtype=torch.float64, device="cpu")).tolist()
    if spread == 0 or sum(mass * cost for mass, cost in zip(tail.masses, costs, strict=True) if mass) <= radius:
        return Tilt(tail.ratio_of(losses), 0.0, tail.boundary)

    unit = (losses - tail.boundary).div_(spread)
    mean = mean_of(unit, base)
    precision = torch.finfo(losses.dtype)
    # Exact for a chi-square ball in which every row keeps some weight.
    guess = math.sqrt(max(mean_of((unit - mean).square_(), base), precision.tiny) / (2 * radius))
    last_multiplier, last_threshold, drift = guess, mean, 0.0

    def evaluate(log_factor: float) -> Probe[Tilt]:
        nonlocal last_multiplier, last_threshold, drift
        multiplier = guess * math.exp(log_factor)
        scores = unit / multiplier
        start = (last_threshold - drift * (multiplier - last_multiplier)) / multiplier
        ratios, shift = divergence._normalise(scores, base, start)
        scores.sub_(shift)
        distance = mean_of(divergence.generator(ratios), base)
        slopes = divergence.ratio_slope(scores)
        drift = float(expect(slopes * scores, base) / expect(slopes, base))
        steepness = mean_of((scores - drift).square_().mul_(slopes), base)
        last_multiplier, last_threshold = multiplier, shift * multiplier
        # Charging for the root's last error makes the value exact to second order.
        cost = spread * multiplier * (distance - radius) if abs(distance - radius) < 0.01 * radius else 0.0
        tilt = Tilt(ratios, cost, tail.boundary + spread * last_threshold, spread * multiplier, scores)
        if distance <= 0:
            return Probe(-math.inf, math.nan, tilt)
        return Probe(math.log(distance / radius), -steepness / distance, tilt)

    reach = math.log(precision.max) / 3
    tolerance = min(32 * precision.eps * (1 + 1 / math.sqrt(radius)), 1e-3)
    return find_root(evaluate, 0.0, -reach, reach, tolerance, precision.eps)[1].found


def normalise(divergence: Formulas, scores: Tensor, base: Base, start: float | None) -> Normalised:
    """Find the shift at which the mean of ``divergence.ratio(scores - shift)`` is 1."""

    def evaluate(shift: float) -> Probe[Normalised]:
        shifted = scores - shift
        ratios = divergence.ratio(shifted)
        excess = mean_of(ratios, base) - 1
        slope = 0.0 if abs(excess) <= tolerance else -mean_of(divergence.ratio_slope(shifted), base)
        return Probe(excess, slope, Normalised(ratios, shift))

    eps = torch.finfo(scores.dtype).eps
    tolerance = 8 * eps
    if start is None or not math.isfinite(start):
        reach = math.log(divergence.max_ratio)
        start = min(max(mean_of(scores, base), -reach), reach)
    low, high = extremes(scores, base)
    left, right = find_root(evaluate, start, low, high, tolerance, eps)
    if not math.isfinite(left.value):
        raise InputError(
            f"{type(divergence).__name__}.conjugate overflows on these losses. "
            "Write it so that it holds for large arguments, for example with torch.logaddexp."
        )
    if left.value <= right.value:
        return Normalised(left.found.ratios / (1 + left.value), left.found.shift)
    # The mean jumps over 1 between two neighbouring shifts: take the mixture that meets it.
    weight = -right.value / (left.value - right.value)
    return Normalised(torch.lerp(right.found.ratios, left.found.ratios, weight), right.found.shift)
