"""Choosing the kind of model and the risk on the training rows, and fitting the winner and its ordinary twin."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from seawall.models.boosting import DROBoostingClassifier, DROBoostingRegressor
from seawall.models.linear import DROLinearClassifier, DROLinearRegressor
from seawall.models.search import Data, RobustnessSearchCV, Trial, is_balancing, within_budget
from seawall.report import Candidate
from seawall.risks import Mean, Risk
from seawall.tables import Encoder
from seawall.workflow.predict import estimator_features
from seawall.workflow.rows import Log, Rows
from seawall.workflow.selection._split import inner_folds

KINDS = ("linear", "trees")


class Selection(NamedTuple):
    kind: str
    encoder: Encoder
    ordinary: Any
    robust: Any
    candidates: list[Candidate]


class Choice(NamedTuple):
    """The kind of model, and the settings of the two to fit."""

    kind: str
    ordinary: dict[str, Any]
    robust: dict[str, Any]
    candidates: list[Candidate]

    def fitted(self, encoder: Encoder, fit: Callable[[dict[str, Any]], Any]) -> Selection:
        first = fit(self.ordinary)
        second = first if self.robust == self.ordinary else fit(self.robust)
        return Selection(self.kind, encoder, first, second, self.candidates)


class _Encode(TransformerMixin, BaseEstimator):
    """The encoder as a pipeline step, so that the search fits it inside each fold."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def fit(self, frame: pl.DataFrame, y: Any = None) -> Self:
        self.encoder_ = Encoder.fit(frame)
        return self

    def transform(self, frame: pl.DataFrame) -> Any:
        features = estimator_features(self.encoder_, self.kind, frame)
        if self.kind == "linear":
            return features
        # Typed columns tell the trees which are levels, however this fold's encoder lays them out.
        levels = [f"column_{index}" for index, is_level in enumerate(self.encoder_.categorical_for_trees) if is_level]
        return pl.DataFrame(features, orient="row").with_columns(
            pl.col(levels).fill_nan(None).cast(pl.Int64).cast(pl.String)
        )


def choose(train: Rows, *, model: str, risk: Risk | None, settings: dict[str, Any], progress: Log) -> Choice:
    """``risk`` is the user's own choice, if any. ``settings`` go to the search."""
    kinds = KINDS if model == "auto" else (model,)
    if model == "linear" and risk is not None:  # nothing is left to choose
        return Choice(model, {"risk": Mean()}, {"risk": risk}, [])
    searches = {kind: _search(train, kind, risk, settings, progress) for kind in kinds}
    winners = {
        kind: search.best_index_ if risk is None else _best_under(search, risk) for kind, search in searches.items()
    }
    trials = {kind: searches[kind]._trials[index] for kind, index in winners.items()}
    # The budget is measured from the better ordinary model, or a poor kind could win by predicting flatly.
    reference = min(
        (each._trials[each.ordinary_index_] for each in searches.values()), key=lambda trial: trial.mean_loss
    )
    eligible = [
        kind for kind in kinds if risk is not None or within_budget(trials[kind], reference, searches[kind]._budget)
    ]
    kind = min(eligible, key=lambda kind: _figure(trials[kind], risk))
    search = searches[kind]
    candidates = [
        _candidate(name, each, index, winners[kind] if name == kind else None)
        for name, each in searches.items()
        for index in range(len(each._trials))
    ]
    ordinary, robust = (search._refit_params(index) for index in (search.ordinary_index_, winners[kind]))
    return Choice(kind, ordinary, robust, candidates)


def new_estimator(train: Rows, kind: str) -> Any:
    if kind == "linear":
        return DROLinearRegressor() if train.classes is None else DROLinearClassifier()
    return DROBoostingRegressor() if train.classes is None else DROBoostingClassifier()


def _search(train: Rows, kind: str, risk: Risk | None, settings: dict[str, Any], progress: Log) -> RobustnessSearchCV:
    search = RobustnessSearchCV(
        Pipeline([("encode", _Encode(kind)), ("model", new_estimator(train, kind))]),
        cv=inner_folds(train),
        risks=None if risk is None else [risk],
        log=lambda line: progress(f"Tried {kind}, {line}"),
        **settings,
    )
    progress(f"Searching with --model {kind}")
    search._search(train.features, train.y, train.weights, train.subgroups, train.ids)
    return search


def _best_under(search: RobustnessSearchCV, risk: Risk) -> int:
    """The best ridge for the user's own risk."""
    indices = [index for index, trial in enumerate(search._trials) if trial.params["risk"] == risk]
    return min(indices, key=lambda index: _figure(search._trials[index], risk))


def _figure(trial: Trial, risk: Risk | None) -> float:
    return trial.protected_loss if risk is None else float(trial.sample.worst_case(risk).value)


def _candidate(kind: str, search: RobustnessSearchCV, index: int, chosen: int | None) -> Candidate:
    trial = search._trials[index]
    roles = {
        "ordinary": chosen is not None and index == search.ordinary_index_,
        "chosen": index == chosen,
        "over budget": not within_budget(trial, search._trials[search.ordinary_index_], search._budget),
    }
    risk = "balanced subgroups" if is_balancing(trial) else repr(trial.params["risk"])
    role = ", ".join(name for name, holds in roles.items() if holds)
    return Candidate(kind, risk, trial.params.get("l2"), trial.mean_loss, trial.protected_loss, role)


def fit_pair(train: Rows, choice: Choice, progress: Log) -> Selection:
    kind, encoder = choice.kind, Encoder.fit(train.features)
    data = Data(estimator_features(encoder, kind, train.features), train.y, train.weights, train.subgroups, None)
    layout = {"categorical_features": encoder.categorical_for_trees} if kind == "trees" else {}

    def fit(params: dict[str, Any]) -> Any:
        progress(f"Fitting {kind}, {params['risk']!r}, on {len(train):,} rows")
        estimator = new_estimator(train, kind).set_params(**params, **layout)
        return estimator.fit(data.X, data.y, **data.fit_arguments(params["risk"]))

    return choice.fitted(encoder, fit)
