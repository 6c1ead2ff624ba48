"""Trees, ready to predict."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seawall._core import InputError, safe_threads

if TYPE_CHECKING:
    import lightgbm


_WIDE = 200


def is_wide(features: int, outputs: int) -> bool:
    """Whether trees are slow for their many features or classes. Each class has its own."""
    return features * outputs >= _WIDE


class Forest(NamedTuple):
    """Raw scores are ``offset + scale * booster.predict(X, raw_score=True)``."""

    booster: "lightgbm.Booster | None"  # None if no tree improved on the constant
    offset: np.ndarray
    scale: float
    has_counts: bool = True  # of the training rows in each leaf, which contributions need

    def scores(self, X: Any, threads: int = 0) -> np.ndarray:
        if self.booster is None:
            return np.tile(self.offset, (X.shape[0], 1))
        raw = np.asarray(self.booster.predict(X, raw_score=True, num_threads=safe_threads(threads)))
        return np.asarray(self.offset + self.scale * raw.reshape(X.shape[0], -1))

    def contributions(self, X: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """LightGBM's Shapley values."""
        if not self.has_counts:
            raise InputError("These trees were saved without what --explain needs. Refit the model with this version.")
        if self.booster is None:
            return np.zeros(X.shape)
        values = np.asarray(self.booster.predict(X, pred_contrib=True, num_threads=safe_threads(0)))
        return np.asarray(self.scale * values.reshape(len(X), len(self.offset), -1)[np.arange(len(X)), outputs, :-1])
