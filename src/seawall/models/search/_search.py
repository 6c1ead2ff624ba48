"""Choosing how much robustness to buy, on held-out rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from seawall._core import InputError, check_integer, check_number, check_share, check_unmasked
from seawall.models.base import RiskEstimator, check_targets, read_rows, strata_of
from seawall.models.boosting import BoostingEstimator
from seawall.models.search._candidates import (
    Trial,
    choose,
    default_risks,
    gains_over,
    ridge_path,
    run_trials,
    within_budget,
)
from seawall.models.search._folds import Data, encoding_steps, final_step, make_folds, pooled
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup, check_risk

_DEFAULT_BUDGET = 0.1


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(search.estimator, method)


class RobustnessSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Cross-validate a path of risks and ridge strengths, and refit the candidate that protects best.

    The protected figure is the CVaR of the held-out losses at ``protect`` or, given subgroups, the worst subgroup's
    mean loss. The ordinary model is always a candidate, and wins unless a robust one beats it by two standard errors.

    Args:
        estimator: A seawall estimator, or a pipeline that ends in one. Earlier steps are fitted inside each fold.
            The estimator's own risk is replaced by each candidate's.
        protect: The share of the rows to protect.
        max_mean_increase: How far above the ordinary model's the mean loss may rise, as a fraction. None is 0.1
            without subgroups, and no limit with them.
        cv: A number of folds, a scikit-learn splitter, or pairs of positions.
        risks: The robust candidates, from the mildest. None chooses them, and may improve between releases.
        max_rows: The search uses a sample of about this many rows, and the refit all. None uses all throughout.
        random_state: Chooses the folds and the sample.
        log: Called with a line of text after each candidate.

    Attributes:
        best_estimator_: The winner, refitted on all rows.
        best_params_, best_index_: Its settings, and its position in ``cv_results_``.
        best_score_: Minus its protected figure.
        ordinary_index_: The ordinary model's position.
        cv_results_: One entry for each candidate under "params", "mean_loss", "protected_loss", "gain" (over the
            ordinary model), "gain_error" (its standard error) and "within_budget".
    """

    def __init__(
        self,
        estimator: Any,
        *,
        protect: float = 0.1,
        max_mean_increase: float | None = None,
        cv: Any = 3,
        risks: Sequence[Risk] | None = None,
        max_rows: int | None = 50_000,
        random_state: Any = 0,
        log: Callable[[str], None] | None = None,
    ) -> None:
        self.estimator = estimator
        self.protect = protect
        self.max_mean_increase = max_mean_increase
        self.cv = cv
        self.risks = risks
        self.max_rows = max_rows
        self.random_state = random_state
        self.log = log

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None, groups: Any = None) -> Self:
        """Search and refit. ``subgroups`` are protected; ``groups`` are kept on one side of each fold."""
        data = self._search(X, y, sample_weight, subgroups, groups)
        self.best_estimator_ = self._refit(data, self.best_index_)
        return self

    def _search(self, X: Any, y: Any, sample_weight: Any, subgroups: Any, groups: Any) -> Data:
        model, data = self._model(), _read_data(X, y, sample_weight, subgroups, groups)
        if is_classifier(model):
            check_classification_targets(data.y)
        protect, by_subgroup = check_share("protect", self.protect), subgroups is not None
        self._protected = WorstSubgroup() if by_subgroup else CVaR(tail=protect)
        self._budget = math.inf if by_subgroup else _DEFAULT_BUDGET
        if self.max_mean_increase is not None:
            advice = "It is a fraction: use 0.1 to allow a mean loss 10% above the ordinary model's."
            self._budget = check_number("max_mean_increase", self.max_mean_increase, at_least=0, advice=advice)
        given = None if self.risks is None else [check_risk(risk) for risk in self.risks if risk != Mean()]
        max_rows = None if self.max_rows is None else check_integer("max_rows", self.max_rows, at_least=10)
        folds = make_folds(self.estimator, data, self.cv, max_rows, check_random_state(self.random_state))
        trees = isinstance(model, BoostingEstimator)

        def evaluate(params: dict[str, Any]) -> Trial:
            sample = pooled(folds, data, [fold.held_out_losses(params) for fold in folds])
            mean, protected = (float(sample.worst_case(risk).value) for risk in (Mean(), self._protected))
            # More rows bear more rounds before they overfit.
            grown = [fold.model.n_iter_ * math.sqrt(len(data.y) / fold.training_rows) for fold in folds]
            if self.log is not None:
                ridge = "" if trees else f", l2={params['l2']:g}"
                self.log(f"{params['risk']!r}{ridge}: mean loss {mean:.4g}, protected loss {protected:.4g}")
            return Trial(params, sample, mean, protected, float(np.mean(grown)) if folds[0].stops else None)

        def risks(mean_loss: float) -> Sequence[Risk]:
            automatic = default_risks(
                classifier=is_classifier(model), subgroups=by_subgroup, protect=protect, mean_loss=mean_loss
            )
            return automatic if given is None else given

        ridges = [{}] if trees else [{"l2": l2} for l2 in ridge_path(model.l2)]
        self._trials, self.ordinary_index_ = run_trials(
            evaluate, ridges, risks, self._budget if given is None else math.inf
        )
        self._record()
        return data

    def _record(self) -> None:
        trials, ordinary = self._trials, self._trials[self.ordinary_index_]
        gains = gains_over(ordinary, trials, self._protected)
        self.best_index_ = choose(trials, gains, self.ordinary_index_, self._budget)
        self.best_params_, self.best_score_ = trials[self.best_index_].params, -trials[self.best_index_].protected_loss
        self.cv_results_ = {
            "params": [trial.params for trial in trials],
            "mean_loss": np.array([trial.mean_loss for trial in trials]),
            "protected_loss": np.array([trial.protected_loss for trial in trials]),
            "gain": np.array([gain.value for gain in gains]),
            "gain_error": np.array([gain.error for gain in gains]),
            "within_budget": np.array([within_budget(trial, ordinary, self._budget) for trial in trials]),
        }

    def _refit_params(self, index: int) -> dict[str, Any]:
        """Trees take their number of rounds from the folds, and so need hold no rows out."""
        trial = self._trials[index]
        if trial.rounds is None:
            return trial.params
        rounds = min(max(round(trial.rounds), 1), self._model().n_estimators)
        return trial.params | {"early_stopping": False, "n_estimators": rounds}

    def _refit(self, data: Data, index: int) -> Any:
        model, steps = clone(self._model()).set_params(**self._refit_params(index)), encoding_steps(self.estimator)
        X = data.X if steps is None else steps.fit_transform(data.X, data.y)
        model.fit(X, data.y, **data.fit_arguments(model.risk))
        if not isinstance(self.estimator, Pipeline):
            return model
        return Pipeline([*([] if steps is None else steps.steps), (self.estimator.steps[-1][0], model)])

    def _model(self) -> Any:
        model = final_step(self.estimator)
        if not isinstance(model, RiskEstimator):
            raise InputError(
                f"estimator must be a seawall estimator or a pipeline that ends in one, got {model!r}. "
                "To tune another model for a risk, use GridSearchCV with seawall.risk_scorer."
            )
        return model

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def predict(self, X: Any) -> Any:
        """The winner's predictions."""
        return self._best().predict(X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """The winner's class probabilities."""
        return self._best().predict_proba(X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """The winner's logits."""
        return self._best().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The winner's accuracy or R^2."""
        return self._best().score(X, y, sample_weight=sample_weight)

    @property
    def classes_(self) -> Any:
        return self._best().classes_

    @property
    def n_features_in_(self) -> Any:
        return self._best().n_features_in_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def _read_data(X: Any, y: Any, sample_weight: Any, subgroups: Any, groups: Any) -> Data:
    check_unmasked("X", X)
    check_unmasked("groups", groups)
    check_targets(y)
    X, y = indexable(X, column_or_1d(y, warn=True))
    rows = read_rows(Mean() if subgroups is None else WorstSubgroup(), np.empty((len(y), 1)), sample_weight, subgroups)
    if groups is not None and np.shape(groups) != y.shape:
        raise InputError(f"groups must hold one label for each of the {len(y)} rows, got shape {np.shape(groups)}.")
    weights = None
    if sample_weight is not None:
        weights = rows.restore(torch.ones_like(rows.losses) if rows.base is None else rows.base).numpy()
    codes = (
        None if rows.labels is None else rows.restore(torch.tensor(strata_of(len(rows.labels), rows.labels))).numpy()
    )
    return Data(X, y, weights, codes, None if groups is None else strata_of(len(y), np.asarray(groups)))
