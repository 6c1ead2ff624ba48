"""Inputs on which general solvers fail. Warnings are errors, so each fit here is certified."""

import numpy as np
import pytest
import scipy.sparse

import seawall as sw
from tests.support.fits import TASKS, conic_optimum, fit, make_data, objective_at

pytestmark = pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
every_task = pytest.mark.parametrize("task", TASKS)
hard_risks = pytest.mark.parametrize(
    "risk",
    [sw.Chi2(penalty=1), sw.Chi2(radius=3), sw.KL(radius=0.1), sw.KL(penalty=1e-4), sw.CVaR(), sw.WorstSubgroup()],
    ids=repr,
)


def hard_data(task, case):
    shape = {"more features than rows": {"rows": 25, "features": 60}, "separable": {"noise": 0}}.get(case, {})
    X, y, weights, labels = make_data(task, **shape)
    if case == "collinear":
        X = np.column_stack([X, np.eye(3)[labels], X[:, 0], np.zeros(len(y))])
    if case == "uneven weights":
        weights = np.exp(4 * np.random.default_rng(0).normal(size=len(y)))
    return X * {"large features": 1e6, "small features": 1e-4}.get(case, 1), y, weights, labels


@every_task
@hard_risks
@pytest.mark.parametrize(
    "case", ["large features", "small features", "collinear", "more features than rows", "separable", "uneven weights"]
)
def test_hard_designs_are_certified(task, risk, case):
    data = hard_data(task, case)
    model = fit(task, risk, *data)
    assert model.gap_ <= max(1e-8 * model.objective_, 3e-13)  # the floor for optima near zero
    assert model.objective_ == pytest.approx(objective_at(task, model, *data), rel=1e-8)


@pytest.mark.parametrize("risk", [sw.Chi2(radius=0.1), sw.KL(radius=2), sw.CVaR(), sw.WorstSubgroup()], ids=repr)
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-4, 0), (1, 1e8)])
def test_the_units_of_the_target_do_not_matter(risk, scale, shift):
    X, y, *rest = make_data("squared")
    plain, changed = fit("squared", risk, X, y, *rest), fit("squared", risk, X, y * scale + shift, *rest)
    assert changed.objective_ / scale**2 == pytest.approx(plain.objective_, rel=1e-7)
    np.testing.assert_allclose((changed.predict(X) - shift) / scale, plain.predict(X), atol=1e-4)


@every_task
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_column_far_from_zero_loses_nothing(task, container):
    X, *rest = make_data(task)
    X = X.round(3)
    timestamps = X + np.array([1.7e9, 0, 0, 0])
    plain, moved = fit(task, sw.CVaR(tail=0.5), X, *rest), fit(task, sw.CVaR(tail=0.5), container(timestamps), *rest)
    assert moved.objective_ == pytest.approx(plain.objective_, rel=1e-5)
    np.testing.assert_allclose(moved.losses(timestamps, rest[0]), plain.losses(X, rest[0]), atol=1e-3)


@every_task
@pytest.mark.parametrize("risk", [sw.Mean(), sw.Chi2(penalty=1), sw.CVaR(tail=0.5)], ids=repr)
def test_an_optimum_of_zero_is_reached_to_rounding(task, risk):
    model = fit(task, risk, *make_data(task, noise=0), l2=0)
    assert model.objective_ < 1e-12


def test_the_input_is_left_as_it_was():
    X, y, weights, labels = data = make_data("squared")
    X += 1e6
    copies = [array.copy() for array in data]
    fit("squared", sw.WorstSubgroup(), X, y, weights, labels)
    for array, copy in zip(data, copies, strict=True):
        np.testing.assert_array_equal(array, copy)


@pytest.mark.parametrize("task", ["squared", "absolute", "huber", "logistic", "hinge"])
@pytest.mark.parametrize("l1", [0, 0.01])
def test_wasserstein_bears_one_column_of_huge_numbers(task, l1):
    X, y, *_ = make_data(task, rows=300, features=8)
    population = np.exp(np.random.default_rng(0).normal(15, 2, len(y)))
    risk = sw.Wasserstein(radius=0.01, order=2 if task == "squared" else 1)
    model = fit(task, risk, np.column_stack([X, population]), y, l1=l1, l2=1e-4)
    assert 0.9 < model.objective_ / fit(task, risk, X, y, l1=l1, l2=1e-4).objective_ <= 1 + 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_the_kinks_of_subgroups_without_mass_do_not_block_the_steps(seed):
    X, y, *_ = make_data("absolute", rows=3000, features=20, seed=seed)
    labels = np.digitize(X[:, 0], [-0.5, 0.5, 1.9])
    X, y = np.column_stack([X, np.eye(4)[labels]]), y * np.exp(labels)
    assert fit("absolute", sw.WorstSubgroup(), X, y, None, labels).converged_


def test_a_lasso_is_proved_after_a_whole_class_is_trimmed():
    X, y, *_ = make_data("multinomial", rows=200)
    y[:2] = 3
    model = fit("multinomial", sw.Trimmed(sw.Mean(), outliers=0.05), X, y, l1=0.01, l2=1e-4)
    kept = np.argsort(model.losses(X, y))[:190]
    assert 3 not in y[kept]
    expected = conic_optimum("multinomial", sw.Mean(), X[kept], y[kept], np.ones(190), None, l1=0.01, l2=1e-4)
    assert model.objective_ == pytest.approx(expected, rel=1e-6)
