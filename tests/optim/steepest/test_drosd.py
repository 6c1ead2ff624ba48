"""The update, with given constants, against plain reimplementations."""

import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from seawall._core._errors import InputError
from seawall.optim import DROSD, AveragedNorm, FixedLength, MomentSet, WassersteinBall, WassersteinPenalty


def zeros(*shape, dtype=torch.float64):
    return torch.zeros(shape, dtype=dtype, requires_grad=True)


def plain_polar(gradient):
    left, values, right = torch.linalg.svd(gradient.reshape(len(gradient) if gradient.ndim > 1 else 1, -1), False)
    return (left * (values > 1e-5 * values[0]) @ right).reshape(gradient.shape)


def test_momentum_decay_and_a_scheduler_follow_the_formulas():
    shapes = [(5, 3), (3, 5), (4,), (), (6, 2, 3, 3), (1, 8)]
    parameters = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    expected, sums = [each.detach().clone() for each in parameters], [0.0] * len(shapes)
    optimizer = DROSD(parameters, WassersteinPenalty(50.0), lr=0.5, momentum=0.8, weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)
    for step in range(4):
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        sums = [0.8 * old + 0.2 * parameter.grad for old, parameter in zip(sums, parameters, strict=True)]
        norm = sum((plain_polar(each) * each).sum().item() for each in sums) / (1 - 0.8 ** (step + 1))
        distance = 0.5 * 0.7**step * norm / 50
        expected = [x * (1 - 0.1 * distance) - distance * plain_polar(m) for x, m in zip(expected, sums, strict=True)]
        optimizer.step()
        scheduler.step()
        assert_close(parameters, expected)
        assert optimizer.diagnostics == pytest.approx(
            {"step": step + 1, "norm": norm, "curvature": 50, "length": norm / 50}
        )


def test_averaged_norm_is_algorithm_two():
    x, expected, average = zeros(3, 2), 0.0, 0.0
    optimizer = DROSD([x], AveragedNorm(0.6, 1.0), norm="l2", momentum=0)
    for _ in range(4):
        x.grad = torch.randn_like(x)
        average = 0.6 * average + 0.4 * x.grad.norm()
        expected = expected - average * x.grad / x.grad.norm()
        optimizer.step()
        assert_close(x, expected)


def test_groups_have_their_own_norms_and_share_one_length():
    a, b, c, d = parameters = [zeros(3, 4) for _ in range(4)]
    groups = [{"params": [a]}, {"params": [b], "norm": "l1", "lr": 0.5}, {"params": [c], "norm": "l2"}]
    optimizer = DROSD(groups, WassersteinPenalty(1.0))
    optimizer.add_param_group({"params": [d], "norm": "l2"})
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    optimizer.step()
    joint = torch.cat([c.grad, d.grad]).norm()
    length = torch.linalg.matrix_norm(a.grad, "nuc") + b.grad.abs().sum() + joint
    directions = [plain_polar(a.grad), 0.5 * b.grad.sign(), c.grad / joint, d.grad / joint]
    assert_close(parameters, [-length * direction for direction in directions])


@pytest.mark.parametrize("method", ["auto", "exact", "cholesky", "polynomial"])
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e25])
def test_convolutions_are_flattened_and_batched(method, scale):
    shapes = [(256, 1, 3, 3), (24, 8, 3, 3), (24, 8, 3, 3), (24, 8, 3, 3)]
    kernels = [torch.zeros(shape).to(memory_format=torch.channels_last).requires_grad_() for shape in shapes]
    for kernel, size in zip(kernels, (1, 1, 100, 0), strict=True):
        kernel.grad = torch.randn_like(kernel) * size * scale
    DROSD(kernels, FixedLength(), polar=method).step()
    for kernel in kernels:
        assert_close(kernel, -plain_polar(kernel.grad), rtol=0, atol=2e-3)
        assert kernel.is_contiguous(memory_format=torch.channels_last)


def test_a_rank_one_gradient_gives_a_rank_one_step():
    layer = nn.Linear(200, 64, bias=False)
    nn.init.zeros_(layer.weight)
    (layer(torch.randn(200)) @ torch.randn(64)).backward()
    DROSD(layer, FixedLength()).step()
    assert_close(torch.linalg.svdvals(layer.weight)[:2], torch.tensor([1.0, 0.0]), rtol=0, atol=1e-3)


def test_tied_frozen_unused_and_empty_parameters():
    model = nn.ModuleList(nn.Linear(4, 4, bias=False) for _ in range(4))
    model[1].weight = model[0].weight
    model[2].requires_grad_(False)
    model.empty = nn.Parameter(torch.zeros(0, 3))
    before = [layer.weight.detach().clone() for layer in model]
    (model[2](model[1](model[0](torch.randn(9, 4)))).square().sum() + model.empty.sum()).backward()
    DROSD(model, FixedLength(0.1)).step()
    assert_close(model[0].weight, before[0] - 0.1 * plain_polar(model[0].weight.grad))
    assert all(torch.equal(model[index].weight, before[index]) for index in (2, 3))


def test_sparse_embedding_gradients_equal_dense_ones(rule):
    def trained(sparse):
        torch.manual_seed(0)
        table = nn.Embedding(10, 4, sparse=sparse, dtype=torch.float64)
        optimizer = DROSD(table, rule)

        def closure():
            optimizer.zero_grad()
            for tokens in ([1, 2, 2], [2, 1, 5]):
                table(torch.tensor(tokens)).square().mean().backward()
                optimizer.observe()

        for _ in range(3):
            optimizer.step(closure)
        return table.weight

    assert_close(trained(True), trained(False))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_steps_below_half_precision_add_up(dtype):
    x = torch.ones(1, dtype=dtype, requires_grad=True)
    optimizer = DROSD([x], FixedLength(1e-4))
    x.grad = torch.ones_like(x)
    for _ in range(625):
        optimizer.step()
    assert x.item() == 1 - 1 / 16


@pytest.mark.parametrize("norm", ["nuclear", "l2", "l1"])
def test_the_ball_rule_never_raises_the_loss_and_meets_theorem_8(norm):
    # For f = sum w x^2 / 2 with w <= 1, |grad f(x) - grad f(y)| <= L |x - y|_dual with these L.
    smoothness, steps = {"nuclear": 4.0, "l2": 1.0, "l1": 24.0}[norm], 400
    size = {"nuclear": lambda g: torch.linalg.matrix_norm(g, "nuc"), "l2": torch.norm, "l1": lambda g: g.abs().sum()}
    weights, x = 0.2 + 0.8 * torch.rand(4, 6, dtype=torch.float64), torch.randn(4, 6).double().requires_grad_()
    optimizer = DROSD([x], WassersteinBall(lambda t: 2 / (t + 1), smoothness), norm=norm, momentum=0)
    losses, squares, noises = [(weights * x**2).sum().item() / 2], [], []
    for step in range(steps):
        truth = weights * x.detach()
        error = torch.randn_like(x) if step % 2 else -truth  # random errors, and ones that oppose the gradient
        noises.append(2 / (step + 1))
        x.grad = truth + noises[-1] * error / size[norm](error)
        optimizer.step()
        losses.append((weights * x**2).sum().item() / 2)
        squares.append(size[norm](truth).item() ** 2)
        report = optimizer.diagnostics
        assert report["noise"] == noises[-1]
        assert report["guaranteed_decrease"] == pytest.approx(max(report["norm"] - noises[-1], 0) ** 2 / 4 / smoothness)
        assert losses[-2] - losses[-1] >= report["guaranteed_decrease"] >= 0
        theorem = 8 * (smoothness * losses[0] + math.hypot(*noises) ** 2) / (step + 1)
        assert sum(squares) / (step + 1) <= report["gradient_bound"] <= theorem
    assert losses[-1] < 1e-3 * losses[0]


def test_no_decrease_is_promised_for_a_step_that_decay_bends():
    x = zeros(2)
    x.grad = torch.ones_like(x)
    optimizer = DROSD([x], WassersteinBall(0.1, 1.0), weight_decay=0.1)
    optimizer.step()
    assert set(optimizer.diagnostics) == {"step", "norm", "noise", "curvature", "length", "gradient_bound"}


def test_a_compiled_step_takes_many_shapes():
    def stepped(wrap):
        torch.manual_seed(0)
        parameters = [zeros(18 + index, 20, dtype=torch.float32) for index in range(10)]
        step = wrap(DROSD(parameters, FixedLength()).step)
        for _ in range(10):
            for parameter in parameters:
                parameter.grad = torch.randn_like(parameter)
            step()
        return parameters

    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        assert_close(stepped(lambda step: torch.compile(step, backend="eager")), stepped(lambda step: step))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: DROSD([x], 0.01), "rule must be a step rule"),
        (lambda x: DROSD([x], lr=-1), "lr must be at least 0"),
        (lambda x: DROSD([x], momentum=1), r"momentum must be in \[0, 1\)"),
        (lambda x: DROSD([x], polar="svd"), "polar must be one of"),
        (lambda x: DROSD([{"params": [x], "weight_decay": -1}]), "weight_decay must be at least 0"),
        (lambda x: DROSD([{"params": [x], "momentun": 0.5}]), "Did you mean 'momentum'"),
        (lambda x: DROSD([{"params": [x], "norm": "l1"}], MomentSet(gamma1=1, gamma2=1)), "Euclidean"),
        (lambda x: DROSD([zeros(2, dtype=torch.complex64)]), "real floating-point"),
        (lambda x: DROSD([x], WassersteinBall(smoothness=1.0)).step(), r"observe\(\).*noise=.*FixedLength"),
    ],
)
def test_bad_input_is_refused(build, message):
    x = zeros(2)
    x.grad = torch.ones_like(x)
    with pytest.raises(InputError, match=message):
        build(x)
    assert not x.any()


@pytest.mark.parametrize("with_closure", [False, True])
def test_gradients_that_accumulate_across_steps_get_a_warning(regression, with_closure):
    task = regression()
    optimizer = DROSD(task.model) if with_closure else DROSD(task.model, FixedLength(0.02))

    def step():
        optimizer.step((lambda: task.loss().backward()) if with_closure else task.loss().backward())

    step()
    with pytest.warns(UserWarning, match="still hold those of the last step") as caught:
        step()
    assert caught[0].filename == __file__


@pytest.mark.parametrize("way", ["optimizer", "model", "in place", "data", "overwritten"])
def test_every_way_to_clear_the_gradients_outside_the_closure_trains_alike(regression, way):
    task, reference = regression(), regression()
    optimizer, usual = DROSD(task.model, FixedLength(0.02)), DROSD(reference.model, FixedLength(0.02))
    parameters = list(task.model.parameters())

    def closure():
        if way == "overwritten" and parameters[0].grad is not None:
            for parameter, gradient in zip(parameters, torch.autograd.grad(task.loss(), parameters), strict=True):
                parameter.grad.copy_(gradient)
        else:
            for _ in range(2):
                (task.loss() / 2).backward()

    for _ in range(3):
        optimizer.step(closure)
        if way == "data":
            for parameter in parameters:
                parameter.grad.data.zero_()
        elif way != "overwritten":
            (optimizer if way == "optimizer" else task.model).zero_grad(set_to_none=way != "in place")
        usual.zero_grad()
        usual.step(lambda: reference.loss().backward())
    torch.testing.assert_close(task.weights(), reference.weights())
