"""Work on a device agrees with the CPU, and stays on that device: pytest tests/test_device.py --device cuda

The default device is "meta" meanwhile. So even on a CPU, a tensor that is made without naming its device fails.
"""

from itertools import product

import numpy as np
import pytest
import torch

import seawall as sw
from tests.support.fits import MORE_TASKS, TASKS, fit, make_data
from tests.support.risks import RISKS, labels_for

CPU = torch.device("cpu")
RULES = [
    sw.optim.WassersteinPenalty(),
    sw.optim.WassersteinBall(),
    sw.optim.AveragedNorm(),
    sw.optim.FixedLength(0.02),
    sw.optim.MomentSet(gamma1=0.1, gamma2=1),
    sw.optim.MomentSet(gamma1=0.1, gamma2=1, covariance="full"),
    sw.optim.AscentAverse(weight=1, radius=0.01),
]


def assert_same(work, device, tolerance):
    expected = work(CPU, torch.float64)
    with torch.device("meta"):
        found = work(device, torch.float32)
    assert found.device.type == device.type
    torch.testing.assert_close(found.to(expected), expected, rtol=tolerance, atol=tolerance * expected.abs().max())


def draw(device, dtype, *shape):
    return torch.from_numpy(np.random.default_rng(shape).normal(size=shape)).to(device, dtype)


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_risks(risk, online, device):
    def gradient(device, dtype):
        losses, rows = draw(device, dtype, 3, 300).exp().requires_grad_(), torch.arange(300, device=device)
        labels, criterion = labels_for(risk, rows % 3), risk
        if online:
            with CPU:
                criterion = sw.OnlineRisk(risk, n_subgroups=3 if labels else None).to(device)
        sum(criterion(batch, sample_weight=rows % 4, **labels) for batch in losses).backward()
        return losses.grad

    assert_same(gradient, device, 1e-3)


@pytest.mark.parametrize("method", ["auto", "exact", "cholesky", "polynomial"])
def test_polar(method, device):
    assert_same(lambda *place: sw.optim.polar(draw(*place, 2, 40, 100), method=method), device, 0.02)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_drosd(rule, device):
    def movement(*place):
        weight, inputs = draw(*place, 8, 5).requires_grad_(), draw(*place, 4, 16, 8)
        optimizer = sw.optim.DROSD([weight], rule)

        def closure():
            optimizer.zero_grad()
            for batch in inputs:
                ((batch @ weight).square().mean() / 4).backward()
                optimizer.observe()

        for _ in range(3):
            optimizer.step(closure)
        return weight.detach() - draw(*place, 8, 5)

    assert_same(movement, device, 0.02)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_default_drosd_step_agrees_with_the_cpu_and_does_not_wait(device):
    def movement(device):
        shapes = [(300, 300), (300, 300), (400, 8, 3, 3), (5, 300), (300,)]
        goals = [draw(device, torch.float32, *shape) for shape in shapes]
        weights = [torch.zeros_like(goal) for goal in goals]
        optimizer = sw.optim.DROSD(weights, weight_decay=0.1)
        try:
            for _ in range(5):
                for weight, goal in zip(weights, goals, strict=True):
                    weight.grad = weight - goal
                optimizer.step()
                if device.type == "cuda":
                    torch.cuda.set_sync_debug_mode("error")
        finally:
            if device.type == "cuda":
                torch.cuda.set_sync_debug_mode("default")
        return torch.cat([weight.flatten() for weight in weights]).to(CPU)

    expected = movement(CPU)
    with torch.device("meta"):
        assert (movement(device) - expected).norm() < 0.05 * expected.norm()


@pytest.mark.parametrize(
    ("kind", "options"), [("DoubleSGD", {}), ("DoubleSpider", {"period": 2}), ("DoubleMomentum", {})]
)
def test_double_steps(kind, options, device):
    def movement(*place):
        weight, inputs = draw(*place, 8).requires_grad_(), draw(*place, 64, 8)
        optimizer = getattr(sw.optim, kind)([weight], sw.Chi2(penalty=5), lr=0.01, **options)
        for _ in range(3):
            optimizer.step(lambda: (inputs @ weight).square())
        return weight.detach() - draw(*place, 8)

    assert_same(movement, device, 1e-3)


def test_wasserstein_losses(device):
    def losses(*place):
        weight = draw(*place, 8)
        return sw.wasserstein_losses(lambda moved: (moved @ weight).tanh(), draw(*place, 16, 8), penalty=20)

    assert_same(losses, device, 1e-3)


@pytest.mark.parametrize(
    ("task", "risk", "l1"),
    [
        *product(TASKS + MORE_TASKS, [sw.KL(radius=0.05), sw.CVaR(tail=0.6), sw.WorstSubgroup()], [0]),
        *product(["logistic", "absolute"], [sw.Mean(), sw.Extremile(), sw.Wasserstein(radius=0.05)], [0, 0.01]),
        *product(["squared"], [sw.Marginal(sw.CVaR(tail=0.3), lipschitz=0.7), sw.MMD(radius=0.05)], [0]),
        ("squared", sw.Wasserstein(radius="auto", order=2), 0),
    ],
    ids=repr,
)
def test_certified_fits(task, risk, l1, device):
    expected = fit(task, risk, *make_data(task), l1=l1).objective_
    with torch.device("meta"):
        found = fit(task, risk, *make_data(task), l1=l1, device=str(device)).objective_
    assert found == pytest.approx(expected, rel=1e-7)
