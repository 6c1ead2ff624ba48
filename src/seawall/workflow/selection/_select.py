"""Choosing the kind of model and the risk, by cross-validation on the training rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline

from seawall.models.kinds import ModelKind
from seawall.models.search import Data, SearchResult, Trial, is_balancing, search_risks
from seawall.report import Candidate
from seawall.risks import Mean
from seawall.subgroups import strata_of
from seawall.tables import Encoder
from seawall.workflow.rows import Rows
from seawall.workflow.selection._spec import FitSpec
from seawall.workflow.selection._split import inner_folds


class Choice(NamedTuple):
    """The kind of model, and the settings of the ordinary and of the robust one."""

    kind: ModelKind
    ordinary: dict[str, Any]
    robust: dict[str, Any]
    candidates: list[Candidate]


class _Encode(TransformerMixin, BaseEstimator):
    """The encoder as a pipeline step, so that the search fits it inside each fold."""

    def __init__(self, kind: ModelKind) -> None:
        self.kind = kind

    def fit(self, frame: pl.DataFrame, y: Any = None) -> Self:
        self.encoder_ = Encoder.fit(frame)
        return self

    def transform(self, frame: pl.DataFrame) -> Any:
        return self.kind.encode_in_fold(self.encoder_, frame)


def choose(train: Rows, kinds: Sequence[ModelKind], spec: FitSpec) -> Choice:
    risk = spec.risk
    if len(kinds) == 1 and risk is not None and not kinds[0].stops_early(new_estimator(kinds[0], train)):
        return Choice(kinds[0], {"risk": Mean()}, {"risk": risk}, [])  # nothing is left to choose
    results = {kind: _search(train, kind, spec) for kind in kinds}

    def figure(trial: Trial) -> float:
        return trial.protected_loss if risk is None else float(trial.sample.worst_case(risk).value)

    winners = {
        kind: result.trials[result.best_index]
        if risk is None
        else min((trial for trial in result.trials if trial.params["risk"] == risk), key=figure)
        for kind, result in results.items()
    }
    # The budget is measured from the better ordinary model, or a poor kind could win by predicting flatly.
    reference = min(results.values(), key=lambda result: result.ordinary.mean_loss)
    eligible = [kind for kind in kinds if risk is not None or reference.within_budget(winners[kind])]
    kind = min(eligible, key=lambda kind: figure(winners[kind]))
    ordinary, robust = results[kind].ordinary, winners[kind]
    candidates = [
        _candidate(
            each,
            trial,
            {"ordinary": trial is ordinary, "chosen": trial is robust, "over budget": not result.within_budget(trial)},
        )
        for each, result in results.items()
        for trial in result.trials
    ]
    return Choice(kind, ordinary.refit, robust.refit, candidates)


def new_estimator(kind: ModelKind, train: Rows) -> Any:
    return kind.estimators()[train.classes is None]()


def as_data(rows: Rows) -> Data:
    return Data(
        rows.features,
        rows.y,
        rows.weights,
        rows.subgroups,
        None if rows.ids is None else strata_of(len(rows), rows.ids),
    )


def _search(train: Rows, kind: ModelKind, spec: FitSpec) -> SearchResult:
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
    )


def _candidate(kind: ModelKind, trial: Trial, roles: dict[str, bool]) -> Candidate:
    risk = "balanced subgroups" if is_balancing(trial) else repr(trial.params["risk"])
    role = ", ".join(name for name, holds in roles.items() if holds)
    return Candidate(kind.name, risk, trial.params.get("l2"), trial.mean_loss, trial.protected_loss, role)
