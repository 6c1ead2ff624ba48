"""Small fitting problems, and their optima from a conic solver."""

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

import seawall as sw
from tests.support.risks import SmoothedCVaR, labels_for, solve, spectrum, subgroup_means

TASKS = ["logistic", "multinomial", "squared", "huber"]
MORE_TASKS = ["absolute", "pinball", "hinge", "poisson", "gamma", "tweedie"]
DELTA, QUANTILE, POWER = 0.7, 0.8, 1.5
SETTINGS = {"huber": {"delta": DELTA}, "pinball": {"quantile": QUANTILE}, "tweedie": {"power": POWER}}


def make_data(task, rows=60, features=4, noise=0.7, seed=0):
    """X, y, weights and subgroups."""
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(rows, features)), rng.integers(3, size=rows)
    scores = 2 * X @ rng.normal(size=(features, 3)) / np.sqrt(features)
    if task in ("logistic", "hinge"):
        y = (3 * scores[:, 0] + noise * rng.logistic(size=rows) > 0).astype(int)
    elif task == "multinomial":
        scores[:, 2] = -scores[:, 0] - scores[:, 1]  # so that every class wins somewhere
        y = (3 * scores + noise * rng.gumbel(size=(rows, 3))).argmax(1)
    elif task in ("poisson", "gamma", "tweedie"):
        amounts = np.exp(scores[:, 0] / 2) * rng.gamma(2 / noise, noise / 2, rows)
        y = amounts if task == "gamma" else rng.poisson(2 * amounts) * (1.0 if task == "poisson" else amounts)
    else:
        y = 3 + scores[:, 0] + noise * rng.standard_t(4, size=rows) * (1 + labels) / 2
    return X, y, np.ceil(rng.uniform(0.4, 4, rows)) / 2, labels


def make_model(task, risk, **options):
    if task in ("logistic", "multinomial", "hinge"):
        return sw.DROLinearClassifier(risk, loss="hinge" if task == "hinge" else "cross_entropy", **options)
    return sw.DROLinearRegressor(risk, loss=task, **SETTINGS.get(task, {}), **options)


def fit(task, risk, X, y, weights=None, labels=None, **options):
    return make_model(task, risk, **options).fit(X, y, sample_weight=weights, **labels_for(risk, labels))


def loss_expression(task, scores, y):
    if task == "logistic":
        return cp.logistic(cp.multiply(1 - 2 * y, scores[:, 0]))
    if task == "multinomial":
        return cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], scores), axis=1)
    z, up, down = scores[:, 0], 2 - POWER, POWER - 1
    if task == "hinge":
        return cp.pos(1 + cp.multiply(1 - 2 * y, z))
    if task == "pinball":
        return cp.maximum(QUANTILE * (y - z), (1 - QUANTILE) * (z - y))
    if task == "poisson":
        return 2 * (xlogy(y, y) - y - cp.multiply(y, z) + cp.exp(z))
    if task == "gamma":
        return 2 * (z - np.log(y) + cp.multiply(y, cp.exp(-z)) - 1)
    if task == "tweedie":
        return 2 * (cp.exp(up * z) / up + cp.multiply(y, cp.exp(-down * z)) / down - y**up / (up * down))
    return cp.huber(z - y, DELTA) if task == "huber" else cp.abs(z - y) if task == "absolute" else cp.square(z - y)


def objective_at(task, model, X, y, weights=None, labels=None):
    """The objective of a fitted model, recomputed from its coefficients."""
    scores = (X @ model.coef_.T + model.intercept_).reshape(len(y), -1)
    losses = loss_expression(task, cp.Constant(scores), y).value
    if isinstance(model.risk, sw.Wasserstein | sw.Marginal | sw.MMD):
        risk = model.worst_case(X, y, sample_weight=weights).value
    else:
        risk = model.risk(losses, sample_weight=weights, **labels_for(model.risk, labels))
    return risk.item() + model.l1 * np.abs(model.coef_).sum() + model.l2_ / 2 * np.sum(model.coef_**2)


def feature_risk_expression(task, risk, X, y, base, scores, coefficients, losses, constraints):
    if isinstance(risk, sw.Marginal):
        flows = cp.Variable((len(y), len(y)), nonneg=True)
        moved = losses - (cp.sum(flows, axis=1) - cp.sum(flows, axis=0)) / base
        price = risk.lipschitz * cp.sum(cp.multiply(cdist(X, X), flows))
        return risk_expression(risk.risk, moved, base, None, constraints) + price
    if isinstance(risk, sw.MMD):
        values, vectors = np.linalg.eigh(np.exp(-cdist(X, X, "sqeuclidean") / (2 * risk.bandwidth**2)))
        function = (vectors * np.sqrt(values.clip(0))) @ (weights := cp.Variable(len(y)))
        return cp.max(losses - function) + base @ function + risk.radius * cp.norm(weights)
    pairs = [(0, 1), (0, 2), (1, 2)]
    contrasts = [coefficients[:, a] - coefficients[:, b] for a, b in pairs] if task == "multinomial" else [coefficients]
    multiplier = cp.Variable(nonneg=True)
    norm = {"l1": "inf", "l2": 2, "linf": 1}[risk.cost]
    constraints += [cp.norm(cp.vec(each, order="F"), norm) <= multiplier for each in contrasts]
    if risk.order == 2:
        return cp.square(cp.norm(cp.multiply(np.sqrt(base), scores[:, 0] - y)) + risk.radius * multiplier)
    if risk.label_cost and task in ("logistic", "hinge"):
        constraints.append(losses >= loss_expression(task, scores, 1 - y) - risk.label_cost * multiplier)
    elif risk.label_cost:
        constraints.append(multiplier >= 1 / risk.label_cost)
    return base @ losses + risk.radius * {"huber": 2 * DELTA, "pinball": QUANTILE}.get(task, 1) * multiplier


def conic_optimum(*problem, **options):
    return solve(conic_problem(*problem, **options))


def conic_problem(task, risk, X, y, weights, labels, *, l2, fit_intercept=True, l1=0):
    outputs = 3 if task == "multinomial" else 1
    coefficients, losses = cp.Variable((X.shape[1], outputs)), cp.Variable(len(y))
    scores = X @ coefficients + (np.ones((len(y), 1)) @ cp.Variable((1, outputs)) if fit_intercept else 0)
    constraints = (
        [] if getattr(risk, "cost", None) and risk.order == 2 else [losses >= loss_expression(task, scores, y)]
    )
    base = weights / weights.sum()
    if isinstance(risk, sw.Wasserstein | sw.Marginal | sw.MMD):
        value = feature_risk_expression(task, risk, X, y, base, scores, coefficients, losses, constraints)
    else:
        value = risk_expression(risk, losses, base, labels, constraints)
    value += l1 * cp.sum(cp.abs(coefficients)) if l1 else 0
    return cp.Problem(cp.Minimize(value + l2 / 2 * cp.sum_squares(coefficients) if l2 else value), constraints)


def risk_expression(risk, losses, base, labels, constraints):
    if isinstance(risk, sw.Mean):
        return base @ losses
    if isinstance(risk, sw.TotalVariation):
        rest = risk_expression(sw.CVaR(tail=1 - risk.radius), losses, base, labels, constraints)
        return risk.radius * cp.max(losses) + (1 - risk.radius) * rest
    if isinstance(risk, sw.Spectral):
        return _spectral_expression(risk, losses, base, constraints)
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


def _spectral_expression(risk, losses, base, constraints):
    """A penalty moves each row's threshold away from its loss, at the price of the divergence's conjugate."""
    value, thresholds = 0, losses
    if risk.penalty is not None:
        thresholds = cp.Variable(len(base))
        scores = (losses - thresholds) / risk.penalty
        conjugates = cp.exp(scores) - 1 if risk.divergence == "kl" else (cp.square(cp.pos(scores + 1)) - 1) / 2
        value = risk.penalty * (base @ conjugates)
    if isinstance(risk, sw.MeanCVaR):
        tail = risk_expression(sw.CVaR(tail=risk.tail), thresholds, base, None, constraints)
        return value + risk.mix * tail + (1 - risk.mix) * (base @ thresholds)
    # The dual of matching rows to ranks. Each row must weigh a whole number of ranks.
    ranks = round(1 / base.min())
    np.testing.assert_allclose(base * ranks, (base * ranks).round())
    ratios = np.diff(spectrum(risk, np.linspace(0, 1, ranks + 1))) * ranks
    of_rows, of_ranks = cp.Variable((len(base), 1)), cp.Variable((1, ranks))
    constraints.append(of_rows + of_ranks >= cp.outer(thresholds, ratios))
    return value + base @ of_rows[:, 0] + cp.mean(of_ranks)
