"""Every pairing of a risk, a loss and a penalty is certified or refused."""

import functools
import itertools

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import Lasso, PoissonRegressor, QuantileRegressor
from sklearn.model_selection import GridSearchCV

import seawall as sw
from seawall.solvers.objective import _inverse
from tests.support.fits import MORE_TASKS, QUANTILE, TASKS, conic_optimum, fit, make_data, objective_at
from tests.support.risks import RISKS, labels_for

pytestmark = pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
ALL_TASKS = TASKS + MORE_TASKS
BOUNDED_SLOPE = ["logistic", "hinge", "huber", "absolute", "pinball"]
COSTS = ["l1", "l2", "linf"]
COUPLED = [
    sw.Marginal(sw.CVaR(tail=0.3), lipschitz=0.7),
    sw.Marginal(sw.Chi2(radius=0.5), lipschitz=0.7),
    sw.MMD(radius=0.05, bandwidth=2),
]
PAIRINGS = [
    *itertools.product(ALL_TASKS, RISKS + COUPLED),
    *itertools.product([*BOUNDED_SLOPE, "multinomial"], [sw.Wasserstein(radius=0.05, cost=cost) for cost in COSTS]),
    *itertools.product(BOUNDED_SLOPE, [sw.Wasserstein(radius=0.05, cost=cost, label_cost=0.6) for cost in COSTS]),
    *(("squared", sw.Wasserstein(radius=0.1, cost=cost, order=2)) for cost in COSTS),
]
# Each pairing takes one of these in turn, and so each loss and each risk meets them all.
PENALTIES = [{"l2": 0.01}, {"l1": 0.02, "l2": 0}, {"l1": 0.01, "l2": 0.01}]


@functools.cache
def optimum(task, risk, **penalty):
    return conic_optimum(task, risk, *make_data(task, rows=30), **penalty)


@pytest.mark.parametrize("index", range(len(PAIRINGS)), ids=lambda index: "{}-{}".format(*PAIRINGS[index]))
def test_a_pairing_reaches_the_optimum(index, monkeypatch):
    (task, risk), penalty = PAIRINGS[index], PENALTIES[index % 3]
    X, *rest = data = make_data(task, rows=30)
    if index % 5 == 0:
        monkeypatch.setattr(_inverse, "MAX_FORMED_PARAMETERS", 0)
    model = fit(task, risk, scipy.sparse.csr_array(X) if index % 7 == 0 else X, *rest, **penalty)
    assert model.objective_ == pytest.approx(optimum(task, risk, **penalty), rel=2e-6)
    assert model.objective_ == pytest.approx(objective_at(task, model, *data), rel=1e-7)
    assert 0 <= model.gap_ <= 1e-8 * model.objective_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(80))
def test_no_bound_of_a_perturbed_or_stopped_fit_exceeds_an_objective_that_was_reached(seed):
    rng = np.random.default_rng(seed)
    task, risk = PAIRINGS[rng.integers(len(PAIRINGS)) if seed % 3 else -1 - rng.integers(36)]
    X, y, weights, labels = make_data(task, rows=rng.integers(20, 60), features=rng.integers(2, 8), seed=seed)
    X = X * 10 ** rng.uniform(-1, 1, X.shape[1])
    options = {"l1": rng.choice([0, 1e-3, 0.1]), "l2": rng.choice([0, 1e-6, 0.1]), "fit_intercept": seed % 7 > 0}
    model = fit(task, risk, X, y, weights, labels, **options)
    reached, best = model.objective_, model.coef_.copy()
    for max_iter, noise in ((1, 1), (2, 1e-3), (5, 1), (10, 0.1)):
        model.coef_ = best + noise * rng.normal(size=best.shape)
        model.set_params(warm_start=True, max_iter=max_iter)
        model.fit(X, y, sample_weight=weights, **labels_for(risk, labels))
        assert model.objective_ - model.gap_ <= reached * (1 + 1e-11) + 1e-14


@pytest.mark.parametrize(
    ("task", "options", "peer"),
    [
        ("squared", {"l1": 0.4, "l2": 0}, Lasso(alpha=0.2, tol=1e-12)),
        ("poisson", {"l2": 0.2}, PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12)),
        ("pinball", {"l1": 0.05, "l2": 0}, QuantileRegressor(quantile=QUANTILE, alpha=0.05)),
    ],
)
def test_the_mean_gives_scikit_learns_fits_and_their_zeros(task, options, peer):
    X, y, *_ = make_data(task, rows=201, features=12)
    model, peer = fit(task, sw.Mean(), X, y, **options), peer.fit(X, y)
    np.testing.assert_allclose(model.predict(X), peer.predict(X), atol=1e-4)
    np.testing.assert_array_equal(model.coef_ == 0, np.abs(peer.coef_) < 1e-10)


@pytest.mark.parametrize(
    ("risk", "l1"),
    [
        *((each, 0.6) for each in (sw.Mean(), sw.CVaR(tail=0.5), sw.Chi2(radius=0.1), sw.Extremile(), COUPLED[0])),
        (sw.Wasserstein(radius="auto", order=2, cost="linf"), 0),
    ],
    ids=repr,
)
def test_useless_features_get_exact_zeros(risk, l1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(250, 15))
    y = 3 * X[:, 0] - 2 * X[:, 1] + 0.5 * rng.normal(size=250)
    assert sw.DROLinearRegressor(risk, l1=l1, l2=0).fit(X, y).coef_.nonzero()[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("task", "risk", "reason"),
    [
        *((task, sw.Wasserstein(radius=0.1), "is infinite") for task in ("squared", "poisson", "gamma", "tweedie")),
        ("poisson", sw.Wasserstein(radius=0.1, order=2), "is infinite"),
        *((task, sw.Wasserstein(radius=0.1, order=2), "certified only with") for task in BOUNDED_SLOPE),
        ("multinomial", sw.Wasserstein(radius=0.1, label_cost=1), "between two classes"),
    ],
    ids=repr,
)
def test_other_pairings_are_refused_with_the_reason(task, risk, reason):
    with pytest.raises(sw.InputError, match=reason):
        fit(task, risk, *make_data(task))


@pytest.mark.parametrize("risk", [sw.Wasserstein(radius=0.1), *COUPLED], ids=repr)
def test_a_risk_of_the_features_refuses_bare_losses(risk):
    X, y, *_ = make_data("squared")
    for use in (lambda: risk(y), lambda: sw.OnlineRisk(risk), lambda: sw.DROBoostingRegressor(risk).fit(X, y)):
        with pytest.raises(sw.InputError, match="needs the features"):
            use()


def test_a_trimmed_fit_ignores_outliers_and_claims_no_gap():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X @ [1, 2, 3] + 0.1 * rng.normal(size=400) + 50 * (np.arange(400) < 20)
    risk = sw.Trimmed(sw.CVaR(tail=0.2), outliers=0.05)
    model = sw.DROLinearRegressor(risk, l2=0).fit(X, y)
    clean = sw.DROLinearRegressor(risk.risk, l2=0).fit(X[20:], y[20:])
    assert (model.converged_, model.gap_) == (True, np.inf)
    assert model.objective_ == pytest.approx(clean.objective_, rel=1e-7)
    assert model.objective_ == pytest.approx(risk(model.losses(X, y)).item(), rel=1e-10)


def test_a_grid_reaches_the_risk_within_a_risk():
    X, y, *_ = make_data("squared")
    grid = GridSearchCV(sw.DROLinearRegressor(COUPLED[0]), {"risk__risk__tail": [0.7]}, cv=2).fit(X, y)
    assert grid.best_estimator_.risk_ == sw.Marginal(sw.CVaR(tail=0.7), lipschitz=0.7)


def test_neighbours_alone_bound_all_pairs_from_above():
    X, y, *_ = make_data("squared", rows=120)
    model = fit("squared", sw.Mean(), X, y)
    values = [model.worst_case(X, y, risk=COUPLED[0].replace(neighbours=count)).value for count in (3, 20, None)]
    assert values[0] > values[1] >= values[2] - 1e-7 > model.losses(X, y).mean()


def test_trimming_finds_outliers_that_lie_far_out_in_the_features():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    y = X[:, 0] + rng.normal(size=200)
    X[:8, 0], y[:8] = 30, -30
    assert sw.DROLinearRegressor(sw.Trimmed(sw.Mean(), outliers=0.05)).fit(X, y).coef_[0] == pytest.approx(1, abs=0.2)


def test_a_table_fit_without_a_proof_is_saved_with_no_gap():
    X, y, *_ = make_data("squared")
    model = sw.fit_table({"x": X[:, 0], "y": y}, target="y", model="linear", risk="mean:outliers=0.05")
    assert model.summary["robust"]["gap"] is None
