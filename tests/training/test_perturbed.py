"""Losses at the worst move of the inputs. Their values are in tests/solvers/cases.json."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import seawall as sw
from tests.support.pretend_mps import MPS, PretendMPS

FORMS = [partial(sw.wasserstein_losses, penalty=8), partial(sw.sinkhorn_losses, penalty=8, variance=0.01)]


@pytest.mark.parametrize("form", FORMS)
def test_the_search_leaves_no_trace(form):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.ReLU(), nn.Linear(8, 1))
    inputs, twin = torch.randn(16, 3), copy.deepcopy(model)
    losses = form(lambda moved: model(moved)[:, 0].square(), inputs)
    assert all(each.grad is None for each in model.parameters())
    twin(inputs)
    assert model[1].num_batches_tracked == 1
    torch.testing.assert_close(model[1].running_mean, twin[1].running_mean, atol=0.02, rtol=0)
    sw.OnlineRisk(sw.CVaR(tail=0.5))(losses).backward()
    assert model[0].weight.grad.any()


@pytest.mark.parametrize("form", FORMS)
def test_the_search_reads_no_number_back_from_the_device(form, monkeypatch):
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda _: None)
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda *_: None)
    model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Linear(8, 1))
    with PretendMPS() as device:
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.on_mps = True
        losses = form(lambda moved: model(moved)[:, 0].square(), torch.randn(16, 3).to(MPS))
        assert (losses.device, device.waits) == (MPS, 0)
    assert model[1].num_batches_tracked == 1


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_constant_buffers_that_cannot_be_written_to_are_left_alone(tmp_path):
    np.save(tmp_path / "table.npy", np.ones(3))
    model = nn.Identity()
    model.register_buffer("expanded", torch.ones(1).expand(3))
    model.register_buffer("mapped", torch.from_numpy(np.load(tmp_path / "table.npy", mmap_mode="r")))
    with torch.inference_mode():
        model.register_buffer("cached", torch.ones(3))
    losses = sw.wasserstein_losses(lambda moved: 3 * model(moved)[:, 0], torch.zeros(1, 1), penalty=2)
    assert losses.tolist() == [3**2 / (2 * 2)]


def test_the_gradient_is_that_of_the_closed_form():
    torch.manual_seed(0)
    inputs, weights = torch.randn(5, 3).double(), torch.randn(3).double().requires_grad_()
    found = sw.wasserstein_losses(lambda moved: (moved @ weights - 1).square(), inputs, penalty=40, steps=60)
    exact = (inputs @ weights - 1).square() / (1 - 2 * weights.square().sum() / 40)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), weights)[0] for each in (found, exact)))


def test_it_is_never_below_the_plain_loss_and_works_without_gradients():
    inputs = torch.linspace(-3, 3, 50)[:, None]
    with torch.inference_mode():
        losses = sw.wasserstein_losses(lambda moved: (20 * moved[:, 0]).sin(), inputs, penalty=1)
    assert (losses >= (20 * inputs[:, 0]).sin()).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("loss_fn", "inputs", "message"),
    [
        (torch.sum, torch.ones(4, 2), "one loss for each of the 4 rows"),
        (lambda moved: moved.sum(1), torch.ones(4, 2).long(), "pass their embeddings"),
        (lambda moved: torch.ones(4), torch.ones(4, 2), "does not depend"),
    ],
)
def test_mistakes_are_named(form, loss_fn, inputs, message):
    with pytest.raises(sw.InputError, match=message):
        form(loss_fn, inputs)
