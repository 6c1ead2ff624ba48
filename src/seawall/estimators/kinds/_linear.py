"""Certified linear models."""

from typing import Any, NamedTuple

import numpy as np

from seawall.estimators.kinds._kind import ModelKind, Scorer
from seawall.estimators.scores import Arrays, checked_array
from seawall.tables import Encoder, Typed

# Far finer than the noise of any held-out figure.
_SEARCH_TOLERANCE = 1e-5
_RIDGE_FACTORS = (1000, 30)  # on the estimator's own ridge, which is tried too
_LEAST_RIDGE_FACTOR = 1e-5  # allows two steps of a hundred below it


class Linear(ModelKind):
    name = "linear"
    streams = knows_features = True

    def estimators(self) -> tuple[type, type]:
        from seawall.estimators.linear import DROLinearClassifier, DROLinearRegressor

        return DROLinearClassifier, DROLinearRegressor

    def encode(self, encoder: Encoder, frame: Typed) -> Any:
        return encoder.for_linear(frame)

    def widths(self, encoder: Encoder) -> list[int]:
        return [feature.width for feature in encoder.features.values()]

    def candidates(self, model: Any, y: np.ndarray, weights: np.ndarray | None) -> list[dict[str, Any]]:
        usual = model.l2 or model._default_l2(y, weights)
        ridges = [float(f"{usual * factor:.12g}") for factor in _RIDGE_FACTORS] + [usual]
        if model.l2 == 0:
            ridges.append(model.l2)
        return [{"l2": l2} for l2 in ridges]

    def looser(self, settings: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any] | None:
        l2 = settings.get("l2", usual["l2"]) / 100
        return settings | {"l2": float(f"{l2:.12g}")} if l2 > _LEAST_RIDGE_FACTOR * usual["l2"] else None

    def in_folds(self, model: Any) -> dict[str, Any]:
        return {"warm_start": True, "tol": max(model.tol, _SEARCH_TOLERANCE)}

    def arrays(self, estimator: Any) -> Arrays:
        return {
            "coef": np.array(estimator.coef_, ndmin=2, order="C"),
            "intercept": np.array(estimator.intercept_, ndmin=1),
        }

    def scorer(self, arrays: Arrays, encoder: Encoder, outputs: int) -> Scorer:
        coef = checked_array(arrays, "coef", (outputs, encoder.linear_width))
        return _Terms(coef, checked_array(arrays, "intercept", (outputs,)))


class _Terms(NamedTuple):
    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, X: Any) -> np.ndarray:
        scores = np.asarray(X @ self.coef.T + self.intercept)
        return np.where(np.isfinite(scores), scores, np.nan)  # an overflow must not pass for certainty

    def contributions(self, X: Any, outputs: np.ndarray) -> Any:
        return X * self.coef[outputs]
