"""The linear estimators as their users meet them."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seawall as sw
from tests.support.fits import TASKS, fit, make_data

X, Y, WEIGHTS, LABELS = make_data("logistic", rows=300)


@pytest.mark.parametrize("task", ["logistic", "multinomial", "squared"])
def test_the_mean_gives_scikit_learns_fit(task):
    X, y, weights, _ = make_data(task)
    total = weights.sum() * 0.01
    peer = Ridge(total / 2) if task == "squared" else LogisticRegression(C=1 / total, tol=1e-12, solver="newton-cg")
    peer.fit(X, y, weights)
    model = fit(task, sw.Mean(), X, y, weights, l2=0.01, tol=1e-13)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-6, strict=True)
    np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=1e-6, strict=True)
    assert model.score(X, y) == pytest.approx(peer.score(X, y))
    if task != "squared":
        np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_default_risks():
    assert sw.DROLinearClassifier().fit(X, Y).risk_ == sw.Chi2(penalty=1)
    assert sw.DROLinearRegressor().fit(X, Y).risk_ == sw.Chi2(radius=0.1)


@pytest.mark.parametrize("classes", [[-1, 1], ["no", "yes"], [False, True]])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_kinds_of_label(classes, frame):
    features, y = frame(dict(zip("abcd", X.T, strict=True))), pd.Series(np.take(classes, Y), index=range(7, 307))
    model, plain = sw.DROLinearClassifier().fit(features, y), sw.DROLinearClassifier().fit(X, Y)
    np.testing.assert_array_equal(model.predict(features), np.take(classes, plain.predict(X)))
    np.testing.assert_allclose(model.losses(features, y), plain.losses(X, Y), rtol=1e-12)
    assert list(model.feature_names_in_) == list("abcd")


def test_y_as_a_column():
    with pytest.warns(DataConversionWarning):
        model = sw.DROLinearRegressor().fit(X, Y[:, None])
    np.testing.assert_array_equal(model.coef_, sw.DROLinearRegressor().fit(X, Y).coef_)


@pytest.mark.parametrize(
    ("risk", "advice"), [(sw.CVaR(tail=0.02), "raise tail"), (sw.Chi2(radius=20), "Lower the radius")]
)
def test_a_collapse_warns_and_says_what_to_change(risk, advice):
    assert sw.DROLinearClassifier(sw.Mean()).fit(X, Y).score(X, Y) > 0.88
    with pytest.warns(sw.CollapseWarning, match=f"constant prediction.*{advice}"):
        model = sw.DROLinearClassifier(risk).fit(X, Y)
    assert model.objective_ == pytest.approx(math.log(2))


def test_a_collapse_under_the_ridge_blames_the_ridge():
    with pytest.warns(sw.CollapseWarning, match="Lower l2"):
        sw.DROLinearRegressor(l2=1e9).fit(X, X[:, 0])


def test_an_early_stop_warns_with_its_gap():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model = sw.DROLinearClassifier(sw.CVaR(tail=0.5), max_iter=3).fit(X, Y)
    assert f"gap of {model.gap_:.3g}" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert not model.converged_


@pytest.mark.parametrize("task", TASKS)
def test_the_worst_case_on_new_rows_needs_no_refit(task, monkeypatch):
    X, y, weights, labels = make_data(task)
    model = fit(task, sw.KL(radius=0.1), X, y, weights)
    monkeypatch.delattr("seawall.estimators.linear._linear.fit_linear")
    ridge = model.l2_ / 2 * np.sum(model.coef_**2)
    assert model.worst_case(X, y, sample_weight=weights).value.item() == pytest.approx(model.objective_ - ridge)
    other = model.worst_case(X[:20], y[:20], subgroups=labels[:20], risk=sw.WorstSubgroup())
    assert other.value.item() == pytest.approx(pd.Series(model.losses(X, y)[:20]).groupby(labels[:20]).mean().max())


def test_a_search_reaches_into_the_risk():
    pipeline = make_pipeline(StandardScaler(), sw.DROLinearClassifier())
    search = GridSearchCV(pipeline, {"drolinearclassifier__risk__radius": [0.01, 0.1]}, scoring="neg_log_loss")
    assert search.fit(X, Y).best_estimator_[-1].risk_ == sw.Chi2(radius=0.01)
    model = sw.DROLinearRegressor().set_params(risk=sw.CVaR(tail=0.2), risk__penalty=3)
    assert model.risk == sw.CVaR(tail=0.2, penalty=3)
    assert model.get_params()["risk__tail"] == 0.2
    with pytest.raises(sw.InputError, match="Did you mean 'tail'"):
        model.set_params(risk__tails=0.1)


class OnlyWorstCase(sw.Mean):
    def worst_case(self, losses, **_):
        return sw.WorstCase(losses.max(), losses)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": "cvar"}, "must be a seawall risk"),
        ({"risk": sw.CVaR}, "must be a seawall risk"),
        ({"risk": sw.WorstSubgroup()}, "needs subgroups"),
        ({"risk": OnlyWorstCase()}, r"solver cannot fit OnlyWorstCase\(\)"),
        ({"loss": "hubber"}, "Did you mean 'huber'"),
        ({"delta": 2}, 'only to loss="huber"'),
        ({"loss": "huber", "delta": 0}, "delta must be above 0"),
        ({"l2": -1}, "l2 must be at least 0"),
        ({"tol": None}, "tol must be a finite number"),
        ({"max_iter": 0.5}, "max_iter must be a whole number"),
        ({"fit_intercept": "no"}, "True or False"),
        ({"device": "gpu"}, "device must be"),
        ({"device": "cuda:99"}, "device must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.DROLinearRegressor(**options).fit(X, Y)


def with_cell(value):
    changed = X.copy()
    changed[7, 2] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_cell(np.nan)}, "NaN at row 7, column 2"),
        ({"X": pd.DataFrame(with_cell(np.inf), columns=list("abcd"))}, "infinity at row 7, column 'c'"),
        ({"X": scipy.sparse.csc_array(with_cell(np.nan))}, "NaN at row 7, column 2"),
        ({"X": with_cell(1e200)}, "too large"),
        ({"y": np.ones(300)}, "only one class"),
        ({"y": np.where(np.arange(300) == 5, np.nan, Y)}, "NaN at row 5"),
        ({"y": np.array([None, *["a", "b", "c"] * 99, "a", "b"])}, "no label at row 0"),
        ({"sample_weight": Y}, "only one class, 1, of positive weight"),
        ({"subgroups": LABELS[1:]}, "one label for each of the 300 rows"),
        ({"subgroups": [np.nan] + ["a"] * 299}, "missing labels"),
    ],
)
def test_bad_data(arguments, message):
    model = sw.DROLinearClassifier(sw.WorstSubgroup()).fit(X, Y, subgroups=LABELS)
    with pytest.raises(sw.InputError, match=message):
        model.fit(**{"X": X, "y": Y, "subgroups": LABELS} | arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_subgroups_are_refused_by_a_risk_that_ignores_them():
    with pytest.raises(sw.InputError, match="does not use subgroups"):
        sw.DROLinearClassifier().fit(X, Y, subgroups=LABELS)
