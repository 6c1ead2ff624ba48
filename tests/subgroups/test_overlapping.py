"""WorstSubgroup on subgroups that overlap, with adjustment and shrinkage: as a risk, and in every estimator."""

import json
import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import sklearn
import torch
from scipy.special import logsumexp
from sklearn.model_selection import KFold, cross_validate

import seawall as sw
from tests.support.fits import TASKS, loss_expression, make_data, make_model
from tests.support.people import people
from tests.support.risks import solve

*VALUES, FIT = json.loads(Path(__file__).with_name("cases.json").read_text())
RISKS = [
    sw.WorstSubgroup(),
    sw.WorstSubgroup(penalty=0.2),
    sw.WorstSubgroup(adjustment=1.5),
    sw.WorstSubgroup(shrinkage=8),
    sw.WorstSubgroup(penalty=0.05, adjustment=0.7, shrinkage=3),
]


def from_case(given):
    options = {key: value for key, value in given.items() if key not in ("name", "membership")}
    return sw.WorstSubgroup(**options), sw.Subgroups(given["membership"])


def means_of(risk, losses, weights, matrix):
    """From the definition, for arrays and for cvxpy."""
    matrix, k = matrix[:, weights @ matrix > 0], risk.shrinkage or 0
    sizes = weights @ matrix
    mixing = (matrix.T * weights + k * weights / weights.sum()) / (sizes + k)[:, None]
    return mixing @ losses + (risk.adjustment or 0) / np.sqrt(sizes)


def value_of(risk, losses, weights, matrix):
    means = means_of(risk, losses, weights, matrix)
    return means.max() if risk.penalty is None else risk.penalty * logsumexp(means / risk.penalty, b=1 / len(means))


def random_membership(rng, rows):
    """With an empty subgroup, a repeated one, and rows in none."""
    matrix = rng.random((rows, 5)) < [0.5, 0.3, 0.1, 0.4, 0]
    return np.column_stack([matrix, matrix[:, 0]])


@pytest.mark.parametrize("case", VALUES, ids=lambda case: case["id"])
def test_reference_values(case):
    risk, subgroups = from_case(case["inputs"]["risk"])
    losses = torch.tensor(case["inputs"]["losses"], dtype=torch.float64)
    worst = risk.worst_case(losses, sample_weight=case["inputs"]["sample_weight"], subgroups=subgroups)
    assert worst.value.item() == pytest.approx(case["expected"]["value"], abs=1e-8)
    np.testing.assert_allclose(worst.probabilities, case["expected"]["probabilities"], atol=1e-7)


def test_the_reference_fit():
    given, expected = FIT["inputs"], FIT["expected"]
    risk, subgroups = from_case(given["risk"])
    model = sw.DROLinearClassifier(risk, l2=given["l2"]).fit(given["X"], given["y"], given["sample_weight"], subgroups)
    assert model.objective_ == pytest.approx(expected["value"], abs=1e-7)
    np.testing.assert_allclose(model.coef_[0], expected["coefficients"], atol=1e-3)


@pytest.mark.parametrize("risk", RISKS, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_the_value_and_the_gradient(risk, seed):
    rng = np.random.default_rng(seed)
    losses, weights, matrix = rng.exponential(size=40), rng.integers(0, 4, 40) * 1.0, random_membership(rng, 40)
    tensor = torch.tensor(losses, requires_grad=True)
    value = risk(tensor, sample_weight=weights, subgroups=sw.Subgroups(matrix))
    assert value.item() == pytest.approx(value_of(risk, losses, weights, matrix))
    slopes = [(value_of(risk, losses + step, weights, matrix) - value.item()) / 1e-7 for step in 1e-7 * np.eye(40)]
    np.testing.assert_allclose(torch.autograd.grad(value, tensor)[0], slopes, atol=1e-5)
    repeated = np.repeat(np.arange(40), weights.astype(int))
    assert risk(losses[repeated], subgroups=sw.Subgroups(matrix)[repeated]).item() == pytest.approx(value.item())


def test_the_reprs_of_the_first_release_stand():
    assert list(map(repr, RISKS[:2])) == ["WorstSubgroup()", "WorstSubgroup(penalty=0.2)"]


@pytest.mark.parametrize("risk", RISKS, ids=repr)
@pytest.mark.parametrize("task", TASKS)
def test_the_optimum_is_cvxpys_and_an_early_gap_is_true(task, risk):
    X, y, weights, _ = make_data(task)
    matrix, outputs = random_membership(np.random.default_rng(1), len(y)), 3 if task == "multinomial" else 1
    coefficients, losses = cp.Variable((X.shape[1], outputs)), cp.Variable(len(y))
    scores = X @ coefficients + np.ones((len(y), 1)) @ cp.Variable((1, outputs))
    means, penalty = means_of(risk, losses, weights, matrix), risk.penalty
    value = cp.max(means) if penalty is None else penalty * (cp.log_sum_exp(means / penalty) - np.log(means.size))
    objective = cp.Minimize(value + 0.01 * cp.sum_squares(coefficients))
    optimum = solve(cp.Problem(objective, [losses >= loss_expression(task, scores, y)]))
    for steps in (1, 3, 500):
        with warnings.catch_warnings(action="error" if steps == 500 else "ignore"):
            model = make_model(task, risk, l2=0.02, max_iter=steps).fit(X, y, weights, sw.Subgroups(matrix))
        fitted = loss_expression(task, cp.Constant((X @ model.coef_.T + model.intercept_).reshape(len(y), -1)), y)
        reached = value_of(risk, fitted.value, weights, matrix) + 0.01 * np.sum(model.coef_**2)
        assert model.objective_ == pytest.approx(reached)
        assert reached - model.gap_ <= optimum + 1e-6
    assert reached == pytest.approx(optimum, abs=1e-6)
    assert model.gap_ < 1e-6


@pytest.fixture(scope="module")
def task():
    table = people(2400)
    X = table.select("skill", woman=table["sex"] == "F", minority=table["race"] == "C").to_numpy()
    return X, table["paid"].to_numpy(), sw.Subgroups.of(table, [["sex", "paid"], ["race", "paid"]])


def worst_loss(model, X, y, subgroups):
    losses = -np.log(model.predict_proba(X)[np.arange(len(y)), 1 * (y == "yes")])
    return value_of(sw.WorstSubgroup(), losses, np.ones(len(y)), subgroups.membership)


@pytest.mark.parametrize(
    "model",
    [
        sw.DROBoostingClassifier(sw.WorstSubgroup(penalty=0.05, adjustment=0.3, shrinkage=5), num_leaves=4),
        sw.RobustnessSearchCV(sw.DROLinearClassifier()),
    ],
    ids=["trees", "search"],
)
def test_they_protect_held_out_rows(task, model):
    train, test = ([each[rows] for each in task] for rows in (slice(1200), slice(1200, None)))
    ordinary = sw.DROLinearClassifier(sw.Mean()).fit(*train[:2])
    assert worst_loss(model.fit(*train[:2], subgroups=train[2]), *test) < 0.75 * worst_loss(ordinary, *test)


def test_a_scorer_gets_each_folds_own(task):
    X, y, subgroups = task
    with sklearn.config_context(enable_metadata_routing=True):
        model = sw.DROLinearClassifier(sw.WorstSubgroup()).set_fit_request(subgroups=True)
        scoring, params = sw.risk_scorer(sw.WorstSubgroup()), {"subgroups": subgroups}
        scores = cross_validate(model, X, y, cv=KFold(2), scoring=scoring, params=params)["test_score"]
    for score, (train, test) in zip(scores, KFold(2).split(X), strict=True):
        model.fit(X[train], y[train], subgroups=subgroups[train])
        assert -score == pytest.approx(worst_loss(model, X[test], y[test], subgroups[test]))


def test_the_audit_measures_each(task):
    subgroups, losses = task[2], np.random.default_rng(0).exponential(size=2400)
    audit = sw.audit(losses, subgroups=subgroups)
    expected = dict(zip(subgroups.names, losses @ subgroups.membership / subgroups.sizes, strict=True))
    assert {each.name: each.loss.value for each in audit.subgroups} == pytest.approx(expected)
    for risk in RISKS:
        assert audit.worst_case(risk).value == pytest.approx(
            value_of(risk, losses, np.ones(2400), subgroups.membership)
        )
