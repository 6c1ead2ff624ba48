"""The length that a measured curvature gives, on quadratics whose constants are known."""

import pytest
import torch

from seawall.optim import DROSD, WassersteinBall, WassersteinPenalty


class Bowl:
    """f = curvature |x|^2 / 2 for a vector x, so the curvature along every direction is known."""

    def __init__(self, curvature, start, *rule, **options):
        self.curvature, self.x = curvature, torch.tensor([0.6, 0.8], dtype=torch.float64).mul(start).requires_grad_()
        self.optimizer = DROSD([self.x], *rule, **options)

    def loss(self):
        return self.curvature * self.x.square().sum() / 2

    def step(self):
        self.x.grad = None
        self.optimizer.step(lambda: self.loss().backward())
        return self.optimizer.diagnostics


@pytest.mark.parametrize("curvature", [1e-4, 1e4])
@pytest.mark.parametrize("start", [1e-3, 1.0, 100.0])
@pytest.mark.parametrize("momentum", [0, 0.9])
def test_without_a_schedule_it_converges_at_any_scale(curvature, start, momentum):
    bowl = Bowl(curvature, start, momentum=momentum)
    first = bowl.loss()
    for _ in range(300):
        report = bowl.step()
    assert bowl.loss() < 1e-8 * first
    assert report["curvature"] >= 0.999 * curvature / 0.7


def test_the_ball_rule_finds_the_smoothness():
    bowl = Bowl(30.0, 1.0, WassersteinBall(noise=0.1), momentum=0)
    losses = []
    for _ in range(100):
        report = bowl.step()
        losses.append(bowl.loss().item())
    assert report["curvature"] == pytest.approx(30 / 0.7)
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize("p", [1.5, 3, 5])
def test_other_powers_converge_too(p):
    bowl = Bowl(3.0, 1.0, WassersteinPenalty(p=p), momentum=0)
    for _ in range(200):
        bowl.step()
    assert bowl.loss() < 1e-6


def test_the_length_starts_small_and_grows_by_a_tenth():
    bowl = Bowl(1.0, 100.0)
    assert [bowl.step()["length"] for _ in range(20)] == pytest.approx([1e-3 * 1.1**t for t in range(1, 21)])


@pytest.mark.parametrize("schedule", ["torch", "by hand"])
def test_under_a_schedule_the_length_keeps_pace_with_the_true_drop(schedule):
    bowl = Bowl(5.0, 2.0)
    drop, lengths = bowl.loss().item(), []
    scheduler = torch.optim.lr_scheduler.LambdaLR(bowl.optimizer, lambda _: 1.0) if schedule == "torch" else None
    for step in range(700):
        bowl.optimizer.param_groups[0]["lr"] = 1.0 if scheduler else min(1.0, (step + 1) / 5)
        lengths.append(bowl.step()["length"])
    # The drop is estimated from below, and enters through a square root.
    assert 0.7 < torch.tensor(lengths[500:]).mean() / (8.5 * (drop / 5.0 / 1000) ** 0.5) < 1.05


@pytest.mark.parametrize("scheduled", [False, True])
def test_batches_of_one_row_do_not_diverge(regression, scheduled):
    task = regression()
    task.targets += torch.distributions.StudentT(3.0).sample(task.targets.shape) / 4
    optimizer, first = DROSD(task.model), task.loss()
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 800) if scheduled else None
    for rows in torch.randint(512, (800, 1)):
        optimizer.zero_grad()
        optimizer.step(lambda rows=rows: task.loss(rows).backward())
        if scheduler:
            scheduler.step()
    assert task.loss() < 0.35 * first


@pytest.mark.parametrize("scheduled", [False, True])
def test_only_paced_steps_look_ahead(scheduled):
    x = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimizer, (first, second) = DROSD([x], momentum=0.5), torch.randn(2, 3, dtype=torch.float64)
    if scheduled:
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1.0)
    for gradient in (first, second):
        x.grad, start = None, x.detach().clone()
        optimizer.step(lambda gradient=gradient: (x @ gradient).backward())
    average = (first + 2 * second) / 3
    heading = (average + second) / 2 if scheduled else average
    torch.testing.assert_close(start - x, optimizer.diagnostics["length"] * heading / heading.norm())


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize("bad_step", [44, 49], ids=["plain step", "probing step"])
def test_one_wild_batch_neither_derails_nor_freezes_training(regression, scheduled, bad_step):
    def final_loss(spike):
        task = regression()
        optimizer = DROSD(task.model)
        scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 200) if scheduled else None
        for step in range(200):
            task.scale = spike if step == bad_step else 1.0
            task.train(optimizer, [step])
            if scheduler:
                scheduler.step()
        return task.loss()

    assert final_loss(1e9) < 2 * final_loss(1.0)
