"""A change to the ordinary model's scores, learnt from a few new labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seawall.estimators.layers import beside
from seawall.estimators.scores import Arrays, SideTrees, checked_array
from seawall.tables import Encoder, Typed


@dataclass(frozen=True, eq=False)
class Correction:
    """A linear model of the scores and the features, each cut to its range among those labels, and a few trees."""

    bounds: np.ndarray  # of the terms: the lowest above the highest
    coef: np.ndarray  # for each output: on the terms, and on 1
    trees: SideTrees | None
    rebalancing: np.ndarray  # for each output, what keeps the classes' errors as they were under their new base rates

    def change(self, scores: np.ndarray, frame: Typed, encoder: Encoder) -> np.ndarray:
        used = np.flatnonzero(self.coef[:, :-1].any(0))
        terms = terms_of(scores, frame, encoder, used).clip(*self.bounds[:, used])
        linear = terms @ self.coef[:, used].T + self.coef[:, -1]
        return np.asarray(
            linear
            if self.trees is None
            else linear + self.trees.scores(encoder.for_trees(frame), np.column_stack([scores, np.ones(len(scores))]))
        )

    @property
    def arrays(self) -> Arrays:
        trees = {} if self.trees is None else self.trees.arrays
        return trees | {"bounds": self.bounds, "coef": self.coef, "rebalancing": self.rebalancing}

    def to_json(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_stored(cls, arrays: Arrays, encoder: Encoder, outputs: int) -> Self:
        """Raises KeyError or ValueError if it does not fit together."""
        terms, width = outputs + encoder.linear_width, len(encoder.categorical_for_trees) + outputs + 1
        return cls(
            checked_array(arrays, "bounds", (2, terms)),
            checked_array(arrays, "coef", (outputs, terms + 1)),
            SideTrees.from_stored(arrays, width, outputs) if "offset" in arrays else None,
            checked_array(arrays, "rebalancing", (outputs,)),
        )


def terms_of(scores: np.ndarray, frame: Typed, encoder: Encoder, used: Any = slice(None)) -> np.ndarray:
    terms = beside(scores, encoder.for_linear(frame))[:, used]
    return np.asarray(terms if isinstance(terms, np.ndarray) else terms.toarray())
