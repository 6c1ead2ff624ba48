"""What the measured length must do, whatever its constants: converge, stay bounded, and never stall."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from seawall.optim import DROSD, MomentSet, WassersteinBall, WassersteinPenalty


def fit(optimizer, loss_at, steps):
    """With a linear decay."""
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    for step in range(steps):
        optimizer.zero_grad()
        loss_at(step).backward()
        optimizer.step()
        schedule.step()


def descend_bowl(curvature, start, steps, *rule, **options):
    """With no schedule. It returns the share of the distance that is left."""
    x = torch.tensor([0.6, 0.8], dtype=torch.float64) * start
    optimizer = DROSD([x], *rule, **options)
    for _ in range(steps):
        x.grad = curvature * x
        optimizer.step()
    return x.norm() / start


def test_every_rule_trains_with_nothing_given(regression, rule):
    task = regression()
    first = task.loss()
    task.train(DROSD(task.model, rule), range(120))
    assert task.loss() < 0.1 * first


@pytest.mark.parametrize("norm", ["l2", "l1"])
def test_the_other_norms_train_too(regression, norm):
    task = regression()
    first = task.loss()
    fit(DROSD(task.model, norm=norm), lambda step: task.loss(slice(step % 8, None, 8)), 100)
    assert task.loss() < 0.05 * first


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**80])
def test_the_scale_of_the_loss_does_not_matter(regression, rule, scale):
    plain, scaled = regression(dtype=torch.float64), regression(dtype=torch.float64, scale=scale)
    for task in (plain, scaled):
        task.train(DROSD(task.model, rule), range(12))
    assert_close(scaled.weights(), plain.weights())


@pytest.mark.parametrize(("curvature", "start"), [(1e4, 1e-3), (1e-4, 1.0), (1.0, 10.0)])
@pytest.mark.parametrize("momentum", [0, 0.9])
def test_without_noise_it_converges_with_no_schedule(curvature, start, momentum):
    assert descend_bowl(curvature, start, 600, momentum=momentum) < 1e-4


@pytest.mark.parametrize("rule", [WassersteinPenalty(p=1.5), WassersteinPenalty(p=3), WassersteinBall(0.0)], ids=repr)
def test_other_rules_converge_too(rule):
    assert descend_bowl(3.0, 1.0, 300, rule, momentum=0) < 1e-3


def test_no_warm_up_is_needed_where_a_flat_start_leads_to_a_wall():
    """The curvature at the start would allow a step of thousands, and the loss rises again a little beyond 1."""
    x = torch.zeros(1, dtype=torch.float64)
    optimizer, path = DROSD([x], momentum=0), []
    for _ in range(120):
        x.grad = x.pow(7) - 1
        optimizer.step()
        path.append(x.item())
    assert path[0] < 0.01, "a network's weights are often no larger"
    assert max(path) < 1.2
    assert path[-1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("kind", ["constant", "any size"])
def test_no_finite_gradients_make_a_step_longer_than_one(kind):
    x = torch.zeros(4, 4)
    optimizer, pattern, longest = DROSD([x]), torch.randn(4, 4), 0.0
    for step in range(1200 if kind == "constant" else 200):
        size = 1.0 if kind == "constant" else 10.0 ** ((17 * step) % 70 - 41)
        x.grad, before = size * pattern, x.clone()
        optimizer.step()
        longest = max(longest, torch.linalg.matrix_norm(x - before, 2).item())
    assert 0.01 < longest <= 1


@pytest.mark.parametrize("spike", [[1e9], [-1e9] * 6], ids=["one", "six reversed"])
def test_training_recovers_from_a_spike(regression, spike):
    def final_loss(factors):
        task = regression()
        factors = [1.0] * 10 + factors + [1.0] * (250 - len(factors))
        fit(DROSD(task.model), lambda step: factors[step] * task.loss(slice(step % 8, None, 8)), len(factors))
        return task.loss()

    assert final_loss(spike) < 3 * final_loss([])


@pytest.mark.parametrize("rule", [WassersteinPenalty(), WassersteinBall()], ids=repr)
def test_training_recovers_from_a_spike_in_the_very_first_batch(regression, rule):
    task = regression(scale=-1e12)
    optimizer, first = DROSD(task.model, rule), task.loss()
    task.train(optimizer, [0])
    task.scale = 1.0
    task.train(optimizer, range(1, 120))
    assert task.loss() < 0.1 * first


def test_the_steps_die_down_while_the_gradients_vanish_and_then_come_back(regression):
    task = regression()
    optimizer, lengths = DROSD(task.model), []
    for step in range(100):
        task.scale = 0.0 if 10 <= step < 80 else 1.0
        task.train(optimizer, [step])
        lengths.append(optimizer.diagnostics["length"])
    assert lengths[79] < lengths[9] / 10
    assert lengths[-1] > lengths[9] / 2


def test_the_length_recovers_when_the_optimum_moves_after_it_was_reached():
    x = torch.ones(2, dtype=torch.float64)
    optimizer = DROSD([x])
    for goal in [0.0] * 500 + [1.0] * 200:
        x.grad = x - goal + goal * 0.1 * torch.randn(2)
        optimizer.step()
    assert (x - 1).norm() < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_do_not_stall_it(regression, seed):
    task = regression()
    first, _ = task.loss(), torch.manual_seed(seed)
    factors, batches = 1 + torch.distributions.StudentT(1.5).sample((250,)), torch.randint(512, (250, 32))
    fit(DROSD(task.model), lambda step: factors[step] * task.loss(batches[step]), 250)
    assert task.loss() < 0.03 * first


def test_a_trained_model_stays_trained(regression):
    task = regression()
    task.targets += 0.1 * torch.randn(512, 2)
    fit(torch.optim.Adam(task.model.parameters(), 0.03), lambda _: task.loss(), 300)
    trained, batches = task.loss(), torch.randint(512, (40, 64))
    fit(DROSD(task.model), lambda step: task.loss(batches[step]), 40)
    assert task.loss() < 1.05 * trained


def test_heads_that_seldom_have_a_gradient_train_as_well_as_with_zeros():
    def final_loss(*, zeros):
        torch.manual_seed(0)
        heads = nn.ModuleList(nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1)) for _ in range(8))
        inputs, chosen = torch.randn(1024, 8), torch.randint(8, (1200,)).tolist()
        targets, batches = inputs @ torch.randn(8, 8), torch.randint(1024, (1200, 64))

        def loss(head, rows):
            return (heads[head](inputs[rows])[:, 0] - targets[rows, head]).square().mean()

        def loss_at(step):
            for weight in heads.parameters() if zeros else ():
                weight.grad = torch.zeros_like(weight)
            return loss(chosen[step], batches[step])

        fit(DROSD(heads), loss_at, 1200)
        return sum(loss(head, slice(None)) for head in range(8)) / 8

    assert final_loss(zeros=False) < min(0.21, 2 * final_loss(zeros=True))  # Adam ends at 0.21


@pytest.mark.parametrize(("seed", "size"), [(2, 1.0), (1, 0.1)])
def test_noise_that_grows_with_the_weights_does_not_run_away(seed, size):
    """A factorisation, in which each batch reaches only some rows of the two tables."""
    torch.manual_seed(seed)
    truth, pairs = torch.randn(2, 200, 4), torch.randint(200, (8000, 2))
    factors, batches = (
        [(size * torch.randn(200, 8)).requires_grad_() for _ in range(2)],
        torch.randint(8000, (400, 128)),
    )

    def loss(rows):
        found, wanted = ((left[rows[:, 0]] * right[rows[:, 1]]).sum(1) for left, right in (factors, truth))
        return (found - wanted).square().mean()

    first = loss(pairs).item()
    fit(DROSD(factors), lambda step: loss(pairs[batches[step]]), 400)
    assert loss(pairs) < first / 5


def test_pure_noise_earns_no_radius():
    weight = torch.zeros(90, 400)
    optimizer, radii = DROSD([weight]), []
    for _ in range(30):
        weight.grad = weight + torch.randn(90, 400) / 4
        optimizer.step()
        radii.append(optimizer.diagnostics["radius"])
    assert max(radii) < 1.5 * radii[0]


@pytest.mark.parametrize("rule", [MomentSet(gamma1=0.1, gamma2=0.1), WassersteinBall()], ids=repr)
@pytest.mark.parametrize("noise", ["normal", "heavy tails"])
def test_rules_that_shorten_their_steps_for_noise_neither_die_away_nor_run_away(rule, noise):
    x = torch.ones(4, dtype=torch.float64, requires_grad=True)
    optimizer, farthest = DROSD([x], rule), 0.0
    factors = 1 + torch.distributions.StudentT(1.5).sample((400, 4)) if noise == "heavy tails" else torch.ones(400, 4)
    for batch in factors:
        optimizer.zero_grad()
        for factor in batch:
            (factor * (x - 2 * torch.randn(4)).square().sum() / 8).backward()
            optimizer.observe()
        optimizer.step()
        farthest = max(farthest, x.norm().item())
    assert x.norm() < 1
    assert farthest < 3
