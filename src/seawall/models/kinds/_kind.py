"""What the search, the workflow and model files ask of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from seawall.tables import Encoder

Arrays = dict[str, np.ndarray]
Scorer = Callable[[Any], np.ndarray]  # from encoded features to raw scores, shaped (rows, outputs)


class ModelKind(ABC):
    name: ClassVar[str]  # in --model, the JSON and model files
    streams: ClassVar[bool] = False  # whether it can be fitted to rows on disk

    @abstractmethod
    def estimators(self) -> tuple[type, type]:
        """The classifier and the regressor. Import them here, so that predicting needs no torch."""

    @abstractmethod
    def encode(self, encoder: Encoder, frame: pl.DataFrame) -> Any:
        """The features as the estimators take them."""

    def encode_in_fold(self, encoder: Encoder, frame: pl.DataFrame) -> Any:
        """The same for an estimator that is not told the `layout`."""
        return self.encode(encoder, frame)

    def layout(self, encoder: Encoder) -> dict[str, Any]:
        """What an estimator must be told of the encoded columns."""
        return {}

    def candidates(self, model: Any) -> list[dict[str, Any]]:
        """The settings to try beside the risk, from the most regularised."""
        return [{}]

    def in_folds(self, model: Any) -> dict[str, Any]:
        """Settings that make the fits of a search cheaper."""
        return {}

    def stops_early(self, model: Any) -> bool:
        """Whether its ``fit`` should get a fold's held-out rows as ``validation``."""
        return False

    def in_refit(self, models: Sequence[Any], growth: Sequence[float]) -> dict[str, Any]:
        """What the folds' models teach a fit to ``growth`` times as many rows as each had."""
        return {}

    @abstractmethod
    def arrays(self, estimator: Any) -> Arrays:
        """What prediction needs. The risk is not needed, so a user's own divergence is no obstacle."""

    @abstractmethod
    def scorer(self, arrays: Arrays, encoder: Encoder, outputs: int) -> Scorer:
        """Raises KeyError or ValueError if the arrays, which may come from any file, do not fit together."""


def checked_array(arrays: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite doubles in the shape {shape}")
    return array
