"""What the search, the workflow and model files ask of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from seawall.estimators.scores import Arrays
from seawall.tables import Encoder, Typed


class Scorer(Protocol):
    """A fitted model, for encoded features."""

    def scores(self, X: Any) -> np.ndarray:
        """Raw scores, shaped (rows, outputs)."""

    def contributions(self, X: Any, outputs: np.ndarray) -> Any:
        """What each encoded column adds to one output of each row."""


class ModelKind(ABC):
    name: ClassVar[str]  # in --model, the JSON and model files
    streams: ClassVar[bool] = False  # whether it can be fitted to rows on disk
    knows_features: ClassVar[bool] = False  # whether it can take a risk that needs them
    is_averaged: ClassVar[bool] = False  # with its folds' models and its `variants`

    @abstractmethod
    def estimators(self) -> tuple[type, type]:
        """The classifier and the regressor. Import them here, so that predicting needs no torch."""

    @abstractmethod
    def encode(self, encoder: Encoder, frame: Typed) -> Any:
        """The features as the estimators take them."""

    @abstractmethod
    def widths(self, encoder: Encoder) -> list[int]:
        """How many encoded columns each feature has."""

    def layout(self, encoder: Encoder) -> dict[str, Any]:
        """What an estimator must be told of the encoded columns."""
        return {}

    def candidates(self, model: Any, y: np.ndarray, weights: np.ndarray | None) -> list[dict[str, Any]]:
        """The settings to try beside the risk, from the most regularised."""
        return [{}]

    def looser(self, settings: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any] | None:
        """Less regularised settings, if there are any. ``usual`` are the last of the `candidates`.

        A robust fit must not win merely by feeling its ridge less.
        """
        return None

    def variants(self, settings: dict[str, Any]) -> list[dict[str, Any]]:
        """Other settings whose fits err differently, and so are worth averaging with."""
        return []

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
