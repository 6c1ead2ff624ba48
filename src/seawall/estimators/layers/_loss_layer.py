"""A linear model on another model's scores and the subgroups, for the worst subgroup's loss."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seawall.estimators.layers._layer import Inputs, Layer, beside, floored_log_probabilities, indicators
from seawall.estimators.scores import Arrays, checked_array, output_count
from seawall.subgroups import Attribute, Grouping

# A ridge holds the subgroups' own slopes back most, and the common one hardly at all.
_SCORE_WEIGHT, _PRODUCT_WEIGHT = 10.0, 0.3


@dataclass(frozen=True, eq=False)
class LossLayer(Layer):
    key = "loss_layer"
    grouping: Grouping | None  # of the attributes alone
    units: np.ndarray  # the centre and the scale of the scores
    coef: np.ndarray  # for each output: on the terms, and on 1
    gap: float | None = None  # certified when it was fitted, and not stored

    def apply(self, scores: np.ndarray, inputs: Inputs) -> np.ndarray:
        terms = layer_terms(self.grouping, (scores - self.units[0]) / self.units[1], inputs)
        return np.asarray(self.units[0] + self.units[1] * (terms @ self.coef[:, :-1].T + self.coef[:, -1]))

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        return {} if self.grouping is None else self.grouping.attributes

    @property
    def arrays(self) -> Arrays:
        return {"units": self.units, "coef": self.coef}

    def to_json(self) -> dict[str, Any]:
        return {"subgroups": self.grouping and self.grouping.to_json()}

    @classmethod
    def from_stored(cls, entry: Any, arrays: Arrays, *, width: int, classes: int) -> Self:
        grouping = None if entry["subgroups"] is None else Grouping.from_json(entry["subgroups"])
        outputs, subgroups = output_count(classes), len(grouping.names) if grouping else 0
        terms = outputs + subgroups * (2 if outputs == 1 else 1)
        return cls(grouping, checked_array(arrays, "units", (2,)), checked_array(arrays, "coef", (outputs, terms + 1)))


def layer_terms(grouping: Grouping | None, scores: np.ndarray, inputs: Inputs) -> Any:
    """The scores, an indicator for each subgroup and, of a single score, its product with each."""
    scores = scores if scores.shape[1] == 1 else floored_log_probabilities(scores)
    if grouping is None:
        return _SCORE_WEIGHT * scores
    members = indicators(grouping.assign(grouping.levels(inputs.columns)), len(grouping.names))
    products = [members * (_PRODUCT_WEIGHT * scores)] if scores.shape[1] == 1 else []
    return beside(_SCORE_WEIGHT * scores, members, *products)
