"""Small fitting problems, and their optima from a conic solver."""

import cvxpy as cp
import numpy as np

import seawall as sw
from tests.support.risks import SmoothedCVaR, labels_for, solve, subgroup_means

TASKS = ["logistic", "multinomial", "squared", "huber"]
DELTA = 0.7


def make_data(task, rows=60, features=4, noise=0.7, seed=0):
    """X, y, weights and subgroups."""
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(rows, features)), rng.integers(3, size=rows)
    scores = 2 * X @ rng.normal(size=(features, 3)) / np.sqrt(features)
    if task == "logistic":
        y = (3 * scores[:, 0] + noise * rng.logistic(size=rows) > 0).astype(int)
    elif task == "multinomial":
        scores[:, 2] = -scores[:, 0] - scores[:, 1]  # so that every class wins somewhere
        y = (3 * scores + noise * rng.gumbel(size=(rows, 3))).argmax(1)
    else:
        y = 3 + scores[:, 0] + noise * rng.standard_t(4, size=rows) * (1 + labels) / 2
    return X, y, rng.uniform(0.2, 2, rows), labels


def make_model(task, risk, **options):
    if task == "huber":
        return sw.DROLinearRegressor(risk, loss="huber", delta=DELTA, **options)
    return (sw.DROLinearRegressor if task == "squared" else sw.DROLinearClassifier)(risk, **options)


def fit(task, risk, X, y, weights=None, labels=None, **options):
    return make_model(task, risk, **options).fit(X, y, sample_weight=weights, **labels_for(risk, labels))


def loss_expression(task, scores, y):
    if task == "logistic":
        return cp.logistic(cp.multiply(1 - 2 * y, scores[:, 0]))
    if task == "multinomial":
        return cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], scores), axis=1)
    return cp.square(scores[:, 0] - y) if task == "squared" else cp.huber(scores[:, 0] - y, DELTA)


def objective_at(task, model, X, y, weights=None, labels=None):
    """The objective of a fitted model, recomputed from its coefficients."""
    scores = (X @ model.coef_.T + model.intercept_).reshape(len(y), -1)
    losses = loss_expression(task, cp.Constant(scores), y).value
    risk = model.risk(losses, sample_weight=weights, **labels_for(model.risk, labels))
    return risk.item() + model.l2 / 2 * np.sum(model.coef_**2)


def conic_optimum(task, risk, X, y, weights, labels, *, l2, fit_intercept=True):
    outputs = 3 if task == "multinomial" else 1
    coefficients, losses = cp.Variable((X.shape[1], outputs)), cp.Variable(len(y))
    scores = X @ coefficients + (np.ones((len(y), 1)) @ cp.Variable((1, outputs)) if fit_intercept else 0)
    constraints = [losses >= loss_expression(task, scores, y)]
    value = _risk_expression(risk, losses, weights / weights.sum(), labels, constraints)
    return solve(cp.Problem(cp.Minimize(value + l2 / 2 * cp.sum_squares(coefficients)), constraints))


def _risk_expression(risk, losses, base, labels, constraints):
    if isinstance(risk, sw.Mean):
        return base @ losses
    penalty, threshold, rows = risk.penalty, cp.Variable(), len(base)
    above = losses - threshold
    if isinstance(risk, sw.WorstSubgroup):
        means = subgroup_means(losses, base, labels)
        return cp.max(means) if penalty is None else penalty * (cp.log_sum_exp(means / penalty) - np.log(means.size))
    if isinstance(risk, sw.CVaR):
        if penalty is None:
            return threshold + base @ cp.pos(above) / risk.tail
        capped = cp.Variable(rows, nonneg=True)
        return threshold + base @ (capped / risk.tail + penalty * (cp.exp((above - capped) / penalty) - 1))
    if isinstance(risk, sw.Chi2 | sw.CressieRead):
        k, order = risk.k, risk.k / (risk.k - 1)
        if penalty is not None:
            return threshold + penalty * (base @ cp.power(cp.pos((k - 1) * above / penalty + 1), order) - 1) / k
        norm = cp.pnorm(cp.multiply(base ** (1 / order), cp.pos(above)), order)
        return threshold + (1 + k * (k - 1) * risk.radius) ** (1 / k) * norm
    multiplier = cp.Variable(nonneg=True) if penalty is None else cp.Constant(penalty)
    column, conjugates = multiplier * np.ones(rows), cp.Variable(rows)
    if isinstance(risk, SmoothedCVaR):
        first, second = cp.Variable(rows), cp.Variable(rows)
        constraints.append(cp.ExpCone(-risk.tail * conjugates, column, first))
        constraints.append(cp.ExpCone(above - risk.tail * conjugates, column, second))
        constraints.append((1 - risk.tail) * first + risk.tail * second <= column)
    else:
        constraints.append(cp.ExpCone(above, column, conjugates + column))
    return threshold + base @ conjugates + multiplier * (risk.radius or 0)
