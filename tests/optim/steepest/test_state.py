"""Resuming, and keeping the state clean."""

import copy
import io

import pytest
import torch
from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict, set_optimizer_state_dict
from torch.testing import assert_close

from seawall._core._errors import InputError, SkippedStepWarning
from seawall.optim import DROSD, FixedLength, WassersteinPenalty


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_resumed_run_equals_an_unbroken_one(regression, rule, dtype):
    unbroken, resumed = regression(dtype=dtype), regression(dtype=dtype)
    first, second = DROSD(unbroken.model, rule, weight_decay=0.01), DROSD(resumed.model, rule)
    unbroken.train(first, range(13))
    resumed.model.load_state_dict(unbroken.model.state_dict())
    second.load_state_dict(through_a_file(first.state_dict()))
    unbroken.train(first, range(13, 24))
    resumed.train(second, range(13, 24))
    assert torch.equal(resumed.weights(), unbroken.weights())
    assert second.diagnostics == first.diagnostics


def test_distributed_checkpoints_lay_out_and_restore_the_state(regression, rule):
    unbroken, resumed = regression(), regression()
    first, second = DROSD(unbroken.model, rule), DROSD(resumed.model, rule)
    layout = get_optimizer_state_dict(resumed.model, second)
    assert layout["param_groups"][0]["progress"] == first.param_groups[0]["progress"]
    unbroken.train(first, range(3))
    saved = through_a_file(get_optimizer_state_dict(unbroken.model, first))
    assert layout["state"]["0.weight"].keys() == saved["state"]["0.weight"].keys()
    resumed.model.load_state_dict(unbroken.model.state_dict())
    set_optimizer_state_dict(resumed.model, second, saved)
    unbroken.train(first, range(3, 6))
    resumed.train(second, range(3, 6))
    assert torch.equal(resumed.weights(), unbroken.weights())


def test_a_deep_copy_trains_alike(regression):
    task = regression()
    optimizer = DROSD(task.model)
    task.train(optimizer, range(3))
    twin, twin_optimizer = copy.deepcopy((task, optimizer))
    task.train(optimizer, range(3, 6))
    twin.train(twin_optimizer, range(3, 6))
    assert torch.equal(twin.weights(), task.weights())


@pytest.mark.parametrize("bad", [torch.inf, torch.nan])
def test_a_non_finite_gradient_leaves_no_trace(regression, rule, bad):
    """Under the Euclidean norm every rule warns at once. test_default.py has the default's late warning."""
    clean, hit = regression(), regression()
    reference, optimizer = DROSD(clean.model, rule, norm="l2"), DROSD(hit.model, rule, norm="l2")
    for step in range(4):
        clean.train(reference, [step])
        hit.scale = bad
        with pytest.warns(SkippedStepWarning, match="not finite"):
            hit.train(optimizer, [step])
        assert optimizer.diagnostics == {}
        hit.scale = 1.0
        hit.train(optimizer, [step])
    assert torch.equal(hit.weights(), clean.weights())
    assert_close(optimizer.state_dict()["state"], reference.state_dict()["state"], rtol=0, atol=0)
    assert optimizer.state_dict()["param_groups"] == reference.state_dict()["param_groups"]


@pytest.mark.parametrize(("dtype", "size"), [(torch.float16, 6e4), (torch.float32, 3e38)])
def test_a_step_that_would_overflow_is_skipped(dtype, size):
    x = torch.zeros(4, dtype=dtype, requires_grad=True)
    x.grad = torch.full_like(x, size)
    optimizer = DROSD([x], WassersteinPenalty(0.1))
    with pytest.warns(SkippedStepWarning, match="overflows"):
        optimizer.step()
    assert not x.any()
    assert not optimizer.state


def test_zero_gradients_give_no_step_and_training_goes_on(regression, rule):
    task = regression(scale=0.0)
    optimizer, start, first_loss = DROSD(task.model, rule), task.weights(), task.loss()
    task.train(optimizer, range(12))
    assert torch.equal(task.weights(), start)
    task.scale = 1.0
    task.train(optimizer, range(10))
    assert task.loss() < first_loss


def test_foreign_state_dicts_are_refused(regression):
    model = regression().model
    optimizer, newer = DROSD(model), DROSD(model).state_dict()
    newer["param_groups"][0]["progress"]["format"] = 2
    for state, message in [
        (torch.optim.AdamW(model.parameters()).state_dict(), "not saved by DROSD"),
        (DROSD(model, FixedLength()).state_dict(), "the rule that saved it"),
        (newer, "Upgrade seawall"),
    ]:
        with pytest.raises(InputError, match=message):
            optimizer.load_state_dict(state)
