"""Averaged weights, against the weighted sum of the whole history."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import seawall as sw
from seawall.optim import DROSD, FixedLength, averaged_model


def average_of(history):
    shares = torch.stack([torch.arange(step, step + 8.0).double().prod() for step in range(1, len(history) + 1)])
    return shares / shares.sum() @ torch.stack(history).double()


def test_averaged_weights_need_no_schedule(regression):
    task = regression(nn.BatchNorm1d(20))
    optimizer = DROSD(task.model)
    average, history, means = averaged_model(task.model, optimizer), [], []
    for step in range(150):
        task.train(optimizer, [step])
        history.append(task.weights())
        means.append(task.model[1].running_mean.clone())
    assert_close(average.module[1].running_mean, average_of(means).float())
    assert average.module[1].num_batches_tracked == task.model[1].num_batches_tracked
    last, task.model = task.loss(), average.module
    assert_close(task.weights(), average_of(history).float())
    assert task.loss() < last


def follow_goal(steps):
    """A bfloat16 weight follows a goal that moves from 1 to 2."""
    model = nn.Linear(1, 1, bias=False).bfloat16()
    nn.init.ones_(model.weight)
    optimizer = DROSD(model, FixedLength(0.004))
    average, history = averaged_model(model, optimizer), []
    for step in range(steps):
        model.weight.grad = model.weight.detach() - (1 + step / steps)
        optimizer.step()
        history.append(model.weight[0].detach().clone())
    return model, average, history


def test_a_half_precision_average_is_right_to_its_rounding():
    _, average, history = follow_goal(1000)
    assert average(torch.ones(1).bfloat16()).item() == pytest.approx(average_of(history).item(), rel=2**-8)


@pytest.mark.parametrize("version", ["this", "0.2"])
def test_a_half_precision_average_resumes(version):
    model, average, _ = follow_goal(50)
    saved, resumed = average.state_dict(), averaged_model(model, DROSD(model))
    if version == "0.2":  # which saved the state dict of torch's own class
        saved = {key: saved[key] for key in torch.optim.swa_utils.AveragedModel(model).state_dict()}
    resumed.load_state_dict(saved)
    for each in (average, resumed):
        each.update_parameters(model)
    assert_close(resumed.state_dict(), average.state_dict(), rtol=0 if version == "this" else 2**-7, atol=0)


def test_another_optimizer_is_refused():
    model = nn.Linear(1, 1)
    with pytest.raises(sw.InputError, match="swa_utils"):
        averaged_model(model, torch.optim.SGD(model.parameters()))
