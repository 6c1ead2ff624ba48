"""The length that a measured curvature gives, on quadratics whose constants are known."""

import statistics

import pytest
import torch

from seawall.optim import DROSD, FixedLength, WassersteinBall, WassersteinPenalty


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
    assert report["curvature"] > curvature, "a longer step would overshoot the least point"


@pytest.mark.parametrize("smoothness", [0.3, 30.0])
def test_the_ball_rule_keeps_its_guarantee_and_nearly_matches_the_true_smoothness(smoothness):
    bowl = Bowl(smoothness, 1.0, WassersteinBall(noise=0.0), momentum=0)
    for _ in range(70):
        before, report = bowl.loss().item(), bowl.step()
        assert 0 < report["guaranteed_decrease"] <= before - bowl.loss().item()
    informed = Bowl(smoothness, 1.0, WassersteinBall(noise=0.0, smoothness=smoothness), momentum=0)
    informed.x.data.copy_(bowl.x)
    assert 0.5 < bowl.step()["length"] / informed.step()["length"] <= 1


@pytest.mark.parametrize("p", [1.5, 3, 5])
def test_other_powers_converge_too(p):
    bowl = Bowl(3.0, 1.0, WassersteinPenalty(p=p), momentum=0)
    for _ in range(200):
        bowl.step()
    assert bowl.loss() < 1e-6


def test_no_warm_up_is_needed_where_a_flat_start_leads_to_a_wall():
    """The curvature at the start would allow a step of thousands, and the loss rises again a little beyond 1."""
    x = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    optimizer, path = DROSD([x], momentum=0), []
    for _ in range(120):
        x.grad = None
        optimizer.step(lambda: (x.pow(8) / 8 - x).backward())
        path.append(x.item())
    assert path[0] < 0.01, "a network's weights are often no larger"
    assert max(path) < 1.2
    assert path[-1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("schedule", ["torch", "by hand"])
def test_under_a_schedule_the_length_is_near_the_best_tuned_one(schedule):
    """In a noisy valley, whose floor is a thousand times flatter than its walls."""
    curvatures, steps = torch.logspace(-3, 0, 20, dtype=torch.float64), 300

    def run(*rule):
        x, noise = torch.ones_like(curvatures).requires_grad_(), torch.Generator().manual_seed(0)
        optimizer, lengths = DROSD([x], *rule), []
        if schedule == "torch":
            torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1.0)
        for step, push in enumerate(0.003 * torch.randn(steps, 20, generator=noise)):
            x.grad = None
            optimizer.param_groups[0]["lr"] = 1 if schedule == "torch" and step < 20 else 1 - step / steps
            optimizer.step(lambda push=push: (curvatures * x.square() / 2 + push * x).sum().backward())
            lengths.append(optimizer.diagnostics["length"])
        return (curvatures @ x.square()).item() / 2, statistics.mean(lengths[steps // 3 :])

    (least_loss, best_length), (loss, length) = min(run(FixedLength(each)) for each in (0.03, 0.1, 0.3, 1)), run()
    assert loss < 3 * least_loss
    assert 1 / 3 < length / best_length < 3


def test_under_a_schedule_the_length_follows_the_distance_to_go_and_not_the_losss_scale():
    def settled_length(curvature, start):
        bowl = Bowl(curvature, start)
        torch.optim.lr_scheduler.LambdaLR(bowl.optimizer, lambda _: 1.0)
        return statistics.mean([bowl.step()["length"] for _ in range(600)][400:])

    assert settled_length(500.0, 8.0) / settled_length(5.0, 2.0) == pytest.approx(4, rel=0.02)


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
def test_only_scheduled_steps_look_ahead(scheduled):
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
