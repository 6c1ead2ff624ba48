"""What rows that a model had not seen showed of its errors: for intervals, sets and forecasts of its loss."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seawall._core import InputError, expect, expect_list
from seawall.estimators.deployed._conformal import base_level, threshold_at
from seawall.estimators.layers import Inputs, subgroups_by_class
from seawall.estimators.scores import Arrays, SideTrees, checked_array
from seawall.subgroups import Grouping, Membership

_MOST_SCORES, _MOST_IN_A_SUBGROUP = 20_000, 1000
_EVEN_SHARE = 0.15  # of a spread, so that no interval is far too narrow


@dataclass(frozen=True, eq=False)
class Spread:
    """How large a row's error is expected to be."""

    mean: float = 1.0
    trees: SideTrees | None = None  # of its logarithm
    power: float = 1.0  # 0 makes all rows alike

    def of(self, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if self.trees is None:
            return np.full(len(scores), self.mean)
        relative = np.exp(self.trees.scores(features, scores)[:, 0].clip(-30, 30))
        return np.asarray(self.mean * (_EVEN_SHARE + (1 - _EVEN_SHARE) * relative) ** self.power)


@dataclass(frozen=True, eq=False)
class Errors:
    """A *score* is an error over its spread, or 1 less the calibrated probability of the true class."""

    spread: Spread
    scores: np.ndarray  # sorted
    loss: float  # the model's mean loss on those rows
    loss_error: float  # its standard error
    modelled_loss: float  # the same as the model foresaw it, without their labels
    grouping: Grouping | None = None
    by_subgroup: tuple[np.ndarray, ...] = ()

    def with_scores(
        self, scores: np.ndarray, weights: np.ndarray | None, grouping: Grouping | None, members: Membership | None
    ) -> Self:
        weights = np.ones(len(scores)) if weights is None else weights
        own = replace(self, scores=_summary(scores, weights, _MOST_SCORES), grouping=None, by_subgroup=())
        if grouping is None or members is None:
            return own
        parts = map(members.members().get, range(len(grouping.names)))
        summaries = (
            np.empty(0) if rows is None else _summary(scores[rows], weights[rows], _MOST_IN_A_SUBGROUP)
            for rows in parts
        )
        return replace(own, grouping=grouping, by_subgroup=tuple(summaries))

    def thresholds(self, level: float, risk: Any) -> np.ndarray:
        """One for all rows, or one for each subgroup and a last for a row whose subgroup is not known."""
        base, by_subgroup = base_level(level, risk)
        if not by_subgroup:
            return np.array([threshold_at(self.scores, base)])
        if self.grouping is None:
            raise InputError(
                "Coverage in each subgroup needs held-out rows of known subgroups. Fit the model with --subgroups."
            )
        each = [
            threshold_at(scores, base, name) for scores, name in zip(self.by_subgroup, self.grouping.names, strict=True)
        ]
        return np.array([*each, max(each)])

    def for_rows(
        self, thresholds: np.ndarray, target: str, classes: list[Any] | None, inputs: Inputs, rows: int
    ) -> np.ndarray:
        """For each row and class, the largest threshold of the subgroups that it would be in."""
        known = {*inputs.columns, *[target] * (classes is not None)}
        if len(thresholds) == 1 or self.grouping is None or not self.grouping.attributes.keys() <= known:
            return np.full((rows, 1), thresholds[-1])
        attribute = self.grouping.attributes.get(target)
        levels = [0] if attribute is None else attribute.levels(classes).tolist()
        return np.asarray(thresholds[subgroups_by_class(self.grouping, target, levels, inputs, rows)].max(2))

    @property
    def arrays(self) -> Arrays:
        trees = {} if self.spread.trees is None else self.spread.trees.arrays
        return trees | {"scores": np.concatenate([self.scores, *self.by_subgroup])}

    def to_json(self) -> dict[str, Any]:
        return {
            "spread": [self.spread.mean, self.spread.power],
            "losses": [self.loss, self.loss_error, self.modelled_loss],
            "sizes": [len(each) for each in (self.scores, *self.by_subgroup)],
            "subgroups": self.grouping and self.grouping.to_json(),
        }

    @classmethod
    def from_stored(cls, entry: Any, arrays: Arrays, *, width: int) -> Self:
        """Raises KeyError or ValueError if it does not fit together."""
        (mean, power), (loss, error, modelled) = (
            expect_list(expect(entry, dict)[key], float, distinct=False) for key in ("spread", "losses")
        )
        sizes = expect_list(entry["sizes"], int, distinct=False)
        grouping = None if entry["subgroups"] is None else Grouping.from_json(entry["subgroups"])
        if (
            min(loss, error, modelled, power, *sizes) < 0
            or mean <= 0
            or power > 1
            or len(sizes) != 1 + len(grouping.names if grouping else ())
        ):
            raise ValueError("the record of errors is out of range")
        scores, *parts = map(np.sort, np.split(checked_array(arrays, "scores", (sum(sizes),)), np.cumsum(sizes)[:-1]))
        trees = SideTrees.from_stored(arrays, width + 1, 1) if "offset" in arrays else None
        return cls(Spread(mean, trees, power), scores, loss, error, modelled, grouping, tuple(parts))


def _summary(scores: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced quantiles: as many as the rows are in effect, and so the sorted scores if they weigh alike."""
    base = weights / weights.sum()
    count = min(round(1 / (base @ base)), most)
    return np.asarray(np.quantile(scores, (np.arange(count) + 0.5) / count, weights=base, method="inverted_cdf"))
