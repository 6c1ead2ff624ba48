"""A few trees beside a model, which read its scores as well as its features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seawall._core import load_lightgbm
from seawall.estimators.scores._arrays import Arrays, checked_array
from seawall.estimators.scores._forest import Forest
from seawall.estimators.scores._tree_arrays import arrays_of, text_of


@dataclass(frozen=True, eq=False)
class SideTrees:
    """They are checked at once, and LightGBM is loaded only if they are used."""

    arrays: Arrays
    text: str | None

    @classmethod
    def of(cls, forest: Forest, width: int) -> Self:
        return cls.from_stored(arrays_of_forest(forest), width, len(forest.offset))

    @classmethod
    def from_stored(cls, arrays: Arrays, width: int, outputs: int) -> Self:
        checked_array(arrays, "offset", (outputs,))
        checked_array(arrays, "scale", (1,))
        return cls(arrays, text_of(arrays, width, outputs))

    @cached_property
    def forest(self) -> Forest:
        booster = None if self.text is None else load_lightgbm().Booster(model_str=self.text)
        return Forest(booster, self.arrays["offset"], float(self.arrays["scale"][0]), "leaf_count" in self.arrays)

    def scores(self, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.forest.scores(np.hstack([features, scores]))


def arrays_of_forest(forest: Forest) -> Arrays:
    trees = arrays_of("" if forest.booster is None else forest.booster.model_to_string())
    return {"offset": forest.offset, "scale": np.array([forest.scale], dtype=np.float64), **trees}
