"""Inputs on which general solvers fail. Warnings are errors, so each fit here is certified."""

import numpy as np
import pytest
import scipy.sparse

import seawall as sw
from tests.support.fits import TASKS, fit, make_data, objective_at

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
