"""A stored model as the stages that a table passes through."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.models.kinds import ModelKind, Scorer
from seawall.models.layers import BlindThresholds, Inputs, Layer, LossLayer, Thresholds, indicators
from seawall.models.scores import Arrays, probabilities_of
from seawall.subgroups import Attribute
from seawall.tables import Encoder, ReadingDefaults, match_labels

Wanted = TypeVar("Wanted")


@dataclass(frozen=True, eq=False)
class Predictor:
    kind: ModelKind
    arrays: Arrays
    scorer: Scorer

    @classmethod
    def of(cls, kind: ModelKind, arrays: Arrays, encoder: Encoder, classes: list[Any] | None) -> Self:
        return cls(kind, arrays, kind.scorer(arrays, encoder, len(classes) if classes and len(classes) > 2 else 1))

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind.name}


@dataclass(frozen=True)
class Frequencies:
    """The source of calibrated probabilities: this predictor, or with None the model's own before its layers."""

    predictor: Predictor | None

    @property
    def arrays(self) -> Arrays:
        return {} if self.predictor is None else self.predictor.arrays

    def to_json(self) -> dict[str, Any] | None:
        return None if self.predictor is None else self.predictor.to_json()


Stage = ReadingDefaults | Encoder | Predictor | Layer | Frequencies

LAYERS: dict[str, type[Layer]] = {layer.key: layer for layer in (Thresholds, BlindThresholds, LossLayer)}
_KEYS: dict[type, str] = {
    ReadingDefaults: "habits",
    Encoder: "encoder",
    Predictor: "estimator",
    Frequencies: "frequencies",
}
_ORDER = re.compile(f"habits encoder( estimator)+( ({'|'.join(LAYERS)}))*( frequencies)?")


def key_of(stage: Stage) -> str:
    """Its name in a file's header."""
    return stage.key if isinstance(stage, Layer) else _KEYS[type(stage)]


@dataclass(frozen=True)
class StoredModel:
    """How a table is read, how it is encoded, predictors whose raw scores are averaged, and layers on those."""

    stages: Sequence[Stage]
    target: str
    classes: list[Any] | None  # the predictors' outputs are in this order
    summary: dict[str, Any]

    def __post_init__(self) -> None:
        if not _ORDER.fullmatch(" ".join(map(key_of, self.stages))):
            raise ValueError("the stages are incomplete or out of order")
        if not all(layer.attributes.keys() <= self.encoder.features.keys() for layer in self.layers):
            raise ValueError("a layer reads a column that is no feature")

    def every(self, kind: type[Wanted]) -> list[Wanted]:
        return [stage for stage in self.stages if isinstance(stage, kind)]

    @property
    def defaults(self) -> ReadingDefaults:
        return self.every(ReadingDefaults)[0]

    @property
    def encoder(self) -> Encoder:
        return self.every(Encoder)[0]

    @property
    def layers(self) -> list[Layer]:
        return [stage for stage in self.stages if isinstance(stage, Layer)]

    def calibrated(self) -> Self:
        """The model whose probabilities are frequencies."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no probabilities. Leave --calibrated out.")
        if not (found := self.every(Frequencies)):
            raise InputError(
                "This model was saved without calibrated probabilities. Refit it with this version of seawall."
            )
        predictors = self.every(Predictor) if found[0].predictor is None else [found[0].predictor]
        return replace(self, stages=[self.defaults, self.encoder, *predictors])

    def outputs(self, frame: pl.DataFrame) -> np.ndarray:
        """For each typed row, the class probabilities or the one value. NaN where the arithmetic overflows."""
        with np.errstate(all="ignore"):
            scores = self.adjusted(self.scores(frame), frame)
            return scores if self.classes is None else probabilities_of(scores)

    def scores(self, frame: pl.DataFrame) -> np.ndarray:
        """Before the layers."""
        predictors = self.every(Predictor)
        features = {kind: kind.encode(self.encoder, frame) for kind in {each.kind for each in predictors}}
        return np.asarray(np.mean([each.scorer.scores(features[each.kind]) for each in predictors], axis=0))

    def adjusted(self, scores: np.ndarray, frame: pl.DataFrame) -> np.ndarray:
        for layer in self.layers:
            columns = {name: _spelled_as(frame[name], each) for name, each in layer.attributes.items()}
            scores = layer.apply(scores, Inputs(columns, partial(self.encoder.for_linear, frame)))
        return scores

    def contributions(self, frame: pl.DataFrame, outputs: np.ndarray) -> np.ndarray:
        """What each feature adds to one raw score of each row, before the layers."""
        parts = []
        for kind, scorer in ((each.kind, each.scorer) for each in self.every(Predictor)):
            widths = kind.widths(self.encoder)
            owners = indicators(np.repeat(np.arange(len(widths)), widths)[:, None], len(widths))
            sums = scorer.contributions(kind.encode(self.encoder, frame), outputs) @ owners
            parts.append(sums if isinstance(sums, np.ndarray) else sums.toarray())
        return np.asarray(np.mean(parts, axis=0))


def _spelled_as(column: pl.Series, attribute: Attribute) -> pl.Series:
    if column.dtype != pl.String:
        return column
    known = [value for value in attribute.values if isinstance(value, str)]
    return column.replace(match_labels(column.drop_nulls().unique().to_list(), known))
