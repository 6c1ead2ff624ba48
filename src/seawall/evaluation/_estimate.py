"""A risk measured on held-out rows, with its uncertainty."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.special import stdtrit

from seawall.evaluation._intervals import Z95, hall, standard_error, wilson
from seawall.risks import Mean, Risk, WorstCase, known_ambiguity, read_batch, worst_case_among
from seawall.subgroups import Membership

ENOUGH_ROWS = 30  # from here a mean's error is about normal
_FEWEST_FOR_A_TEST = 5  # on fewer, a standard error can be 0 by chance
# On fewer rows than this the data say nothing of how much worse the unseen cases are.
_ROWS_FOR_AN_UPPER_BOUND = 3
_RESAMPLES = 200  # five lie beyond each end of a 95% interval


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval.

    Attributes:
        value: The figure on these rows.
        low, high: The interval. ``high`` is infinite if the figure rests on one or two rows, or on the largest loss.
        rows: How many equally weighted rows the figure in effect rests on.
    """

    value: float
    low: float
    high: float
    rows: float

    @property
    def supported(self) -> bool:
        """Whether it rests on at least 30 rows. On fewer, trust neither the figure nor its interval."""
        return self.rows >= ENOUGH_ROWS - 1e-6


@dataclass(frozen=True)
class Sample:
    """Finite losses of rows that were drawn independently, or of independent clusters of rows."""

    losses: np.ndarray
    weights: np.ndarray | None = None  # positive
    subgroups: Membership | None = None
    clusters: np.ndarray | None = None  # codes

    def take(self, rows: np.ndarray) -> Self:
        parts = {name: getattr(self, name) for name in self.__match_args__}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def with_losses(self, losses: np.ndarray) -> Self:
        return replace(self, losses=losses)

    @cached_property
    def base(self) -> np.ndarray:
        weights = np.ones(len(self.losses)) if self.weights is None else self.weights
        return np.asarray(weights / weights.sum())

    @property
    def mean(self) -> float:
        return float(self.base @ self.losses)

    @cached_property
    def is_binary(self) -> bool:
        return bool(((self.losses == 0) | (self.losses == 1)).all())

    @cached_property
    def _cluster_positions(self) -> np.ndarray | None:
        return None if self.clusters is None else np.unique(self.clusters, return_inverse=True)[1]

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        return values if self._cluster_positions is None else np.bincount(self._cluster_positions, values)

    def effective_rows(self, probabilities: np.ndarray) -> float:
        return 1 / float(np.sum(self.by_cluster(probabilities) ** 2))

    def among_large(self, fewest_rows: int) -> Self:
        """Without the smaller subgroups, unless there are no others."""
        if self.subgroups is None or not fewest_rows or self.subgroups.totals().max() < fewest_rows:
            return self
        links = self.subgroups.links
        large = replace(self.subgroups, pairs=links[:, self.subgroups.totals()[links[0]] >= fewest_rows])
        return replace(self, subgroups=large)

    def split_by_subgroup(self) -> dict[int, "Sample"]:
        assert self.subgroups is not None
        return {code: self.take(rows) for code, rows in self.subgroups.members().items()}

    def worst_case(self, risk: Risk) -> WorstCase:
        return worst_case_among(risk, torch.tensor(self.losses), self.weights, self.subgroups)


class Gain(NamedTuple):
    """How much lower one model's risk is than another's on the same rows."""

    value: float
    error: float
    rows: float  # in effect, behind the less supported of the two risks

    @property
    def is_real(self) -> bool:
        return self.value > 0 and self.beyond_noise

    @property
    def beyond_noise(self) -> bool:
        """Two standard errors. On few rows the error is itself a guess, so there it takes Student's t at three."""
        if self.rows < _FEWEST_FOR_A_TEST - 1e-6:
            return False
        if self.rows >= ENOUGH_ROWS - 1e-6:
            return abs(self.value) > 2 * self.error
        return abs(self.value) > float(stdtrit(max(self.rows - 1, 1), NormalDist().cdf(3))) * self.error


def estimate(sample: Sample, risk: Risk, z: float = Z95, *, binary: bool | None = None) -> Estimate:
    """The risk with its interval. ``binary`` says that a loss can only be 0 or 1; None looks at the losses."""
    binary = sample.is_binary if binary is None else binary
    ambiguity, (value, rows, errors) = known_ambiguity(risk), _measure(sample, risk)
    if ambiguity is None or errors is None:
        low, high = _resampled_interval(sample, risk)
    elif ambiguity.is_plain_maximum or (risk._uses_subgroups and np.ptp(sample.losses) == 0):
        low, high, rows = _subgroup_interval(sample, risk, binary)
    elif binary and not risk._uses_subgroups:
        low, high, rows = _binary_interval(sample, risk, z)
    else:
        low, high = hall(value, sample.by_cluster(errors), z)
    rests_on_largest = ambiguity is not None and ambiguity.rests_on_largest
    if not binary and (rows < _ROWS_FOR_AN_UPPER_BOUND - 1e-6 or rests_on_largest):
        high = math.inf
    floor = 0.0 if sample.losses.min() >= 0 else -math.inf
    return Estimate(value, min(max(low, floor), value), max(high, value), rows)


def mean_estimate(sample: Sample, *, rate: bool = False) -> Estimate | None:
    """The mean of values of either sign, or of a ``rate``'s 0 and 1. None if there are no rows."""
    if not len(sample.losses):
        return None
    value, rows = sample.mean, sample.effective_rows(sample.base)
    low, high = (
        _rate_interval(sample, Z95) if rate else hall(value, sample.by_cluster(sample.base * (sample.losses - value)))
    )
    return Estimate(min(value, 1.0) if rate else value, low, high, rows)


def paired_gain(before: Sample, after: Sample, risk: Risk) -> Gain:
    """The two models' errors are mostly shared, so their difference is known far better than either risk."""
    first, second = _measure(before, risk), _measure(after, risk)
    assert first.errors is not None
    error = standard_error(before.by_cluster(first.errors - second.errors))
    return Gain(first.value - second.value, error, min(first.rows, second.rows))


class _Measured(NamedTuple):
    value: float
    rows: float  # in effect
    errors: np.ndarray | None  # each row's share of the sampling error; None for a risk known only by its worst case


def _measure(sample: Sample, risk: Risk) -> _Measured:
    if type(risk) is Mean:  # without torch, whose overhead adds up over thousands of subgroups
        value = sample.mean if np.ptp(sample.losses) else float(sample.losses[0])  # without rounding
        return _Measured(value, sample.effective_rows(sample.base), sample.base * (sample.losses - value))
    ambiguity = known_ambiguity(risk)
    if ambiguity is None:
        worst = sample.worst_case(risk)
        return _Measured(float(worst.value), sample.effective_rows(worst.probabilities.numpy()), None)
    losses, base, labels, *_ = read_batch(
        sample.losses, sample.weights, sample.subgroups if risk._uses_subgroups else None
    )
    tilt, masses = ambiguity.weigh_rows(losses, base, labels)
    errors = ambiguity.errors(losses, torch.from_numpy(sample.base), labels, tilt, masses).numpy()
    return _Measured(float((masses * losses).sum() - tilt.cost), sample.effective_rows(masses.numpy()), errors)


def _binary_interval(sample: Sample, risk: Risk, z: float) -> tuple[float, float, float]:
    """The risk of 0/1 losses is an increasing function of their rate, which all rows measure."""
    low, high = _rate_interval(sample, z)
    if type(risk) is not Mean:
        low, high = (float(risk([0.0, 1.0], sample_weight=[1 - rate, rate])) for rate in (low, high))
    return low, high, sample.effective_rows(sample.base)


def _rate_interval(sample: Sample, z: float) -> tuple[float, float]:
    rate = min(float(np.sum(sample.base * sample.losses)), 1.0)
    count = sample.effective_rows(sample.base)
    if sample.weights is not None or sample.clusters is not None:
        # As many independent trials as would give the same variance.
        variance = float(np.sum(sample.by_cluster(sample.base * (sample.losses - rate)) ** 2))
        count = min(rate * (1 - rate) / variance, len(sample.losses)) if variance > 0 and 0 < rate < 1 else count
    return wilson(rate, count, z)


def _subgroup_interval(sample: Sample, risk: Risk, binary: bool) -> tuple[float, float, float]:
    """The risk of the subgroups' own bounds. Any contender may lie high by chance, so the lower ones are widened."""
    parts = list(sample.split_by_subgroup().values())
    counts = [len(part.losses) if part.weights is None else part.weights.sum() for part in parts]
    means = [estimate(part, Mean(), binary=binary) for part in parts]
    floor = max(mean.low for mean in means)
    z = NormalDist().inv_cdf(1 - 0.025 / sum(mean.high >= floor for mean in means))
    lows = [estimate(part, Mean(), z, binary=binary).low for part in parts]

    def risk_of(bounds: list[float]) -> float:
        finite = all(map(math.isfinite, bounds))
        return float(risk(bounds, sample_weight=counts, subgroups=torch.arange(len(bounds)))) if finite else max(bounds)

    return risk_of(lows), risk_of([mean.high for mean in means]), max(means, key=lambda mean: mean.value).rows


def _resampled_interval(sample: Sample, risk: Risk) -> tuple[float, float]:
    """A percentile bootstrap, for a risk that is known only by its worst case."""
    rng, values = np.random.default_rng(0), []
    units = np.arange(len(sample.losses)) if sample._cluster_positions is None else sample._cluster_positions
    count = int(units.max()) + 1
    for _ in range(_RESAMPLES):
        repeats = np.bincount(rng.integers(count, size=count), minlength=count)[units]
        values.append(float(sample.take(np.repeat(np.arange(len(units)), repeats)).worst_case(risk).value))
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
