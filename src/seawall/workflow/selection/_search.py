"""The search over risks, on a table's training rows."""

from typing import Any, Self

import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from seawall.models.kinds import ModelKind
from seawall.models.search import Data, SearchResult, search_risks
from seawall.subgroups import strata_of
from seawall.tables import Encoder
from seawall.workflow.rows import Rows
from seawall.workflow.selection._spec import FitSpec
from seawall.workflow.selection._split import inner_folds


class _Encode(TransformerMixin, BaseEstimator):
    """The encoder as a pipeline step, so that the search fits it inside each fold."""

    def __init__(self, kind: ModelKind) -> None:
        self.kind = kind

    def fit(self, frame: pl.DataFrame, y: Any = None) -> Self:
        self.encoder_ = Encoder.fit(frame)
        return self

    def transform(self, frame: pl.DataFrame) -> Any:
        return self.kind.encode_in_fold(self.encoder_, frame)


def search_kind(train: Rows, kind: ModelKind, spec: FitSpec, *, every: int = 1) -> SearchResult:
    spec.progress(f"Searching with --model {kind.name}")
    return search_risks(
        Pipeline([("encode", _Encode(kind)), ("model", new_estimator(kind, train))]),
        as_data(train),
        protect=spec.protect,
        max_mean_increase=spec.max_mean_increase,
        cv=inner_folds(train),
        risks=None if spec.risk is None else [spec.risk],
        random_state=spec.seed % 2**32,
        log=lambda line: spec.progress(f"Tried {kind.name}, {line}"),
        loosen=True,
        every=every,
    )


def new_estimator(kind: ModelKind, train: Rows) -> Any:
    return kind.estimators()[train.classes is None]()


def as_data(rows: Rows) -> Data:
    return Data(
        rows.features,
        rows.y,
        rows.weights,
        rows.subgroups,
        None if rows.groups is None else strata_of(len(rows), rows.groups),
    )
