"""The folds of a search, each encoded once and shared by all candidates."""

import sys
import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from seawall._core import CollapseWarning, InputError, check_integer, is_frame
from seawall.estimators.base import stratified_folds, stratified_sample
from seawall.estimators.kinds import kind_of
from seawall.estimators.scores import log_probabilities_of
from seawall.risks import Risk
from seawall.subgroups import Membership, strata_of


class Data(NamedTuple):
    """Groups are codes."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    subgroups: Membership | None
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Data":
        others: list[Any] = [None if each is None else each[rows] for each in self[2:]]
        return Data(_safe_indexing(self.X, rows), self.y[rows], *others)

    def fit_arguments(self, risk: Risk) -> dict[str, Any]:
        return {"sample_weight": self.weights, "subgroups": self.subgroups if risk._takes_subgroups else None}


def final_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def encoding_steps(estimator: Any) -> Pipeline | None:
    """A fresh copy of what precedes the model in a pipeline."""
    return clone(estimator[:-1]) if isinstance(estimator, Pipeline) and len(estimator) > 1 else None


class Fold:
    """It keeps its model from candidate to candidate, which starts each linear fit from the last."""

    def __init__(self, estimator: Any, data: Data, train: np.ndarray, held: np.ndarray) -> None:
        self.held_rows, self.training_rows = held, len(train)
        self.model, steps = clone(final_step(estimator)), encoding_steps(estimator)
        kind = kind_of(self.model)
        self.stops = kind.stops_early(self.model.set_params(**kind.in_folds(self.model)))
        # Trees also see the held-out rows, but only to choose the number of rounds.
        self.seen, self.held = data.take(np.concatenate([train, held]) if self.stops else train), data.take(held)
        if steps is not None:
            # An encoder of the target keeps each row's own out of fit_transform, and not out of transform.
            trained = steps.fit_transform(_safe_indexing(data.X, train), data.y[train])
            self.held = self.held._replace(X=steps.transform(self.held.X))
            self.seen = self.seen._replace(X=_stacked(trained, self.held.X) if self.stops else trained)

    def fit(self, params: dict[str, Any], classes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The held-out rows' losses, and their scores as `Trial` has them."""
        arguments = self.seen.fit_arguments(params["risk"])
        if self.stops:
            arguments["validation"] = np.arange(len(self.seen.y)) >= self.training_rows
        with warnings.catch_warnings():  # a poor candidate loses on its figures
            warnings.simplefilter("ignore", CollapseWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.model.set_params(**params).fit(self.seen.X, self.seen.y, **arguments)
        scores = self.model._scores(self.held.X)
        losses = self.model._losses_of(scores, self.held.y)
        if classes is None:
            return losses, scores
        logarithms = np.full((len(scores), len(classes)), -np.inf, dtype=np.float32)
        logarithms[:, np.searchsorted(classes, self.model.classes_)] = log_probabilities_of(scores)
        return losses, logarithms


def _stacked(first: Any, second: Any) -> Any:
    if hasattr(first, "iloc"):
        return sys.modules["pandas"].concat([first, second], ignore_index=True)
    if is_frame(first):
        return first.vstack(second)
    return (
        scipy.sparse.vstack([first, second], format="csr")
        if scipy.sparse.issparse(first)
        else np.vstack([first, second])
    )


def make_folds(estimator: Any, data: Data, cv: Any, max_rows: int | None, rng: Any) -> list[Fold]:
    """Split the rows, and thin each side to its share of ``max_rows``."""
    classifier = is_classifier(final_step(estimator))
    strata = strata_of(len(data.y), data.y if classifier else None, data.subgroups)
    chosen = np.ones(len(strata), dtype=bool)
    if max_rows is not None and len(strata) > max_rows:
        chosen = ~stratified_sample(strata, 1 - max_rows / len(strata), rng)
    if data.weights is not None:
        chosen &= data.weights > 0
    folds = []
    for train, held in _splits(cv, data, strata, classifier, rng):
        train, held = train[chosen[train]], held[chosen[held]]
        if classifier:  # no candidate can score a class that it has not seen
            classes = np.unique(data.y[train])
            held = held[np.isin(data.y[held], classes) & (len(classes) > 1)]
        if len(train) and len(held):
            folds.append(Fold(estimator, data, train, held))
    if not folds:
        raise InputError(
            f"With n_samples={len(strata)}, no fold has rows to score and, for a classifier, more than one class "
            "to learn from. Give more rows."
        )
    return folds


def _splits(cv: Any, data: Data, strata: np.ndarray, classifier: bool, rng: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    if not isinstance(cv, Integral):
        splitter = check_cv(cv, data.y, classifier=classifier)
        return [(np.asarray(train), np.asarray(held)) for train, held in splitter.split(data.X, data.y, data.groups)]
    count = check_integer("cv", cv, at_least=2)
    return stratified_folds(strata, count, rng, data.groups)
