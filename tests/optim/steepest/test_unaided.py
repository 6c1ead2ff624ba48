"""DROSD in the loop that nearly everyone writes: backward, and then step with no closure."""

import copy
import io

import pytest
import torch
from torch import nn

import seawall as sw
from seawall.optim import DROSD, AveragedNorm, averaged_model
from seawall.optim.steepest.tensors._rough import rough_factors
from tests.support.pretend_mps import MPS, PretendMPS
from tests.support.rules import RULES


def train(task, optimizer, steps, *, total=100, before_step=lambda: None):
    for step in steps:
        optimizer.param_groups[0].update(initial_lr=1.0, lr=1 - step / total)
        task.closure(optimizer, step)()
        before_step()
        optimizer.step()
    return task.loss().item()


def test_every_rule_trains_with_one_pass_a_step(regression, rule):
    task = regression()
    first = task.loss().item()
    assert train(task, DROSD(task.model, rule), range(100)) < first / 10
    assert task.calls == 100


@pytest.mark.parametrize("curvature", [1e-3, 1e3])
def test_the_curvature_of_a_noisy_bowl_is_read_without_bias(curvature):
    x = torch.ones(4, dtype=torch.float64, requires_grad=True)
    optimizer = DROSD([x], norm="l2")
    optimizer.param_groups[0]["initial_lr"] = 1.0
    for _ in range(600):
        x.grad = curvature * (x.detach() + 0.05 * torch.randn(4))
        optimizer.step()
    assert optimizer.param_groups[0]["progress"]["lasting_curvature"] == pytest.approx(curvature, rel=0.25)


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_scale_of_the_loss_changes_nothing(regression, scale):
    plain, scaled = regression(dtype=torch.float64), regression(dtype=torch.float64, scale=scale)
    for task in (plain, scaled):
        train(task, DROSD(task.model), range(60))
    torch.testing.assert_close(scaled.weights(), plain.weights())


def test_clipped_gradients_still_train(regression):
    task = regression()
    assert (
        train(
            task,
            DROSD(task.model),
            range(100),
            before_step=lambda: nn.utils.clip_grad_norm_(task.model.parameters(), 0.1),
        )
        < 0.05
    )


def test_a_loss_scaler_and_its_skipped_steps_change_nothing(regression):
    def run(scaler):
        task = regression()
        optimizer = DROSD(task.model)
        for step in range(20):
            for fault in [torch.inf] * (scaler.is_enabled() and step % 3 == 0) + [1.0]:
                optimizer.zero_grad()
                with torch.autocast("cpu"):
                    loss = task.loss(slice(step, None, 20))
                scaler.scale(fault * loss).backward()
                scaler.step(optimizer)
                scaler.update()
        return task.weights()

    assert torch.equal(run(torch.amp.GradScaler("cpu")), run(torch.amp.GradScaler("cpu", enabled=False)))


@pytest.mark.parametrize("cut", [1, 2, 47, 48])
@pytest.mark.parametrize("kind", [RULES[0], AveragedNorm(), RULES[4]], ids=repr)
def test_a_resumed_run_is_exact_wherever_it_is_cut(regression, kind, cut):
    task = regression()
    optimizer, file = DROSD(task.model, kind), io.BytesIO()
    train(task, optimizer, range(cut))
    torch.save(optimizer.state_dict(), file)
    twin = copy.deepcopy(task)
    resumed = DROSD(twin.model, kind)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for each in ((task, optimizer), (twin, resumed)):
        train(*each, range(cut, cut + 4))
    assert torch.equal(twin.weights(), task.weights())


def test_a_run_may_take_up_and_drop_its_closure(regression):
    task = regression()
    optimizer, first = DROSD(task.model), task.loss().item()
    task.train(optimizer, range(15))
    train(task, optimizer, range(15, 40))
    task.train(optimizer, range(40, 55))
    assert train(task, optimizer, range(55, 100)) < first / 10


def test_a_step_waits_for_the_device_once():
    with PretendMPS() as device:
        weights = [torch.ones(shape).to(MPS).requires_grad_() for shape in ((8, 3), (3,), (5, 8))]
        optimizer, waits = DROSD(weights), []
        for _ in range(6):
            optimizer.zero_grad()
            sum(each.square().sum() for each in weights).backward()
            device.waits = 0
            optimizer.step()
            waits.append(device.waits)
    assert waits[1:] == [1] * 5


def test_rough_factors_of_unlike_shapes_and_sizes_point_as_the_true_ones_do():
    shapes = [(30, 40), (40, 17), (1, 9), (1, 64), (20, 1), (128, 200), (5, 5)]
    matrices = [torch.randn(shape) * 10.0 ** (9 * at - 27) for at, shape in enumerate(shapes)]
    *factors, zero = rough_factors([*matrices, torch.zeros(30, 40)])
    for matrix, factor in zip(matrices, factors, strict=True):
        alignment = (matrix.double() * factor).sum() / torch.linalg.matrix_norm(matrix.double(), "nuc")
        assert 0.85 < alignment <= torch.linalg.matrix_norm(factor, 2) + 1e-5 < 1.15
    assert not zero.any()


def test_averaged_weights_need_no_schedule(regression):
    task = regression()
    optimizer = DROSD(task.model)
    average, history = averaged_model(task.model, optimizer), []
    for step in range(150):
        task.closure(optimizer, step)()
        optimizer.step()
        history.append(task.weights())
    shares = torch.tensor([torch.arange(step, step + 8.0).double().prod() for step in range(1, 151)])
    expected = (shares / shares.sum()).float() @ torch.stack(history)
    last, task.model = task.loss(), average.module
    torch.testing.assert_close(task.weights(), expected)
    assert task.loss() < last
    with pytest.raises(sw.InputError, match="swa_utils"):
        averaged_model(task.model, torch.optim.SGD(task.model.parameters()))


@pytest.mark.parametrize(("seed", "size"), [(2, 1.0), (1, 0.1)])
def test_noise_that_grows_with_the_weights_does_not_run_away(seed, size):
    """A factorisation, in which each batch reaches only some rows of the two tables."""
    torch.manual_seed(seed)
    truth, pairs = torch.randn(2, 200, 4), torch.randint(200, (8000, 2))
    factors = [(size * torch.randn(200, 8)).requires_grad_() for _ in range(2)]

    def loss(rows):
        found, wanted = ((left[rows[:, 0]] * right[rows[:, 1]]).sum(1) for left, right in (factors, truth))
        return (found - wanted).square().mean()

    optimizer, first = DROSD(factors), loss(pairs).item()
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 400)
    for rows in torch.randint(8000, (400, 128)):
        optimizer.zero_grad()
        loss(pairs[rows]).backward()
        optimizer.step()
        schedule.step()
    assert loss(pairs) < first / 5


def test_a_low_lr_does_not_shrink_the_length_as_well(regression):
    lengths = []
    for lr in (1.0, 0.05):
        task = regression()
        optimizer = DROSD(task.model, lr=lr)
        optimizer.param_groups[0]["initial_lr"] = lr
        for step in range(100):
            task.closure(optimizer, step)()
            optimizer.step()
        lengths.append(optimizer.diagnostics["length"])
    assert lengths[1] > lengths[0] / 5


def test_adams_rate_in_a_group_or_a_scheduler_gets_a_warning():
    weight = torch.ones(2, requires_grad=True)
    with pytest.warns(UserWarning, match="lr=0.001 multiplies"):
        DROSD([{"params": [weight], "lr": 1e-3}])
    optimizer = DROSD([weight])
    torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=9)
    weight.sum().backward()
    with pytest.warns(UserWarning, match="max_lr=0.01 multiplies"):
        optimizer.step()


def test_the_size_of_pure_noise_does_not_set_the_length():
    """In a wide layer the nuclear norm of the noise is far above any real slope."""
    weight = torch.zeros(90, 400, requires_grad=True)
    optimizer = DROSD([weight])
    optimizer.param_groups[0]["initial_lr"] = 1.0
    for _ in range(30):
        weight.grad = weight.detach() + torch.randn(90, 400) / 4
        optimizer.step()
    assert optimizer.diagnostics["length"] < 0.1


@pytest.mark.parametrize("rule", [sw.optim.MomentSet(gamma1=0.1, gamma2=0.1), sw.optim.WassersteinBall()], ids=repr)
def test_short_steps_do_not_read_noise_as_curvature_and_die_away(rule):
    torch.manual_seed(0)
    x = torch.ones(4, dtype=torch.float64, requires_grad=True)
    optimizer = DROSD([x], rule)
    for _ in range(400):
        optimizer.zero_grad()
        for noise in 4 * torch.randn(4, 4):
            ((x.square() / 2 + noise * x).sum() / 4).backward()
            optimizer.observe()
        optimizer.step()
    assert x.norm() < 1


@pytest.mark.parametrize("seed", range(10, 14))
def test_a_curvature_hidden_by_heavy_tails_does_not_let_the_steps_run_away(seed):
    torch.manual_seed(seed)
    x = torch.ones(16, dtype=torch.float64, requires_grad=True)
    optimizer, farthest = DROSD([x], sw.optim.WassersteinBall()), 0.0
    for _ in range(400):
        optimizer.zero_grad()
        for factor in 1 + torch.distributions.StudentT(1.5).sample((4,)):
            (factor * (x - torch.randn(16)).square().sum() / 8).backward()
            optimizer.observe()
        optimizer.step()
        farthest = max(farthest, x.norm().item())
    assert farthest < 12
