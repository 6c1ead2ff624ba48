"""Certified linear models."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from seawall.models.kinds._kind import Arrays, ModelKind, Scorer, checked_array
from seawall.tables import Encoder

# Far finer than the noise of any held-out figure.
_SEARCH_TOLERANCE = 1e-5
_RIDGE_FACTORS = (1000, 30, 1)


class Linear(ModelKind):
    name = "linear"
    streams = True

    def estimators(self) -> tuple[type, type]:
        from seawall.models.linear import DROLinearClassifier, DROLinearRegressor

        return DROLinearClassifier, DROLinearRegressor

    def encode(self, encoder: Encoder, frame: pl.DataFrame) -> Any:
        return encoder.for_linear(frame)

    def candidates(self, model: Any) -> list[dict[str, Any]]:
        ridges = {float(f"{(model.l2 or 1e-4) * factor:.12g}") for factor in _RIDGE_FACTORS} | {model.l2}
        return [{"l2": l2} for l2 in sorted(ridges, reverse=True)]

    def in_folds(self, model: Any) -> dict[str, Any]:
        return {"warm_start": True, "tol": max(model.tol, _SEARCH_TOLERANCE)}

    def arrays(self, estimator: Any) -> Arrays:
        return {
            "coef": np.array(estimator.coef_, ndmin=2, order="C"),
            "intercept": np.array(estimator.intercept_, ndmin=1),
        }

    def scorer(self, arrays: Arrays, encoder: Encoder, outputs: int) -> Scorer:
        coef = checked_array(arrays, "coef", (outputs, encoder.linear_width))
        return partial(_scores, coef, checked_array(arrays, "intercept", (outputs,)))


def _scores(coef: np.ndarray, intercept: np.ndarray, X: Any) -> np.ndarray:
    scores = np.asarray(X @ coef.T + intercept)
    return np.where(np.isfinite(scores), scores, np.nan)  # an overflow must not pass for certainty
