"""Measured curvature: what it finds, and that measuring leaves no trace."""

import random

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from seawall._core._errors import InputError
from seawall.optim import DROSD, WassersteinPenalty


def descend(x, loss, steps, **options):
    optimizer = DROSD([x], **options)

    def closure():
        optimizer.zero_grad()
        loss().backward()

    for _ in range(steps):
        optimizer.step(closure)
    return optimizer


def test_every_rule_trains_with_nothing_given(regression, rule):
    task = regression()
    start = task.loss()
    task.train(DROSD(task.model, rule), range(120))
    assert task.loss() < 0.1 * start


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**80])
def test_the_scale_of_the_loss_does_not_matter(regression, rule, scale):
    plain, scaled = regression(dtype=torch.float64), regression(dtype=torch.float64, scale=scale)
    for task in (plain, scaled):
        task.train(DROSD(task.model, rule), range(25))
    assert_close(scaled.weights(), plain.weights())


def test_a_loss_without_curvature_gives_finite_steps():
    x = torch.zeros(3, requires_grad=True)
    descend(x, x.sum, 30)
    assert ((x < 0) & (x > -10)).all()


def test_a_probe_outside_the_domain_of_the_loss_shortens_the_step():
    x = torch.full((1,), 5e-4, dtype=torch.float64, requires_grad=True)
    descend(x, lambda: (x * x.log() - x * torch.tensor(2e-4).log()).sum(), 200)
    assert x.item() == pytest.approx(2e-4 / torch.e, rel=1e-2)


def test_step_returns_the_first_loss_and_keeps_its_gradient(regression):
    task, reference = regression(), regression()
    optimizer = DROSD(task.model)
    assert optimizer.step(task.closure(optimizer, 0)) == reference.closure(DROSD(reference.model), 0)()
    assert task.calls > 1
    assert torch.equal(task.model[0].weight.grad, reference.model[0].weight.grad)


@pytest.mark.parametrize("given", ["model", "parameters", "compiled", "compiled parameters", "compiled apart"])
def test_dropout_and_batch_norm_see_one_evaluation_a_step(given):
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 8), nn.Dropout(0.5))
    torch.compiler.reset()
    graphs = []

    def count_graphs(graph, _):
        graphs.append(graph)
        return graph

    forward = torch.compile(model, backend=count_graphs) if "compiled" in given else model
    optimizer = DROSD(model.parameters() if "parameters" in given else model if "apart" in given else forward)
    inputs, seen = torch.randn(16, 4), []

    def closure():
        optimizer.zero_grad()
        outputs = forward(inputs)
        outputs.square().mean().backward()
        seen.append((outputs == 0, random.random(), model[1].running_mean.clone(), torch.get_rng_state()))
        torch.rand(len(seen))  # each call leaves the stream somewhere else

    repeats = 0
    for step in range(22):
        seen.clear()
        optimizer.step(closure)
        mask, draw, running_mean, stream = seen[0]
        assert all(torch.equal(mask, later[0]) and draw == later[1] for later in seen)
        assert torch.equal(model[1].running_mean, running_mean)
        assert model[1].num_batches_tracked == step + 1
        expected = torch.Generator().set_state(stream)
        torch.rand(1, generator=expected)
        assert torch.equal(torch.get_rng_state(), expected.get_state())
        repeats += len(seen) - 1
    assert 0 < repeats < 22
    assert len(graphs) <= 2


def test_a_criterion_outside_the_model_moves_once_a_step():
    class Criterion(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("history", torch.zeros(0))

        def forward(self, loss):
            self.history = torch.cat([self.history, loss.detach()[None]])
            return loss * len(self.history)

    x, criterion = torch.ones(3, requires_grad=True), Criterion()
    descend(x, lambda: criterion(x.square().sum()), 5)
    assert len(criterion.history) == 5


def test_a_step_inside_autocast_does_not_probe_cached_weights(regression):
    inside, outside = regression(), regression()
    inside.loss = torch.autocast("cpu", torch.bfloat16)(inside.loss)
    reference, optimizer = DROSD(inside.model), DROSD(outside.model)
    inside.train(reference, range(1))
    with torch.autocast("cpu", torch.bfloat16):
        outside.train(optimizer, range(1))
    found, expected = (each.param_groups[0]["progress"]["recent_curvature"] for each in (optimizer, reference))
    assert found == expected > 0


def test_a_closure_that_draws_new_batches_is_refused(regression):
    task, batches = regression(), iter(torch.arange(512).split(8))
    optimizer, start = DROSD(task.model), task.weights()
    with pytest.raises(InputError, match="must repeat its batch"):
        optimizer.step(lambda: task.loss(next(batches)).backward())
    assert torch.equal(task.weights(), start)


def test_an_error_during_a_probe_restores_the_parameters():
    x = torch.ones(3, requires_grad=True)

    def loss():
        if (x != 1).any():
            raise MemoryError
        return x.square().sum()

    with pytest.raises(MemoryError):
        descend(x, loss, 1, rule=WassersteinPenalty())
    assert (x == 1).all()


def test_habits_from_other_optimizers_get_a_warning():
    x = torch.ones(3, requires_grad=True)
    with pytest.warns(UserWarning, match="Leave lr at 1"):
        DROSD([x], lr=1e-3)
    with pytest.warns(RuntimeWarning, match=r"Call loss.backward\(\)"):
        DROSD([x]).step(lambda: x.square().sum())
