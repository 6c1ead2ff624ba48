"""Boosted trees."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from seawall.models.kinds._kind import ModelKind, Scorer
from seawall.models.scores import Arrays, Forest, arrays_of, checked_array, load_lightgbm, text_of
from seawall.tables import Encoder


class Trees(ModelKind):
    name = "trees"

    def estimators(self) -> tuple[type, type]:
        from seawall.models.boosting import DROBoostingClassifier, DROBoostingRegressor

        return DROBoostingClassifier, DROBoostingRegressor

    def encode(self, encoder: Encoder, frame: pl.DataFrame) -> Any:
        return encoder.for_trees(frame)

    def widths(self, encoder: Encoder) -> list[int]:
        return [len(feature.categorical) for feature in encoder.features.values()]

    def encode_in_fold(self, encoder: Encoder, frame: pl.DataFrame) -> Any:
        """Typed columns tell the trees which are levels, however this fold's encoder lays them out."""
        levels = pl.col([f"column_{at}" for at, is_level in enumerate(encoder.categorical_for_trees) if is_level])
        return pl.DataFrame(self.encode(encoder, frame), orient="row").with_columns(
            levels.fill_nan(None).cast(pl.Int64).cast(pl.String)
        )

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
        booster, offset, scale, _ = estimator._forest
        trees = arrays_of("" if booster is None else booster.model_to_string())
        return {"offset": offset, "scale": np.array([scale], dtype=np.float64), **trees}

    def scorer(self, arrays: Arrays, encoder: Encoder, outputs: int) -> Scorer:
        text = text_of(arrays, len(encoder.categorical_for_trees), outputs)
        offset, scale = checked_array(arrays, "offset", (outputs,)), checked_array(arrays, "scale", (1,))
        return Forest(
            None if text is None else load_lightgbm().Booster(model_str=text),
            offset,
            float(scale[0]),
            "leaf_count" in arrays,
        )
