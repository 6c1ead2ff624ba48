"""A stored model as the stages that a table passes through."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from seawall.models.kinds import Arrays, ModelKind, Scorer
from seawall.models.scores import probabilities_of
from seawall.tables import Encoder, ReadingDefaults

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


Stage = ReadingDefaults | Encoder | Predictor

# Each stage's key in a file's header, in the order in which they must come.
STAGE_KEYS: dict[type, str] = {ReadingDefaults: "habits", Encoder: "encoder", Predictor: "estimator"}
_ORDER = re.compile("habits encoder( estimator)+")


@dataclass(frozen=True)
class StoredModel:
    """How a table is read, how it is encoded, and predictors whose raw scores are averaged."""

    stages: Sequence[Stage]
    target: str
    classes: list[Any] | None  # the predictors' outputs are in this order
    summary: dict[str, Any]

    def __post_init__(self) -> None:
        if not _ORDER.fullmatch(" ".join(STAGE_KEYS[type(stage)] for stage in self.stages)):
            raise ValueError("the stages are incomplete or out of order")

    def every(self, kind: type[Wanted]) -> list[Wanted]:
        return [stage for stage in self.stages if isinstance(stage, kind)]

    @property
    def defaults(self) -> ReadingDefaults:
        return self.every(ReadingDefaults)[0]

    @property
    def encoder(self) -> Encoder:
        return self.every(Encoder)[0]

    def outputs(self, frame: pl.DataFrame) -> np.ndarray:
        """For each typed row, the class probabilities or the one value. NaN where the arithmetic overflows."""
        predictors = self.every(Predictor)
        with np.errstate(all="ignore"):
            features = {kind: kind.encode(self.encoder, frame) for kind in {each.kind for each in predictors}}
            scores = np.mean([each.scorer(features[each.kind]) for each in predictors], axis=0)
            return scores if self.classes is None else probabilities_of(scores)
