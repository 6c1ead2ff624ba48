"""Trees, ready to predict."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import lightgbm


class Forest(NamedTuple):
    """Raw scores are ``offset + scale * booster.predict(X, raw_score=True)``."""

    booster: "lightgbm.Booster | None"  # None if no tree improved on the constant
    offset: np.ndarray
    scale: float

    def scores(self, X: Any, threads: int = 0) -> np.ndarray:
        if self.booster is None:
            return np.tile(self.offset, (X.shape[0], 1))
        raw = np.asarray(self.booster.predict(X, raw_score=True, num_threads=threads))
        return np.asarray(self.offset + self.scale * raw.reshape(X.shape[0], -1))
