"""The spread of the micro-batches, gathered from an accumulating gradient."""

import gc

import pytest
import torch
from torch.testing import assert_close

from seawall._core._errors import InputError
from seawall.optim import DROSD, AscentAverse, MomentSet, WassersteinBall, robust_step

BALL, DIAGONAL = WassersteinBall(smoothness=2.0), MomentSet(gamma1=0.5, gamma2=1, kappa=2.0)
every_rule = pytest.mark.parametrize(
    "given",
    [BALL, DIAGONAL, DIAGONAL.replace(covariance="full"), AscentAverse(weight=2, radius=0.01, kappa=2.0)],
    ids=repr,
)


def setup(rule, **options):
    x = torch.zeros(3, 4, dtype=torch.float64, requires_grad=True)
    return x, DROSD([x], rule, **options), torch.randn(5, 3, 4, dtype=torch.float64) + 2 * torch.randn(3, 4)


def accumulate(optimizer, x, gradients):
    for gradient in gradients:
        ((x * gradient).sum() / len(gradients)).backward()
        optimizer.observe()


@every_rule
def test_a_clipped_accumulation_equals_the_stack_of_gradients(given):
    x, optimizer, gradients = setup(given)
    accumulate(optimizer, x, gradients + 7)
    optimizer.zero_grad()
    accumulate(optimizer, x, gradients)
    x.grad *= 0.25
    optimizer.step()
    assert_close(x, robust_step(0.25 * gradients, given).delta)
    assert x.any()


@every_rule
def test_a_parameter_that_early_micro_batches_miss(given):
    first, second = (torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in (3, 2))
    optimizer, gradients = DROSD([first, second], given, norm="l2"), torch.randn(4, 5, dtype=torch.float64) + 2
    gradients[:2, 3:] = 0
    for index, gradient in enumerate(gradients):
        ((first @ gradient[:3] + (second @ gradient[3:] if index >= 2 else 0)) / 4).backward()
        optimizer.observe()
    optimizer.step()
    assert_close(torch.cat([first, second]), robust_step(gradients, given, norm="l2").delta)


def test_momentum_averages_the_split_difference():
    x, optimizer, _ = setup(BALL, momentum=0.5)
    batches = torch.randn(2, 5, 3, 4, dtype=torch.float64)
    for gradients in batches:
        x.grad = None
        accumulate(optimizer, x, gradients)
        optimizer.step()
    averaged = (batches[0] + 2 * batches[1]) / 3
    difference = 6**0.5 / 5 * (averaged[::2].mean(0) - averaged[1::2].mean(0))
    assert optimizer.diagnostics["noise"] == pytest.approx(torch.linalg.matrix_norm(difference, "nuc").item())


def test_momentum_shrinks_the_covariance_as_it_shrinks_the_noise():
    x, optimizer, gradients = setup(DIAGONAL, momentum=0.5)
    for _ in range(2):
        x.grad, start = None, x.detach().clone()
        accumulate(optimizer, x, gradients)
        optimizer.step()
    assert_close(x - start, robust_step(gradients, DIAGONAL.replace(gamma1=0.5 * (1 / 9 + 4 / 9))).delta)


@every_rule
def test_a_batch_that_the_loss_scaler_skips_is_forgotten(given):
    x = torch.zeros(3, 4, requires_grad=True)
    optimizer, scaler, gradients = DROSD([x], given), torch.amp.GradScaler("cpu"), torch.randn(4, 3, 4) + 2
    for batch in (gradients * torch.tensor([1, 1e36, 1, 1]).view(4, 1, 1), gradients):
        x.grad = None  # as model.zero_grad() does, unseen by the optimizer
        for gradient in batch:
            scaler.scale((x * gradient).sum() / 4).backward()
            optimizer.observe()
        scaler.step(optimizer)
        scaler.update()
    assert_close(x, robust_step(gradients, given).delta)


def test_a_missed_last_micro_batch_is_refused():
    x, optimizer, gradients = setup(BALL)
    accumulate(optimizer, x, gradients)
    (x * torch.randn_like(x)).sum().backward()
    with pytest.raises(InputError, match="after the last micro-batch"):
        optimizer.step()


@pytest.mark.parametrize("given", [BALL, DIAGONAL], ids=repr)
def test_memory_does_not_grow_with_the_micro_batches(given):
    x = torch.zeros(1237, requires_grad=True)
    optimizer, alive = DROSD([x], given), []
    for count in (2, 20):
        accumulate(optimizer, x, torch.ones(count, 1))
        alive.append(sum(each.numel() for each in gc.get_objects() if type(each) is torch.Tensor))
    assert alive[1] <= alive[0]
