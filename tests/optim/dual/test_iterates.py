"""The optimizers against the paper's algorithms in plain NumPy, and against exact gradients."""

from functools import partial

import numpy as np
import pytest
import torch

import seawall as sw
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider
from tests.support.risks import ROW_RISKS

RANDOM = np.random.default_rng(0)
FEATURES, TARGETS, START = RANDOM.normal(size=(60, 4)), RANDOM.normal(size=60), RANDOM.normal(size=4)
BATCHES = RANDOM.integers(60, size=(14, 2, 10))  # for each step: the parameters' rows, and the threshold's
ALL = np.arange(60)
WITH_THRESHOLD = [risk for risk in ROW_RISKS if risk.worst_case([0.0, 1.0]).threshold is not None]
RATIOS = {
    sw.Chi2(penalty=2): lambda above: np.maximum(1 + above / 2, 0),
    sw.CVaR(tail=0.3): lambda above: (above > 0) / 0.3,
    sw.CVaR(tail=0.3, penalty=2): lambda above: np.minimum(np.exp(above / 2), 1 / 0.3),
}
each_ratio = pytest.mark.parametrize("risk", RATIOS, ids=repr)
with_and_without_a_dual_batch = pytest.mark.parametrize("dual", [0, 1], ids=["one batch", "two batches"])


def g(risk, x, eta, rows):
    return 1 - RATIOS[risk]((FEATURES[rows] @ x - TARGETS[rows]) ** 2 / 2 - eta).mean()


def v(risk, x, eta, rows):
    residuals = FEATURES[rows] @ x - TARGETS[rows]
    return FEATURES[rows].T @ (RATIOS[risk](residuals**2 / 2 - eta) * residuals) / len(rows)


def losses(x, rows):
    return (torch.tensor(FEATURES[rows]) @ x - torch.tensor(TARGETS[rows])).square() / 2


def build(kind, risk, **settings):
    x = torch.tensor(START, requires_grad=True)
    return x, kind([x], risk, **settings)


def check_step(optimizer, ours, rows, dual, x, eta):
    optimizer.step(partial(losses, ours, rows[0]), dual_loss_fn=partial(losses, ours, rows[1]) if dual else None)
    np.testing.assert_allclose(ours.detach(), x, rtol=1e-10)
    assert optimizer.threshold == pytest.approx(eta, rel=1e-10)


@each_ratio
@with_and_without_a_dual_batch
@pytest.mark.parametrize("max_step", [None, 0.1])
def test_double_sgd_matches_numpy(risk, dual, max_step):
    ours, optimizer = build(DoubleSGD, risk, lr=0.03, max_step=max_step, dual_lr=0.2, threshold=0.1)
    x, eta = START, 0.1
    for rows in BATCHES:
        eta -= 0.2 * g(risk, x, eta, rows[dual])
        direction = v(risk, x, eta, rows[0])
        x = x - min(0.03, (max_step or np.inf) / np.linalg.norm(direction)) * direction
        check_step(optimizer, ours, rows, dual, x, eta)
    assert optimizer.gradient_count == 14 * 10


@each_ratio
@with_and_without_a_dual_batch
def test_double_spider_matches_numpy(risk, dual):
    ours, optimizer = build(DoubleSpider, risk, lr=0.03, period=5, max_step=0.1, dual_lr=0.2, threshold=0.1)
    xs, etas = [START], [0.1]
    for t, rows in enumerate(BATCHES):
        assert optimizer.needs_large_batch == (t % 5 == 0)
        if t % 5 == 0:
            rows = ALL[:50], ALL[10:]
            slope = g(risk, xs[t], etas[t], rows[dual])
            etas.append(etas[t] - 0.2 * slope)
            direction = v(risk, xs[t], etas[t + 1], rows[0])
        else:
            slope += g(risk, xs[t], etas[t], rows[dual]) - g(risk, xs[t - 1], etas[t - 1], rows[dual])
            etas.append(etas[t] - 0.2 * slope)
            direction += v(risk, xs[t], etas[t + 1], rows[0]) - v(risk, xs[t - 1], etas[t], rows[0])
        xs.append(xs[t] - min(0.03, 0.1 / np.linalg.norm(direction)) * direction)
        check_step(optimizer, ours, rows, dual, xs[-1], etas[-1])
    assert optimizer.gradient_count == 3 * 50 + 11 * 2 * 10


@each_ratio
@with_and_without_a_dual_batch
def test_double_momentum_matches_numpy(risk, dual):
    ours, optimizer = build(DoubleMomentum, risk, lr=0.05, dual_lr=0.7, betas=(0.6, 0.8), threshold=0.1)
    x, eta, m, w = START, 0.1, None, None
    for rows in BATCHES:
        slope = g(risk, x, eta, rows[dual])
        m = slope if m is None else 0.6 * m + 0.4 * slope
        eta -= 0.7 * np.sign(m)
        direction = v(risk, x, eta, rows[0])
        w = direction if w is None else 0.8 * w + 0.2 * direction
        x = x - 0.05 * w / np.linalg.norm(w)
        check_step(optimizer, ours, rows, dual, x, eta)


@pytest.mark.parametrize("risk", WITH_THRESHOLD, ids=repr)
@pytest.mark.parametrize("dual_lr", [None, 0.05])
def test_spiders_estimates_are_the_exact_gradients_on_full_batches(risk, dual_lr):
    x, optimizer = build(DoubleSpider, risk, lr=0.01, period=100, dual_lr=dual_lr)
    optimizer.step(partial(losses, x, ALL))
    for _ in range(6):
        before = x.detach().clone().requires_grad_()
        eta = torch.tensor(optimizer.threshold, dtype=torch.float64, requires_grad=True)
        value = optimizer.step(partial(losses, x, ALL))
        if dual_lr is None:
            exact = risk(losses(before, ALL))
        else:
            slope = torch.autograd.grad(risk.dual(losses(before, ALL), eta), eta)[0]
            assert (eta.item() - optimizer.threshold) / dual_lr == pytest.approx(slope.item(), rel=1e-9, abs=1e-10)
            exact = risk.dual(losses(before, ALL), optimizer.threshold)
        torch.testing.assert_close((before - x) / 0.01, torch.autograd.grad(exact, before)[0])
        torch.testing.assert_close(value, exact)


@pytest.mark.parametrize("risk", WITH_THRESHOLD, ids=repr)
def test_the_automatic_threshold_is_that_of_online_risk(risk):
    ours, optimizer = build(DoubleSGD, risk, lr=0.01)
    x, criterion = torch.tensor(START, requires_grad=True), sw.OnlineRisk(risk)
    for rows in BATCHES[:, 0]:
        value = criterion(losses(x, rows))
        x.data -= 0.01 * torch.autograd.grad(value, x)[0]
        torch.testing.assert_close(optimizer.step(partial(losses, ours, rows)), value)
        torch.testing.assert_close(ours, x)


@pytest.mark.parametrize("risk", [sw.Chi2(penalty=2), sw.Chi2(radius=0.3), sw.KL(penalty=2)], ids=repr)
@pytest.mark.parametrize("dual_lr", [None, 0.1])
@pytest.mark.parametrize("kind", [DoubleSGD, DoubleMomentum])
def test_the_threshold_starts_where_the_first_batchs_dual_is_least(kind, risk, dual_lr):
    x, optimizer = build(kind, risk, lr=0.01, dual_lr=dual_lr)
    assert optimizer.threshold is None
    first = losses(x.detach(), ALL)
    optimizer.step(partial(losses, x, ALL))
    torch.testing.assert_close(risk.dual(first, optimizer.threshold), risk(first))


def risk_after_a_cold_start(kind, **settings):
    """Over the risk at the ordinary fit. The losses start ten thousand times the penalty and more."""
    risk, random = sw.Chi2(penalty=0.05), np.random.default_rng(1)
    x, optimizer = build(kind, risk, **settings)
    x.data *= 15
    for _ in range(300):
        rows = ALL if getattr(optimizer, "needs_large_batch", False) else random.integers(60, size=20)
        optimizer.step(partial(losses, x, rows))
    return risk(losses(x, ALL)) / risk(losses(torch.tensor(np.linalg.lstsq(FEATURES, TARGETS)[0]), ALL))


@pytest.mark.parametrize("threshold", [None, -1e6, 1e6])
@pytest.mark.parametrize(
    "kind",
    [partial(DoubleSGD, lr=0.02, max_step=0.5), partial(DoubleSpider, lr=0.02, max_step=0.5, period=5)],
    ids=["sgd", "spider"],
)
def test_the_automatic_threshold_does_not_stall(kind, threshold):
    assert risk_after_a_cold_start(kind, threshold=threshold) < 1.2


def test_the_theorys_dual_step_stalls_on_the_same_problem():
    assert risk_after_a_cold_start(DoubleSGD, lr=0.02, max_step=0.5, dual_lr=0.05 / 2) > 100
