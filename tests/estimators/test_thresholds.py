"""RobustThresholdClassifier."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.optimize
import scipy.sparse
import sklearn
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import seawall as sw
from tests.support.people import FAMILIES, people, worst_accuracy

TRAIN, TEST = people(4000), people(20000, seed=1)
COLUMNS = ["skill", "job", "sex", "race", "age"]


def logistic():
    encode = make_column_transformer((OneHotEncoder(), ["sex", "race"]), ("passthrough", ["skill"]))
    return make_pipeline(encode, LogisticRegression())


def gaussians(rows, seed):
    """Two groups with their own base rates and separations."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 2, rows)
    y = 1 * (rng.random(rows) < np.where(group, 0.1, 0.4))
    x = rng.normal(np.where(group, 1.6, 2.4) * y)
    return np.column_stack([x, x * group, group]), y


def test_it_reaches_the_known_minimax_rate():
    """The harder group's classes lie 1.6 apart, so no rule has both its error rates under Phi(-0.8)."""
    model = sw.RobustThresholdClassifier(LogisticRegression(), attributes=[[2]]).fit(*gaussians(20_000, 0))
    X, y = gaussians(200_000, 1)
    wrong = model.predict(X) != y
    worst = max(wrong[(X[:, 2] == group) & (y == label)].mean() for group in (0, 1) for label in (0, 1))
    assert worst == pytest.approx(norm.cdf(-0.8), abs=0.012)


@pytest.mark.parametrize("separation", [0.2, 0.5, 1.0, 3.0])
def test_the_error_rates_are_levelled_however_weak_the_model(separation):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 2, (20_000, 2))
    y = 1 * (rng.random(20_000) < 0.2 + groups @ [0.3, 0.15])
    X = np.column_stack([groups, rng.normal(separation * y)])
    wrong = sw.RobustThresholdClassifier(LogisticRegression(), attributes=[[0], [1]]).fit(X, y).predict(X) != y
    rates = [
        wrong[(column == level) & (y == label)].mean() for column in groups.T for level in (0, 1) for label in (0, 1)
    ]
    assert max(rates) < norm.cdf(-separation / 2) + 0.02


def test_many_classes_match_a_linear_programme():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 6000, p=[0.75, 0.2, 0.05])
    X = np.clip(rng.normal(np.array([[0, 0], [2, 0], [1, 1.7]])[y]).round(), -2, 4)
    model = sw.RobustThresholdClassifier(LogisticRegression()).fit(X, y)
    cells = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    count = cells.max() + 1
    shares = [np.bincount(cells[y == k], minlength=count) / (y == k).sum() for k in range(3)]
    recalls, choices = scipy.sparse.block_diag([[each] for each in shares]).toarray(), np.tile(np.eye(count), 3)
    best = -scipy.optimize.linprog(
        np.r_[np.zeros(3 * count), -1],
        np.c_[-recalls, np.ones(3)],
        np.zeros(3),
        np.c_[choices, np.zeros(count)],
        np.ones(count),
    ).fun
    least = [min((each.predict(X)[y == k] == k).mean() for k in range(3)) for each in (model.estimator_, model)]
    assert least[0] + 0.3 < best - 0.07 < least[1] <= best  # the best may split a cell at random


@pytest.mark.parametrize("container", [lambda table: table, lambda table: table.to_pandas()], ids=["polars", "pandas"])
def test_families_are_protected_and_probabilities_stay(container):
    X, X_test = container(TRAIN[COLUMNS]), container(TEST[COLUMNS])
    model = sw.RobustThresholdClassifier(logistic(), attributes=[["sex"], ["race"], ["age"]]).fit(X, TRAIN["paid"])
    plain = logistic().fit(X, TRAIN["paid"])
    np.testing.assert_array_equal(model.predict_proba(X_test), plain.predict_proba(X_test))
    balanced = np.where(plain.predict_proba(X_test)[:, 1] > (TRAIN["paid"] == "yes").mean(), "yes", "no")
    predictions = pickle.loads(pickle.dumps(model)).predict(X_test)
    assert worst_accuracy(TEST, predictions, FAMILIES[:2]) > worst_accuracy(TEST, balanced, FAMILIES[:2]) + 0.15
    assert [model.predict(container(TEST[COLUMNS][row]))[0] for row in range(20)] == predictions[:20].tolist()


def test_blind_decisions_use_what_hints_at_the_attribute():
    X, X_test = TRAIN["skill", "job"].to_numpy(), TEST["skill", "job"].to_numpy()
    classes, blind = (
        sw.RobustThresholdClassifier(LogisticRegression()).fit(X, TRAIN["paid"], subgroups=subgroups)
        for subgroups in (None, TRAIN["sex"])
    )
    before, after = (worst_accuracy(TEST, each.predict(X_test), FAMILIES[:1]) for each in (classes, blind))
    assert after > before + 0.025


def test_a_frozen_estimator_is_not_refitted():
    first = logistic().fit(TEST[:2000], TEST["paid"][:2000])
    model = sw.RobustThresholdClassifier(FrozenEstimator(first), attributes=[["sex"]]).fit(TRAIN, TRAIN["paid"])
    np.testing.assert_array_equal(model.predict_proba(TEST), first.predict_proba(TEST))
    assert worst_accuracy(TEST, model.predict(TEST), FAMILIES[:1]) > 0.74


def test_an_overfitted_estimator_is_judged_out_of_fold():
    (X, y), (X_test, y_test) = gaussians(3000, 0), gaussians(20000, 1)
    model = sw.RobustThresholdClassifier(KNeighborsClassifier(40, weights="distance")).fit(X, y)
    recalls = [(model.predict(X_test)[y_test == k] == k).mean() for k in (0, 1)]
    assert abs(recalls[0] - recalls[1]) < 0.06


@pytest.mark.parametrize(
    ("estimator", "least"),
    # AdaBoost gives some 25 distinct scores here, so its thresholds are coarse.
    [(AdaBoostClassifier(random_state=0), 0.62), (LogisticRegression(C=1e-4), 0.72), (GaussianNB(), 0.72)],
    ids=repr,
)
def test_a_timid_or_bold_estimator(estimator, least):
    X, X_test = (
        each.select("skill", pl.col("sex") == "F", pl.col("skill").alias("again")).to_numpy() for each in (TRAIN, TEST)
    )
    model = sw.RobustThresholdClassifier(estimator, attributes=[[1]]).fit(X, TRAIN["paid"])
    assert worst_accuracy(TEST, model.predict(X_test), FAMILIES[:1]) > least


def test_an_attribute_may_come_as_another_type():
    X = TRAIN.select("skill", woman=pl.col("sex") == "F").to_pandas()
    model = sw.RobustThresholdClassifier(LogisticRegression(), attributes=[["woman"]]).fit(X, TRAIN["paid"])
    np.testing.assert_array_equal(model.predict(X.astype(float)), model.predict(X))


def test_an_unseen_level_gets_the_usual_costs():
    X, y = gaussians(4000, 0)
    model = sw.RobustThresholdClassifier(LogisticRegression(), attributes=[[2]]).fit(X, y)
    X[:, 2] += 1e-6
    assert (model.predict(X) == 1).mean() > (model.estimator_.predict(X) == 1).mean() + 0.05


def test_without_classes_in_the_subgroups_the_likeliest_class_is_best():
    X, y = gaussians(4000, 0)
    model = sw.RobustThresholdClassifier(LogisticRegression(), attributes=[[2]], by_class=False).fit(X, y)
    assert (model.predict(X) == model.estimator_.predict(X)).mean() > 0.995  # its scores are recalibrated a little


@pytest.mark.parametrize(
    ("options", "subgroups", "message"),
    [
        ({"estimator": LinearSVC()}, None, "predict_proba"),
        ({"attributes": [["sexx"]]}, None, "'sex'"),
        ({"attributes": [["sex"]]}, TRAIN["sex"], "not both"),
        ({}, TRAIN["sex"][:5], "each of the 4000 rows"),
        ({"cv": 1}, None, "cv"),
    ],
)
def test_bad_input(options, subgroups, message):
    with pytest.raises(sw.InputError, match=message):
        sw.RobustThresholdClassifier(**{"estimator": logistic()} | options).fit(
            TRAIN, TRAIN["paid"], subgroups=subgroups
        )


def waived(_):
    folds = "as in scikit-learn's own threshold classifiers, the folds depend on the number of rows"
    return {
        "check_classifiers_train": "predict need not give the likeliest class",
        "check_sample_weight_equivalence_on_dense_data": folds,
        "check_sample_weight_equivalence_on_sparse_data": folds,
    }


@parametrize_with_checks([sw.RobustThresholdClassifier(LogisticRegression())], expected_failed_checks=waived)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("always", [False, True])
def test_a_subgroup_is_not_moved_towards_a_class_that_it_never_has(always):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=3000), rng.choice(3, 3000, p=[0.45, 0.45, 0.1])
    X = pd.DataFrame({"x": x, "flag": 1 * (g == 2), "g": g})
    y = np.where(g == 2, always, 1.5 * x - 1 + rng.logistic(size=3000) > 0)
    model = sw.RobustThresholdClassifier(LogisticRegression(), attributes=[["g"]]).fit(X, y)
    own, wrapped = ((each.predict(X[g == 2]) != always).mean() for each in (model, model.estimator_))
    assert own <= wrapped < 0.02


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_pipelines_last_step(routing):
    x = np.random.default_rng(0).normal(size=1000)
    is_flipped = np.arange(1000) < 600
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler, last = StandardScaler(), LogisticRegression()
        if routing:
            scaler, last = (each.set_fit_request(sample_weight=True) for each in (scaler, last))
        model = sw.RobustThresholdClassifier(make_pipeline(scaler, make_pipeline(last)))
        model.fit(x[:, None], (x > 0) ^ is_flipped, sample_weight=1.0 * ~is_flipped)
    assert model.score(x[:, None], x > 0) > 0.97


def test_an_estimator_that_takes_no_weights_is_refused():
    X, y = np.arange(40.0)[:, None], np.arange(40) > 20
    for estimator in (KNeighborsClassifier(), make_pipeline(StandardScaler(), KNeighborsClassifier())):
        with pytest.raises(sw.InputError, match="KNeighborsClassifier takes no sample_weight"):
            sw.RobustThresholdClassifier(estimator).fit(X, y, sample_weight=np.ones(40))
