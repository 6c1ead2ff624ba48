"""The search over risks, on a table's training rows."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from seawall.estimators.base import stratified_folds
from seawall.estimators.kinds import ModelKind
from seawall.estimators.scores import output_count
from seawall.estimators.search import Data, SearchResult, search_risks
from seawall.risks import Mean
from seawall.subgroups import strata_of
from seawall.tables import Encoder
from seawall.tabular.rows import Rows, sampled
from seawall.tabular.selection._spec import FitSpec
from seawall.tabular.selection._split import FOLDS, Split, inner_folds

_SCREENED_ROWS = 50_000  # as many as a search takes


class _Encode(TransformerMixin, BaseEstimator):
    """The encoder as a pipeline step, so that the search fits it inside each fold."""

    def __init__(self, kind: ModelKind) -> None:
        self.kind = kind

    def fit(self, frame: pl.DataFrame, y: Any = None) -> Self:
        self.encoder_ = Encoder.fit(frame)
        return self

    def transform(self, frame: pl.DataFrame) -> Any:
        return self.kind.encode(self.encoder_, frame)


def search_kind(
    train: Rows, shared: Callable[[], Encoder], kind: ModelKind, spec: FitSpec, **options: Any
) -> SearchResult:
    spec.progress(f"Searching by cross-validation: {kind.name}")
    estimator, data = new_estimator(kind, train), as_data(train)
    if kind.is_averaged:  # its folds' models are kept, so they must share the final encoder
        estimator, data = estimator.set_params(**kind.layout(shared())), data._replace(X=kind.encode(shared(), data.X))
    else:
        estimator = Pipeline([("encode", _Encode(kind)), ("model", estimator)])
    return search_risks(
        estimator,
        data,
        protect=spec.protect,
        max_mean_increase=spec.max_mean_increase,
        cv=inner_folds(train),
        risks=None if spec.risk is None else [spec.risk],
        random_state=spec.seed % 2**32,
        log=lambda line: spec.progress(f"Tried {kind.name}, {line}"),
        loosen=True,
        **options,
    )


def new_estimator(kind: ModelKind, train: Rows) -> Any:
    return kind.estimators()[train.classes is None](**(train.objective.settings if train.objective else {}))


def fitted(kind: ModelKind, params: dict[str, Any], rows: Rows, encoder: Encoder) -> Any:
    estimator = new_estimator(kind, rows).set_params(**params, **kind.layout(encoder))
    return estimator.fit(kind.encode(encoder, rows.features), rows.y, **as_data(rows).fit_arguments(params["risk"]))


def fold_scores(
    kind: ModelKind, params: dict[str, Any], rows: Rows, encoder: Encoder, folds: Iterable[Split]
) -> np.ndarray:
    """Raw scores from models that did not see the row. NaN where there is none, as when a fold lacks a class."""
    classes = len(rows.classes or ())
    scores = np.full((len(rows), output_count(classes)), np.nan)
    for train, held in folds:
        if len(held) and len(np.unique(rows.y[train])) >= max(classes, 2):
            with warnings.catch_warnings(action="ignore"):  # the final fit gives any warning that matters
                model = fitted(kind, params, rows.take(train), encoder)
            scores[held] = model._scores(kind.encode(encoder, rows.features[held]))
    return scores


def loss_on_one_fold(kind: ModelKind, rows: Rows, encoder: Encoder, seed: int) -> float:
    """The ordinary model's held-out mean loss; NaN if the fold lacks a class."""
    rows = sampled(rows, _SCREENED_ROWS, seed)
    train, held = random_folds(rows, seed)[0]
    scores, rows = fold_scores(kind, {"risk": Mean()}, rows, encoder, [(train, held)])[held], rows.take(held)
    if not len(held) or np.isnan(scores).any():
        return math.nan
    return float(np.average(rows.outcomes(rows.outputs(scores)).losses, weights=rows.weights))


def random_folds(rows: Rows, seed: int) -> list[Split]:
    strata = strata_of(len(rows), rows.y if rows.classes else None)
    return stratified_folds(strata, FOLDS, np.random.default_rng(seed), rows.groups)


def as_data(rows: Rows) -> Data:
    return Data(
        rows.features,
        rows.y,
        rows.weights,
        rows.subgroups,
        None if rows.groups is None else strata_of(len(rows), rows.groups),
    )
