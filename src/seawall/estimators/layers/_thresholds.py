"""Decisions by subgroup. Each class's probability is multiplied by what an error on that class would cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from seawall._core import expect, expect_list
from seawall.estimators.layers._layer import Inputs, Layer, beside, floored_log_probabilities
from seawall.estimators.scores import Arrays, checked_array, raw_scores_of
from seawall.subgroups import Attribute, Grouping


@dataclass(frozen=True, eq=False)
class Thresholds(Layer):
    """The costs follow from the row's attributes."""

    key = "thresholds"
    grouping: Grouping
    target: str  # the grouping's name for the class
    class_levels: list[int]
    costs: np.ndarray  # of each subgroup; 0 for one that had no rows
    usual: np.ndarray  # in place of those, for each class and family

    def apply(self, scores: np.ndarray, inputs: Inputs) -> np.ndarray:
        costs = np.append(self.costs, 0.0)[
            subgroups_by_class(self.grouping, self.target, self.class_levels, inputs, len(scores))
        ]
        return _tilted(scores, np.where(costs > 0, costs, self.usual).sum(2))

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        return {name: each for name, each in self.grouping.attributes.items() if name != self.target}

    @property
    def arrays(self) -> Arrays:
        return {"costs": self.costs, "usual": self.usual}

    def to_json(self) -> dict[str, Any]:
        return {"subgroups": self.grouping.to_json(), "target": self.target, "class_levels": self.class_levels}

    @classmethod
    def from_stored(cls, entry: Any, arrays: Arrays, *, width: int, classes: int) -> Self:
        grouping, levels = (
            Grouping.from_json(entry["subgroups"]),
            expect_list(entry["class_levels"], int, distinct=False),
        )
        usual = checked_array(arrays, "usual", (classes, len(grouping.families)))
        if len(levels) != classes or not classes or usual.min() <= 0:
            raise ValueError("the thresholds do not fit the classes")
        return cls(
            grouping,
            expect(entry["target"], str),
            levels,
            checked_array(arrays, "costs", (len(grouping.names),)),
            usual,
        )


def subgroups_by_class(
    grouping: Grouping, target: str, class_levels: list[int], inputs: Inputs, rows: int
) -> np.ndarray:
    """The subgroups that each row would be in under each class, shaped (rows, classes, families)."""
    levels = grouping.levels(inputs.columns, without=target)
    return np.stack([grouping.assign(levels | {target: np.full(rows, level)}) for level in class_levels], axis=1)


@dataclass(frozen=True, eq=False)
class BlindThresholds(Layer):
    """The costs are expected ones. A logistic model for each part, a subgroup's rows of one class, gives its chance."""

    key = "blind_thresholds"
    coef: np.ndarray  # for each part: on the log-probabilities, the features and 1
    costs: np.ndarray  # shaped (parts, classes)

    def apply(self, scores: np.ndarray, inputs: Inputs) -> np.ndarray:
        chances = part_chances(self.coef, beside(floored_log_probabilities(scores), inputs.features()))
        return _tilted(scores, chances @ self.costs)

    @property
    def arrays(self) -> Arrays:
        return {"coef": self.coef, "costs": self.costs}

    def to_json(self) -> dict[str, Any]:
        return {"parts": len(self.coef)}

    @classmethod
    def from_stored(cls, entry: Any, arrays: Arrays, *, width: int, classes: int) -> Self:
        parts = expect(entry["parts"], int)
        if not classes:
            raise ValueError("thresholds need classes")
        return cls(
            checked_array(arrays, "coef", (parts, classes + width + 1)),
            checked_array(arrays, "costs", (parts, classes)),
        )


def part_chances(coef: np.ndarray, design: Any) -> np.ndarray:
    return np.asarray(expit(design @ coef[:, :-1].T + coef[:, -1]))


def _tilted(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return np.asarray(scores + raw_scores_of(np.log(np.maximum(costs, 1e-300))))
