"""A stored model as the stages that a table passes through."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar, get_args

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall._core.scores import Objective
from seawall.estimators.deployed import Correction, Errors
from seawall.estimators.kinds import ModelKind, Scorer
from seawall.estimators.layers import BlindThresholds, Inputs, Layer, LossLayer, Thresholds, indicators
from seawall.estimators.scores import Arrays, output_count, probabilities_of
from seawall.subgroups import Attribute
from seawall.tables import Encoder, Profile, StoredReadOptions, Typed, clipped, match_labels

Wanted = TypeVar("Wanted")


@dataclass(frozen=True, eq=False)
class Predictor:
    kind: ModelKind
    arrays: Arrays
    scorer: Scorer
    share: float = 1.0  # of the average, against the others'
    bounds: dict[str, list[float]] = field(default_factory=dict)  # to which some columns are cut

    @classmethod
    def of(cls, kind: ModelKind, arrays: Arrays, encoder: Encoder, classes: list[Any] | None, **options: Any) -> Self:
        return cls(kind, arrays, kind.scorer(arrays, encoder, output_count(len(classes or ()))), **options)

    def to_json(self) -> dict[str, Any]:
        options = {"share": self.share} if self.share != 1 else {}
        return {"kind": self.kind.name, **options, **({"bounds": self.bounds} if self.bounds else {})}


@dataclass(frozen=True)
class Frequencies:
    """A predictor of the ordinary model, whose probabilities are calibrated. None stands for the model's own."""

    predictor: Predictor | None

    @property
    def arrays(self) -> Arrays:
        return {} if self.predictor is None else self.predictor.arrays

    def to_json(self) -> dict[str, Any] | None:
        return None if self.predictor is None else self.predictor.to_json()


Stage = StoredReadOptions | Encoder | Predictor | Correction | Layer | Frequencies | Objective | Profile | Errors

LAYERS: dict[str, type[Layer]] = {layer.key: layer for layer in (Thresholds, BlindThresholds, LossLayer)}
_KEYS: dict[type, str] = {
    StoredReadOptions: "habits",
    Encoder: "encoder",
    Predictor: "estimator",
    Correction: "correction",
    Frequencies: "frequencies",
    Objective: "objective",
    Profile: "profile",
    Errors: "errors",
}
_ORDER = re.compile(
    f"habits encoder( estimator)+( correction)*( ({'|'.join(LAYERS)}))*( frequencies)*( objective)?( profile)?( "
    "errors)?"
)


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
        numbers = {name for name, kind in self.encoder.types.items() if kind == "number"}
        if not all(each.bounds.keys() <= numbers for each in [*self.every(Predictor), *self._ordinary_predictors]):
            raise ValueError("a predictor cuts a column that holds no numbers")
        for profile in self.every(Profile):
            if profile.columns.keys() != self.encoder.features.keys() or len(profile.base_rates) != len(
                self.classes or ()
            ):
                raise ValueError("the profile is of another table")

    def with_stages(self, *added: Stage) -> Self:
        """Each goes to its place. Of a type that can stand only once, the new one replaces the old."""
        single = tuple(type(each) for each in added if isinstance(each, Objective | Profile | Errors))
        stages, places = [*(each for each in self.stages if not isinstance(each, single)), *added], get_args(Stage)
        return replace(
            self, stages=sorted(stages, key=lambda each: [isinstance(each, kind) for kind in places].index(True))
        )

    def every(self, kind: type[Wanted]) -> list[Wanted]:
        return [stage for stage in self.stages if isinstance(stage, kind)]

    @property
    def read_options(self) -> StoredReadOptions:
        return self.every(StoredReadOptions)[0]

    @cached_property
    def encoder(self) -> Encoder:
        return self.every(Encoder)[0]

    @cached_property
    def layers(self) -> list[Layer]:
        return [stage for stage in self.stages if isinstance(stage, Layer)]

    @property
    def objective(self) -> Objective:
        """For a quantity."""
        return next(iter(self.every(Objective)), Objective())

    @property
    def _ordinary_predictors(self) -> list[Predictor]:
        return [each.predictor for each in self.every(Frequencies) if each.predictor is not None]

    def ordinary(self) -> Self:
        """Without anything that protects subgroups or the tail, as far as the file records it."""
        corrections = (replace(each, rebalancing=0 * each.rebalancing) for each in self.every(Correction))
        predictors = self._ordinary_predictors or self.every(Predictor)
        return replace(
            self, stages=[self.read_options, self.encoder, *predictors, *corrections, *self.every(Objective)]
        )

    def calibrated(self) -> Self:
        """The model whose probabilities are frequencies."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no probabilities. Leave --calibrated out.")
        if not self.every(Frequencies):
            raise InputError(
                "This model was saved without calibrated probabilities. Refit it with this version of seawall."
            )
        return self.ordinary()

    def outputs(self, frame: Typed) -> np.ndarray:
        """For each typed row, the class probabilities or the one value. NaN where the arithmetic overflows."""
        with np.errstate(all="ignore"):
            return self.outputs_of(self.adjusted(self.corrected(self.scores(frame), frame), frame))

    def both_outputs(self, frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Its own outputs and the `ordinary` model's. Predictors that the two share are run once."""
        if any([self._ordinary_predictors, self.every(Correction)]):
            return self.outputs(frame), self.ordinary().outputs(frame)
        with np.errstate(all="ignore"):
            scores = self.scores(frame)
            return self.outputs_of(self.adjusted(scores, frame)), self.outputs_of(scores)

    def outputs_of(self, scores: np.ndarray) -> np.ndarray:
        return self.objective.predictions(scores) if self.classes is None else probabilities_of(scores)

    def scores(self, frame: Typed) -> np.ndarray:
        """Before any corrections and layers."""
        return np.asarray(sum(share * each.scorer.scores(X) for each, share, X in self._encoded(frame)))

    def corrected(self, scores: np.ndarray, frame: Typed) -> np.ndarray:
        """Corrections follow the ordinary scores. A robust model's move with those, and so keep their tilt."""
        if not (corrections := self.every(Correction)):
            return scores
        before = after = self.ordinary().scores(frame) if self._ordinary_predictors else scores
        for correction in corrections:
            after = after + correction.change(after, frame, self.encoder)
        return np.asarray(scores + (after - before) + corrections[-1].rebalancing)

    def adjusted(self, scores: np.ndarray, frame: Typed) -> np.ndarray:
        for layer in self.layers:
            scores = layer.apply(scores, self.inputs(frame, layer.attributes))
        return scores

    def inputs(self, frame: Typed, attributes: Mapping[str, Attribute]) -> Inputs:
        columns = {name: _spelled_as(frame[name], each) for name, each in attributes.items() if name in frame}
        return Inputs(columns, partial(self.encoder.for_linear, frame))

    def contributions(self, frame: pl.DataFrame, outputs: np.ndarray) -> np.ndarray:
        """What each feature adds to one raw score of each row, before any corrections and layers."""
        total = np.zeros((frame.height, len(self.encoder.features)))
        for predictor, share, X in self._encoded(frame):
            widths = predictor.kind.widths(self.encoder)
            owners = indicators(np.repeat(np.arange(len(widths)), widths)[:, None], len(widths))
            sums = predictor.scorer.contributions(X, outputs) @ owners
            total += share * (sums if isinstance(sums, np.ndarray) else sums.toarray())
        return total

    def _encoded(self, frame: Typed) -> Iterator[tuple[Predictor, float, Any]]:
        predictors, features = self.every(Predictor), {}
        for each in predictors:
            if (key := (each.kind, id(each.bounds or None))) not in features:
                cut: Any = frame
                features[key] = each.kind.encode(self.encoder, clipped(cut, each.bounds) if each.bounds else frame)
            yield each, each.share / sum(other.share for other in predictors), features[key]


def _spelled_as(column: Any, attribute: Attribute) -> Any:
    known = [value for value in attribute.values if isinstance(value, str)]
    if not isinstance(column, pl.Series):  # one cell
        is_odd = isinstance(column, str) and column not in known
        return [match_labels([column], known).get(column, column) if is_odd else column]
    if column.dtype != pl.String:
        return column
    return column.replace(match_labels(column.drop_nulls().unique().to_list(), known))
