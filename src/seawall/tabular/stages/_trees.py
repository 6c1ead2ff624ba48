"""Boosted trees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seawall._core.scores import OBJECTIVES, Objective
from seawall._core.trees import StoredForest
from seawall.tables import Encoder
from seawall.tabular.stages._predictor import Predictor, sum_by_feature
from seawall.tabular.stages._stage import Layout

_RANDOM_ROUNDS = 1.6  # as a multiple of the usual trees' rounds, since a random split gains less


@dataclass(frozen=True, kw_only=True, eq=False)
class Trees(Predictor):
    kind = "trees"
    encoding = "for_trees"
    objectives = OBJECTIVES
    is_automatic = is_averaged = True

    trees: StoredForest

    @classmethod
    def estimator(cls, objective: Objective | None, encoder: Encoder) -> Any:
        from seawall.estimators.boosting import DROBoostingClassifier, DROBoostingRegressor

        if objective is None:
            return DROBoostingClassifier(categorical_features=encoder.categorical_for_trees)
        return DROBoostingRegressor(categorical_features=encoder.categorical_for_trees, **objective.settings)

    @classmethod
    def from_estimator(cls, estimator: Any) -> Self:
        return cls(trees=StoredForest.of(estimator._forest))

    @classmethod
    def variants(cls, settings: dict[str, Any]) -> list[dict[str, Any]]:
        """Random splits give smoother functions, which go less wrong where rows were few."""
        return [settings | {"extra_trees": True, "n_estimators": round(_RANDOM_ROUNDS * settings["n_estimators"])}]

    def scores(self, X: Any) -> np.ndarray:
        return self.trees.scores(X)

    def contributions(self, X: Any, outputs: np.ndarray, owners: np.ndarray) -> np.ndarray:
        return sum_by_feature(self.trees.contributions(X, outputs), owners)

    def check(self, layout: Layout) -> None:
        super().check(layout)
        self.trees.check(len(layout.encoder.categorical_for_trees), layout.outputs)
