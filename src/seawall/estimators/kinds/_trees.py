"""Boosted trees."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from seawall.estimators.kinds._kind import ModelKind, Scorer
from seawall.estimators.scores import Arrays, SideTrees, arrays_of_forest
from seawall.tables import Encoder, Typed

_RANDOM_ROUNDS = 1.6  # as a multiple of the usual trees'


class Trees(ModelKind):
    name = "trees"
    is_averaged = True

    def estimators(self) -> tuple[type, type]:
        from seawall.estimators.boosting import DROBoostingClassifier, DROBoostingRegressor

        return DROBoostingClassifier, DROBoostingRegressor

    def encode(self, encoder: Encoder, frame: Typed) -> Any:
        return encoder.for_trees(frame)

    def widths(self, encoder: Encoder) -> list[int]:
        return [len(feature.categorical) for feature in encoder.features.values()]

    def variants(self, settings: dict[str, Any]) -> list[dict[str, Any]]:
        """Random splits give smoother functions, which go less wrong where rows were few."""
        return [settings | {"extra_trees": True, "n_estimators": round(_RANDOM_ROUNDS * settings["n_estimators"])}]

    def layout(self, encoder: Encoder) -> dict[str, Any]:
        return {"categorical_features": encoder.categorical_for_trees}

    def stops_early(self, model: Any) -> bool:
        return bool(model.early_stopping)

    def in_refit(self, models: Sequence[Any], growth: Sequence[float]) -> dict[str, Any]:
        """The number of rounds, so that no rows need be held out. More rows bear more before they overfit."""
        rounds = np.mean([model.n_iter_ * math.sqrt(factor) for model, factor in zip(models, growth, strict=True)])
        settings = {"early_stopping": False, "n_estimators": min(max(round(rounds), 1), models[0].n_estimators)}
        return settings if self.stops_early(models[0]) else {}

    def arrays(self, estimator: Any) -> Arrays:
        return arrays_of_forest(estimator._forest)

    def scorer(self, arrays: Arrays, encoder: Encoder, outputs: int) -> Scorer:
        return SideTrees.from_stored(arrays, len(encoder.categorical_for_trees), outputs).forest
