import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import seawall as sw
from tests.support.fits import make_data


def minority(rows=2000):
    """A tenth of the rows follow another slope."""
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(rows, 2)), rng.random(rows) < 0.1
    return X, np.where(rare, -1, 1) * X[:, 0] + X[:, 1] + 0.2 * rng.normal(size=rows), rare


def test_the_figures_are_those_of_plain_cross_validation():
    X, y, _ = minority(600)
    search = sw.RobustnessSearchCV(make_pipeline(StandardScaler(), sw.DROLinearRegressor()), cv=KFold(3)).fit(X, y)
    results = pd.DataFrame(search.cv_results_)
    for row in results.itertuples():
        pipeline = make_pipeline(StandardScaler(), sw.DROLinearRegressor(**row.params))
        losses = np.sort((cross_val_predict(pipeline, X, y, cv=KFold(3)) - y) ** 2)
        assert (row.mean_loss, row.protected_loss) == pytest.approx((losses.mean(), losses[-60:].mean()), rel=5e-3)
    refit = make_pipeline(StandardScaler(), sw.DROLinearRegressor(**search.best_params_)).fit(X, y)
    np.testing.assert_allclose(search.predict(X), refit.predict(X))


@pytest.mark.parametrize("estimator", [sw.DROLinearRegressor(), sw.DROBoostingRegressor()], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_the_ordinary_model_wins_where_robustness_has_nothing_to_offer(estimator, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 3))
    search = sw.RobustnessSearchCV(estimator).fit(X, X[:, 0] + rng.normal(size=600))
    assert search.best_params_["risk"] == sw.Mean()
    assert search.best_index_ == search.ordinary_index_


def test_the_budget_bounds_the_mean_loss():
    X, y, *_ = make_data("logistic", rows=3000, noise=1.5)
    tails = []
    for given, budget in [(0, 0), (None, 0.1), (5, 5)]:
        search = sw.RobustnessSearchCV(sw.DROLinearClassifier(), max_mean_increase=given).fit(X, y)
        means = search.cv_results_["mean_loss"]
        assert means[search.best_index_] <= (1 + budget) * means[search.ordinary_index_]
        tails.append(-search.best_score_)
    assert tails[0] > tails[1] > tails[2]
    assert is_classifier(search)
    assert search.predict_proba(X).shape == (3000, 2)


@pytest.mark.parametrize("estimator", [sw.DROLinearRegressor(), sw.DROBoostingRegressor()], ids=repr)
def test_subgroups_are_protected_without_a_budget(estimator):
    X, y, rare = minority()
    search = sw.RobustnessSearchCV(estimator).fit(X, y, subgroups=rare)
    results = pd.DataFrame(search.cv_results_)
    ordinary, best = results.iloc[search.ordinary_index_], results.iloc[search.best_index_]
    assert best.protected_loss == results.protected_loss.min() < 0.6 * ordinary.protected_loss
    assert best.mean_loss > 1.5 * ordinary.mean_loss
    limited = sw.RobustnessSearchCV(estimator, max_mean_increase=0.1).fit(X, y, subgroups=rare)
    assert limited.best_params_["risk"] == sw.Mean()


def test_the_mildest_subgroup_candidate_is_plain_balancing():
    X, y, rare = minority()
    search = sw.RobustnessSearchCV(sw.DROLinearRegressor()).fit(X, y, subgroups=rare)
    risk = next(params["risk"] for params in search.cv_results_["params"] if params["risk"] != sw.Mean())
    balanced = Ridge(0).fit(X, y, sample_weight=1 / np.bincount(rare)[rare * 1])
    np.testing.assert_allclose(
        sw.DROLinearRegressor(risk, l2=0).fit(X, y, subgroups=rare).coef_, balanced.coef_, atol=1e-4
    )


class Spy(FunctionTransformer):
    """Records the last column of what it is fitted on and of what it transforms."""

    calls = []  # noqa: RUF012

    def fit(self, X, y=None):
        self.calls.append((set(X[:, -1]), []))
        return self

    def transform(self, X):
        self.calls[-1][1].append(set(X[:, -1]))
        return X[:, :-1]


def test_steps_are_fitted_inside_folds_that_keep_groups_apart_and_use_a_sample():
    X, y, _ = minority()
    for marks, groups, max_rows in [(np.arange(2000) // 10, np.arange(2000) // 10, None), (np.arange(2000), None, 300)]:
        Spy.calls.clear()
        search = sw.RobustnessSearchCV(make_pipeline(Spy(), sw.DROLinearRegressor()), max_rows=max_rows)
        search.fit(np.column_stack([X, marks]), y, groups=groups)
        *folds, (refit, _) = Spy.calls
        assert len(folds) == 3
        for fitted, (_, held) in folds:
            assert not fitted & held
            assert len(fitted | held) == (max_rows or 200)
        assert refit == set(marks)


def test_a_warm_start_saves_steps_and_reaches_the_same_optimum():
    X, y, *_ = make_data("multinomial", rows=400)
    warm = sw.DROLinearClassifier(sw.Chi2(penalty=2), warm_start=True).fit(X + 1e4, y)
    warm.set_params(risk__penalty=1.8).fit(X + 1e4, y)
    cold = sw.DROLinearClassifier(sw.Chi2(penalty=1.8)).fit(X + 1e4, y)
    assert warm.n_iter_ < cold.n_iter_ - 2
    assert warm.objective_ == pytest.approx(cold.objective_, rel=1e-8)


def test_rare_classes_and_zero_weights():
    X, y, weights, _ = make_data("logistic", rows=200)
    y[0], weights[1:20] = 2, 0
    spoiled = np.where(weights[:, None] > 0, X, 1e9)
    first, second = (sw.RobustnessSearchCV(sw.DROLinearClassifier()).fit(each, y, weights) for each in (X, spoiled))
    assert list(first.classes_) == [0, 1, 2]
    assert first.best_score_ == second.best_score_


def test_a_foreign_estimator_is_refused():
    with pytest.raises(sw.InputError, match="risk_scorer"):
        sw.RobustnessSearchCV(Ridge()).fit(*minority()[:2])


@pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
@parametrize_with_checks(
    [
        sw.RobustnessSearchCV(kind(), risks=[sw.Chi2(radius=0.05)], cv=2)
        for kind in (sw.DROLinearClassifier, sw.DROLinearRegressor)
    ],
)
def test_estimator_check(estimator, check):
    check(estimator)
