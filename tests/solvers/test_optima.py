"""Every kind of fit against a conic solver."""

import functools
import warnings

import numpy as np
import pytest
import scipy.sparse
import torch
from sklearn.exceptions import ConvergenceWarning

import seawall as sw
from seawall.solvers.objective import _inverse
from seawall.solvers.objective._work import Work
from tests.support.fits import TASKS, conic_optimum, fit, make_data, objective_at
from tests.support.risks import RISKS

pytestmark = pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
every_task = pytest.mark.parametrize("task", TASKS)

NEARLY_KINKED = [sw.Chi2(radius=200), sw.KL(radius=10), sw.Chi2(penalty=1e-3), sw.WorstSubgroup(penalty=1e-3)]
ONE_OF_EACH_ROUTE = [sw.Mean(), sw.Chi2(radius=0.3), sw.CVaR(tail=0.23), sw.WorstSubgroup()]


def data_for(task, risk, **options):
    """A spectrum's conic form has a constraint for each pair of rows."""
    return make_data(task, rows=24 if isinstance(risk, sw.Spectral) else 60, **options)


@functools.cache
def optimum(task, risk, l2=0.01, fit_intercept=True, noise=0.7):
    return conic_optimum(task, risk, *data_for(task, risk, noise=noise), l2=l2, fit_intercept=fit_intercept)


def assert_optimal(task, model, data, expected):
    assert model.objective_ == pytest.approx(expected, rel=1e-6)
    assert model.objective_ == pytest.approx(objective_at(task, model, *data), rel=1e-11)
    assert 0 <= model.gap_ <= 1e-8 * model.objective_


@every_task
@pytest.mark.parametrize("risk", RISKS + NEARLY_KINKED, ids=repr)
@pytest.mark.parametrize("route", ["dense", "sparse", "matrix-free", "quasi-newton"])
def test_fit_reaches_the_optimum(task, risk, route, monkeypatch):
    X, *rest = data = data_for(task, risk)
    if route == "matrix-free":
        monkeypatch.setattr(_inverse, "MAX_FORMED_PARAMETERS", 0)
    if route == "quasi-newton":
        monkeypatch.setattr(
            Work, "of", lambda *_: Work(shared_gram=6, hessian=20, class_grams=20 if task == "multinomial" else np.inf)
        )
    model = fit(task, risk, scipy.sparse.csr_array(X) if route == "sparse" else X, *rest, l2=0.01)
    assert_optimal(task, model, data, optimum(task, risk))


@every_task
@pytest.mark.parametrize("risk", ONE_OF_EACH_ROUTE, ids=repr)
@pytest.mark.parametrize(("l2", "fit_intercept"), [(0, True), (0, False), (0.01, False)])
def test_fit_without_ridge_or_intercept(task, risk, l2, fit_intercept):
    data = make_data(task, noise=2)
    model = fit(task, risk, *data, l2=l2, fit_intercept=fit_intercept)
    assert_optimal(task, model, data, optimum(task, risk, l2, fit_intercept, noise=2))
    assert fit_intercept or not np.any(model.intercept_)


@every_task
@pytest.mark.parametrize("risk", RISKS + NEARLY_KINKED, ids=repr)
def test_the_gap_is_a_bound_after_any_number_of_steps(task, risk):
    data, expected = data_for(task, risk), optimum(task, risk)
    for max_iter in (1, 2, 3, 5, 8):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = fit(task, risk, *data, l2=0.01, max_iter=max_iter)
        assert model.objective_ - model.gap_ <= expected * (1 + 1e-7)
        assert model.objective_ == pytest.approx(objective_at(task, model, *data), rel=1e-11)
        assert model.n_iter_ <= max_iter
        assert any(each.category is ConvergenceWarning for each in caught) == (model.gap_ > 1e-8 * model.objective_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(60))
def test_no_early_bound_exceeds_an_objective_that_was_reached(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    task, risk = TASKS[seed % 4], RISKS[seed % len(RISKS)]
    X, *rest = make_data(task, rows=rng.integers(20, 80), features=rng.integers(2, 30), seed=seed)
    X = X * 10 ** rng.uniform(-3, 3, X.shape[1])
    options = {"l2": rng.choice([0, 1e-8, 1e-3, 1]), "fit_intercept": seed % 7 > 0}
    reached = objective_at(task, fit(task, risk, X, *rest, **options, tol=1e-12), X, *rest)
    if seed % 5 > 2:
        monkeypatch.setattr(
            Work, "of", lambda *_: Work(shared_gram=6, hessian=20, class_grams=20 if task == "multinomial" else np.inf)
        )
    for max_iter in (1, 2, 4, 7, 11):
        early = fit(task, risk, X, *rest, **options, max_iter=max_iter)
        assert early.objective_ - early.gap_ <= reached * (1 + 1e-12) + 1e-15


@every_task
@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_integer_weights_equal_repeated_rows(task, risk):
    X, y, _, labels = make_data(task)
    counts = np.random.default_rng(1).integers(4, size=len(y))
    weighted = fit(task, risk, X, y, counts, labels)
    repeated = fit(task, risk, X.repeat(counts, 0), y.repeat(counts), None, labels.repeat(counts))
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(weighted.intercept_, repeated.intercept_, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("risk", ONE_OF_EACH_ROUTE, ids=repr)
@pytest.mark.parametrize("task", ["logistic", "multinomial"])
def test_thousands_of_sparse_features_never_form_the_hessian(task, risk, monkeypatch):
    monkeypatch.delattr("seawall.solvers.objective._hessian.Hessian.matrix")
    _, y, weights, labels = make_data(task, rows=120)
    X = scipy.sparse.random_array((120, 6000), density=0.004, rng=np.random.default_rng(0), format="csr")
    model = fit(task, risk, X, y, weights, labels, l2=0.01)
    monkeypatch.undo()
    # The ridge keeps the optimum in the rows' span, where the problem is small.
    reduced = fit(task, risk, np.linalg.qr(X.toarray().T, mode="r").T, y, weights, labels, l2=0.01)
    assert model.objective_ == pytest.approx(reduced.objective_, rel=2e-8)


@pytest.mark.parametrize(
    "risk", [*ONE_OF_EACH_ROUTE[:2], sw.CVaR(tail=0.6), sw.WorstSubgroup(), sw.Extremile()], ids=repr
)
@pytest.mark.parametrize(("task", "features"), [("logistic", 200), ("multinomial", 60)])
def test_a_wide_fit_needs_no_hessian_and_equals_newtons(task, features, risk, monkeypatch):
    data = make_data(task, rows=600, features=features)
    with monkeypatch.context() as patch:
        patch.delattr("seawall.solvers.objective._hessian.Hessian.matrix")
        patch.setattr(Work, "of", lambda *_: Work(shared_gram=10, hessian=100))
        quick = fit(task, risk, *data, l2=0.1)
    monkeypatch.setattr(Work, "of", lambda *_: Work(shared_gram=1, hessian=1))
    assert quick.objective_ == pytest.approx(fit(task, risk, *data, l2=0.1).objective_, rel=2e-8)
    assert quick.objective_ == pytest.approx(objective_at(task, quick, *data), rel=1e-11)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("density", [0.02, 0.5])
def test_blocks_threads_and_sparse_products_agree_with_the_normal_equations(threads, density, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((7001, 40), density=density, rng=rng, format="csr")
    y, design = rng.normal(size=7001), np.column_stack([X.toarray(), np.ones(7001)])
    expected = np.linalg.lstsq(design, y)[0]
    for features in (X, X.toarray()):
        model = fit("squared", sw.Mean(), features, y, l2=0, max_iter=1)
        np.testing.assert_allclose([*model.coef_, model.intercept_], expected, atol=1e-11)
