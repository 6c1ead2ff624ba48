"""Conformal calibration: a model's errors on rows that it had not seen, for intervals, sets and forecasts."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import scipy.linalg

from seawall._core import InputError, Message, Option
from seawall._core.scores import Objective
from seawall._core.trees import StoredForest, check_doubles
from seawall.estimators.decisions import base_level, threshold_at
from seawall.subgroups import Grouping
from seawall.tabular.stages._scored_rows import Features, Predictions
from seawall.tabular.stages._stage import Layout, Stage

if TYPE_CHECKING:
    from seawall.tabular.rows import Rows

_MOST_SCORES, _MOST_IN_A_SUBGROUP = 20_000, 1000  # quantiles that are kept, so that the file stays small
_EVEN_SHARE = 0.15  # of an error's expected size, so that no interval is far too narrow


class Spread(NamedTuple):
    mean: float = 1.0  # of the errors' sizes
    power: float = 1.0  # 0 makes all rows alike
    growth: float = 0.0  # the sizes are in units of the prediction to this power, since trees cannot extrapolate

    def units(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(outputs[:, 0] ** self.growth)


class ErrorSizes(NamedTuple):
    """How large each row's error is expected to be."""

    spread: Spread = Spread()
    trees: StoredForest | None = None  # of its logarithm, from the features and the prediction

    def of(self, features: Features, outputs: np.ndarray) -> np.ndarray:
        typical = self.spread.mean * self.spread.units(outputs)
        if self.trees is None:
            return np.asarray(typical)
        relative = np.exp(self.trees.scores(np.hstack([features.for_trees, outputs]))[:, 0].clip(-30, 30))
        return np.asarray(typical * (_EVEN_SHARE + (1 - _EVEN_SHARE) * relative) ** self.spread.power)

    def modelled_losses(self, features: Features, predictions: Predictions, objective: Objective | None) -> np.ndarray:
        """Up to one factor, each row's expected loss if y depends on X as it did. No label is read."""
        if objective is None:
            return expected_cross_entropy(predictions.ordinary, predictions.outputs)
        return objective.typical_losses(predictions.outputs[:, 0], self.of(features, predictions.outputs))


class HeldOutLoss(NamedTuple):
    mean: float
    error: float  # its standard error
    modelled: float  # the same mean as the model foresaw it, without the labels
    rows: float = 0.0  # in effect; older files do not say

    @classmethod
    def of(cls, losses: np.ndarray, weights: np.ndarray, modelled: float = 0.0) -> Self:
        if not len(losses):
            return cls(0.0, 0.0, 0.0)
        base = weights / weights.sum()
        mean = float(base @ losses)
        return cls(mean, float(scipy.linalg.norm(base * (losses - mean))), modelled, float(1 / (base @ base)))


@dataclass(frozen=True, kw_only=True, eq=False)
class ConformalCalibration(Stage):
    """A conformal *score* is an error over its expected size, or 1 less the probability of the true class."""

    key = "errors"
    spread: Spread
    trees: StoredForest | None = None
    losses: HeldOutLoss
    subgroups: Grouping | None
    scores: np.ndarray  # those of all rows, and then those of each subgroup
    sizes: list[int]  # of those parts
    subgroup_losses: list[HeldOutLoss] = field(default_factory=list)  # older files have none
    # Adapting over time steers the coverage: the share of rows that may be missed is multiplied by this.
    miss_factor: float = 1.0
    adapted_until: float | None = None  # the time of the latest label; a date counts seconds

    @classmethod
    def measure(
        cls, rows: "Rows", features: Features, predictions: Predictions, sizes: ErrorSizes, grouping: Grouping | None
    ) -> Self | None:
        """From rows that the model has not seen. None if there are none, or if their losses overflow."""
        with np.errstate(all="ignore"):
            if rows.classes is None:
                scores = np.abs(rows.y - predictions.outputs[:, 0]) / sizes.of(features, predictions.outputs)
            else:
                scores = 1 - predictions.ordinary[np.arange(len(rows)), rows.y]
            losses = rows.outcomes(predictions.outputs).losses
            modelled = sizes.modelled_losses(features, predictions, rows.objective)
        if not len(rows) or not np.isfinite([scores, losses, modelled]).all():
            return None
        base = rows.sample(losses).base
        parts = [_quantiles(scores, base, _MOST_SCORES)]
        if grouping is not None and rows.subgroups is not None:
            members = rows.subgroups.members()
            for subgroup in range(len(grouping.names)):
                own = members.get(subgroup, np.empty(0, int))
                parts.append(_quantiles(scores[own], base[own], _MOST_IN_A_SUBGROUP))
        return cls(
            spread=sizes.spread,
            trees=sizes.trees,
            losses=HeldOutLoss.of(losses, base, float(base @ modelled)),
            subgroups=grouping if len(parts) > 1 else None,
            scores=np.concatenate(parts),
            sizes=list(map(len, parts)),
        ).with_subgroup_losses(rows, predictions)

    def with_subgroup_losses(self, rows: "Rows", predictions: Predictions) -> Self:
        if self.subgroups is None or rows.subgroups is None:
            return self
        sample, members = rows.sample(rows.outcomes(predictions.outputs).losses), rows.subgroups.members()
        parts = (members.get(subgroup, np.empty(0, int)) for subgroup in range(len(self.subgroups.names)))
        return replace(self, subgroup_losses=[HeldOutLoss.of(sample.losses[own], sample.base[own]) for own in parts])

    @property
    def error_sizes(self) -> ErrorSizes:
        return ErrorSizes(self.spread, self.trees)

    def thresholds(self, level: float, risk: Any) -> np.ndarray:
        """One for all rows, or one for each subgroup and a last for a row whose subgroup is not known."""
        base, by_subgroup = base_level(level, risk)
        overall, *parts = map(np.sort, np.split(self.scores, np.cumsum(self.sizes)[:-1]))
        if not by_subgroup:
            return np.array([self._threshold(overall, base)])
        if self.subgroups is None:
            raise InputError(
                Message(
                    "Coverage in each subgroup needs held-out rows of known subgroups. Fit the model with ",
                    Option("subgroups"),
                    ".",
                )
            )
        each = [self._threshold(scores, base, name) for scores, name in zip(parts, self.subgroups.names, strict=True)]
        return np.array([*each, max(each)])

    def _threshold(self, ordered: np.ndarray, level: float, subgroup: str | None = None) -> float:
        plain = threshold_at(ordered, level, subgroup)  # it refuses a level that these rows cannot give
        steered = min(1 - (1 - level) * self.miss_factor, len(ordered) / (len(ordered) + 1))
        return plain if self.miss_factor == 1 else threshold_at(ordered, steered)

    def expected_losses(self, features: Features, predictions: Predictions, objective: Objective | None) -> np.ndarray:
        """The modelled ones, scaled so that their mean on the held-out rows is the real one."""
        modelled = self.error_sizes.modelled_losses(features, predictions, objective)
        if not self.losses.modelled:
            return np.asarray(modelled + self.losses.mean)
        return np.asarray(self.losses.mean / self.losses.modelled * modelled)

    def check(self, layout: Layout) -> None:
        parts = 1 if self.subgroups is None else 1 + len(self.subgroups.names)
        is_in_range = min(*self.losses, *self.sizes) >= 0 and self.spread.mean > 0 and 0 <= self.spread.power <= 1
        is_in_range &= 0 <= self.spread.growth <= 1
        is_in_range &= self.miss_factor > 0 and all(min(each) >= 0 for each in self.subgroup_losses)
        if not is_in_range or len(self.sizes) != parts or len(self.subgroup_losses) not in (0, parts - 1):
            raise ValueError("the record of errors is out of range")
        check_doubles("scores", self.scores, (sum(self.sizes),))
        if self.trees is not None:
            self.trees.check(len(layout.encoder.categorical_for_trees) + 1, 1)


def expected_cross_entropy(true: np.ndarray, stated: np.ndarray) -> np.ndarray:
    return np.asarray(-(true * np.log(np.maximum(stated, 1e-16))).sum(1))


def _quantiles(scores: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced: as many as the rows are in effect, and so the sorted scores if they weigh alike."""
    if not len(scores):
        return np.empty(0)
    base = weights / weights.sum()
    count = min(round(1 / (base @ base)), most)
    return np.asarray(np.quantile(scores, (np.arange(count) + 0.5) / count, weights=base, method="inverted_cdf"))
