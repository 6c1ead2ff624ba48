"""Choosing how much robustness to buy, on held-out rows."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from seawall._core import InputError, check_integer, check_share, check_unmasked
from seawall.estimators.base import check_targets, read_rows
from seawall.estimators.kinds import kind_of
from seawall.estimators.search._candidates import check_budget
from seawall.estimators.search._folds import Data, encoding_steps, final_step
from seawall.estimators.search._result import search_risks
from seawall.risks import Mean, Risk, WorstSubgroup, check_risk
from seawall.subgroups import read_membership, strata_of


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

    Examples:
        >>> X = np.linspace(-1, 1, 200)[:, None]
        >>> y = X[:, 0] + np.random.default_rng(0).normal(size=200)
        >>> RobustnessSearchCV(DROLinearRegressor()).fit(X, y).best_params_["risk"]  # nothing here needs protecting
        Mean()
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
        kind_of(model := final_step(self.estimator))
        data = _read_data(X, y, sample_weight, subgroups, groups)
        if is_classifier(model):
            check_classification_targets(data.y)
        result = search_risks(
            self.estimator,
            data,
            protect=check_share("protect", self.protect),
            max_mean_increase=check_budget(self.max_mean_increase),
            cv=self.cv,
            risks=None if self.risks is None else list(map(check_risk, self.risks)),
            max_rows=None if self.max_rows is None else check_integer("max_rows", self.max_rows, at_least=10),
            random_state=self.random_state,
            log=self.log,
        )
        trials, best = result.trials, result.trials[result.best_index]
        self.best_index_, self.ordinary_index_ = result.best_index, result.ordinary_index
        self.best_params_, self.best_score_ = best.params, -best.protected_loss
        self.cv_results_ = {
            "params": [trial.params for trial in trials],
            "mean_loss": np.array([trial.mean_loss for trial in trials]),
            "protected_loss": np.array([trial.protected_loss for trial in trials]),
            "gain": np.array([gain.value for gain in result.gains]),
            "gain_error": np.array([gain.error for gain in result.gains]),
            "within_budget": np.array(list(map(result.within_budget, trials))),
        }
        self.best_estimator_ = self._refit(clone(model).set_params(**best.refit), data)
        return self

    def _refit(self, model: Any, data: Data) -> Any:
        steps = encoding_steps(self.estimator)
        X = data.X if steps is None else steps.fit_transform(data.X, data.y)
        model.fit(X, data.y, **data.fit_arguments(model.risk))
        if not isinstance(self.estimator, Pipeline):
            return model
        return Pipeline([*([] if steps is None else steps.steps), (self.estimator.steps[-1][0], model)])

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

    @property
    def feature_names_in_(self) -> Any:
        return self._best().feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def _read_data(X: Any, y: Any, sample_weight: Any, subgroups: Any, groups: Any) -> Data:
    check_unmasked("X", X)
    check_unmasked("groups", groups)
    check_targets(y)
    X, y = indexable(X, column_or_1d(y, warn=True))
    subgroups = None if subgroups is None else read_membership(subgroups, len(y))
    read_rows(Mean() if subgroups is None else WorstSubgroup(), np.empty((len(y), 1)), sample_weight, subgroups)
    if groups is not None and np.shape(groups) != y.shape:
        raise InputError(f"groups must hold one label for each of the {len(y)} rows, got shape {np.shape(groups)}.")
    weights = None if sample_weight is None else np.full(len(y), np.asarray(sample_weight, np.float64))
    return Data(X, y, weights, subgroups, None if groups is None else strata_of(len(y), np.asarray(groups)))
