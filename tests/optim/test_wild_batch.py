"""One enormous loss in mid-run leaves no lasting trace, and a real change of scale is followed."""

import math
from functools import partial

import pytest
import torch

import seawall as sw
from seawall import optim

RISK = sw.Chi2(penalty=5)
INPUTS = torch.randn(100, 16, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
BEST = torch.tensor([1.5, -1.0], dtype=torch.float64)
FIRST_ROW = torch.arange(16) == 0

DOUBLE = {
    "sgd": partial(optim.DoubleSGD, risk=RISK, lr=0.05),
    "spider": partial(optim.DoubleSpider, risk=RISK, lr=0.05, max_step=0.1, period=5),
    "momentum": partial(optim.DoubleMomentum, risk=RISK, lr=0.04, betas=(0.9, 0.7)),
}
# The optimizer, and the risk of its criterion.
SET_UPS = {name: (kind, None) for name, kind in DOUBLE.items()}
SET_UPS |= {f"{name} with dual_lr": (partial(kind, dual_lr=0.3), None) for name, kind in DOUBLE.items()}
SET_UPS |= {
    "adam on rows": (partial(torch.optim.Adam, lr=0.08), RISK),
    "adam on subgroups": (partial(torch.optim.Adam, lr=0.08), sw.WorstSubgroup()),
    "measured": (optim.DROSD, sw.Mean()),
    "given": (partial(optim.DROSD, rule=optim.WassersteinPenalty(20.0), momentum=0.7), sw.Mean()),
    "averaged": (partial(optim.DROSD, rule=optim.AveragedNorm(0.5, 20.0), momentum=0.7), sw.Mean()),
    "fixed": (partial(optim.DROSD, rule=optim.FixedLength(0.04), momentum=0.7), sw.Mean()),
    "ball": (partial(optim.DROSD, rule=optim.WassersteinBall(noise=0.0, smoothness=10.0), momentum=0.7), sw.Mean()),
    "measured on subgroups": (optim.DROSD, sw.WorstSubgroup(penalty=1)),
}
FAULTS = {
    "target": lambda errors: (errors + 1e6 * FIRST_ROW).square(),
    "factor": lambda errors: errors.square() * (1 + 1e12 * FIRST_ROW),
    "term": lambda errors: errors.square() + 1e12 * FIRST_ROW,
}


def criterion_of(risk):
    by_subgroup = isinstance(risk, sw.WorstSubgroup)
    criterion = sw.OnlineRisk(risk, n_subgroups=2 if by_subgroup else None, window=32)
    return criterion, partial(criterion, subgroups=torch.arange(16) % 2 if by_subgroup else None)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("set_up", "at"), [*((name, 7) for name in SET_UPS), ("spider", 5), ("spider with dual_lr", 5)]
)
def test_training_recovers(set_up, at, fault):
    x, (kind, risk) = torch.zeros(2, dtype=torch.float64, requires_grad=True), SET_UPS[set_up]
    optimizer, criterion = kind([x]), risk and criterion_of(risk)[1]

    def losses(step):
        return (FAULTS[fault] if step == at else torch.square)(INPUTS[step] @ (x - BEST))

    for step in range(len(INPUTS)):
        optimizer.zero_grad()
        optimizer.step(lambda step=step: criterion(losses(step)).backward() if risk else losses(step))
    assert (x - BEST).norm() < 0.1 * BEST.norm()


@pytest.mark.parametrize("at", [0, 5])
@pytest.mark.parametrize("size", [1e160, -1e160, 1e307])
@pytest.mark.parametrize("risk", [sw.WorstSubgroup(), sw.WorstSubgroup(penalty=1), RISK, sw.Chi2(radius=1)], ids=repr)
def test_a_loss_whose_square_overflows_leaves_the_criterion_sound(risk, size, at):
    (module, criterion), (_, clean) = criterion_of(risk), criterion_of(risk)
    for step, batch in enumerate(INPUTS[:30, :, 0].square()):
        value, expected = criterion(batch.masked_fill(FIRST_ROW & (step == at), size)), clean(batch)
        assert step == at or value.isfinite()
        assert all(buffer.isfinite().all() for buffer in module.buffers())
    assert value.item() == pytest.approx(expected.item(), rel=0.1)


def test_a_wild_loss_counts_in_the_value_and_a_hard_row_in_the_gradient_too():
    for usual, rare, slope in [(1.0, 1e12, 1e-12 / 16), (1e-9, 10.0, 0.25)]:
        criterion = sw.OnlineRisk(sw.CVaR(tail=0.25))
        criterion(torch.full((16,), usual))
        losses = torch.full((16,), usual).masked_fill(FIRST_ROW, rare).requires_grad_()
        value = criterion(losses)
        assert value.item() == pytest.approx(rare / 4)
        assert torch.autograd.grad(value, losses)[0][0].item() == pytest.approx(slope, rel=1e-6, abs=0)


def test_spider_takes_its_estimates_afresh_after_a_wild_batch():
    x = torch.ones(2, dtype=torch.float64, requires_grad=True)
    optimizer, asked = optim.DoubleSpider([x], RISK, lr=0.01, period=100), []
    for step, batch in enumerate(INPUTS[:6]):
        optimizer.step(lambda step=step, batch=batch: (FAULTS["factor"] if step == 3 else torch.square)(batch @ x))
        asked.append(optimizer.needs_large_batch)
    assert asked == [False, False, False, True, False, False]


def test_a_lasting_change_of_scale_is_followed():
    x = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    optimizer = optim.DoubleSGD([x], sw.CVaR(tail=1), lr=1)
    for slope in [1.0] * 10 + [1e9] * 5:
        before = x.item()
        optimizer.step(lambda slope=slope: slope * x)
    assert before - x.item() == pytest.approx(1e9)


def test_an_ordinary_loss_with_a_huge_weight_gets_the_papers_step():
    x = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    optimizer = optim.DoubleSGD([x], sw.KL(penalty=1), lr=1e-12, dual_lr=1e-12, threshold=1.0)
    for loss in [1.0] * 10 + [21.0]:
        optimizer.step(lambda loss=loss: x + loss)
    rise = 1e-12 * math.exp(20)
    assert (optimizer.threshold - 1, -x.item()) == pytest.approx((rise, 1e-12 * math.exp(20 - rise)), rel=1e-6)
