"""What torch documents of MPS, TF32, deterministic mode and FSDP's offload, acted out on a CPU."""

import math
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import seawall as sw
from seawall.optim.passes import rehearsal
from tests.support.pretend_mps import MPS, PretendMPS
from tests.support.risks import ROW_RISKS, labels_for

CPU = torch.device("cpu")
DATA = torch.randn(4, 16, 8, generator=torch.Generator().manual_seed(0))
ROWS = torch.arange(16)


@pytest.fixture(autouse=True)
def _random_stream_of_mps(monkeypatch):
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda _: None)
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda *_: None)


def assert_same_on_mps(work):
    expected = work(CPU)
    with PretendMPS():
        found = work(MPS)
        assert found.device == MPS
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("risk", [sw.Mean(), sw.CVaR(tail=0.3), sw.KL(radius=0.1), sw.WorstSubgroup()], ids=repr)
@pytest.mark.parametrize("criterion_follows", [False, True])
def test_online_risk_waits_once_and_needs_no_float64(risk, criterion_follows):
    plain, criterion = (sw.OnlineRisk(risk, n_subgroups=3 if labels_for(risk, ROWS) else None) for _ in range(2))
    for batch in DATA[..., 0].exp():
        options = {"sample_weight": ROWS % 4, "total_weight": torch.tensor(50), **labels_for(risk, ROWS % 3)}
        losses = batch.masked_fill(ROWS % 4 == 0, math.nan).requires_grad_()
        expected = plain(losses, **options)
        with PretendMPS() as device:
            if criterion_follows and not criterion.counts.any():
                criterion.to(MPS)
            losses_there, options = losses.to(MPS), {name: each.to(MPS) for name, each in options.items()}
            device.waits = device.uploads = 0
            found = criterion(losses_there, **options)
            assert (found.device, device.waits) == (MPS, 1)
            assert device.uploads <= 3
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(*(torch.autograd.grad(value, losses) for value in (found, expected)))
    torch.testing.assert_close(criterion.state_dict(), plain.state_dict(), check_dtype=False)


@pytest.mark.parametrize("labels", [["a", "b"] * 8, 1e10 + np.arange(16) % 2], ids=["text", "close in float64"])
def test_float64_weights_and_any_labels_reach_a_risk(labels):
    weights = np.linspace(0, 2, 16)
    assert_same_on_mps(
        lambda device: sw.WorstSubgroup()(DATA[0, :, 0].to(device), sample_weight=weights, subgroups=labels)
    )


@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 300)], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("risk", ROW_RISKS, ids=repr)
def test_a_risk_of_rows_needs_no_float64_and_is_deterministic(risk, weights):
    assert_same_on_mps(lambda device: risk(DATA.flatten()[:300].to(device), sample_weight=weights))


@pytest.mark.parametrize(
    "setting",
    [nullcontext, partial(torch.autocast, "cpu"), partial(torch.device, "meta")],
    ids=["plain", "autocast", "meta"],
)
@pytest.mark.parametrize(
    "subgroups",
    [np.arange(16) % 3, {"a": list("xy" * 8), "b": list("pppq" * 4)}, sw.Subgroups(DATA[1, :, :4] > 0)],
    ids=["labels", "columns", "overlapping"],
)
@pytest.mark.parametrize(
    "risk", [sw.WorstSubgroup(), sw.WorstSubgroup(adjustment=0.7), sw.WorstSubgroup(penalty=1, shrinkage=3)], ids=repr
)
def test_any_subgroups_need_no_float64_under_autocast_or_another_default_device(risk, subgroups, setting):
    def value_and_probabilities(device):
        losses = DATA[0, :, 0].to(device)
        with setting():
            found = risk.worst_case(losses, sample_weight=np.linspace(0, 2, 16), subgroups=subgroups)
        return torch.cat([found.value[None], found.probabilities])

    assert_same_on_mps(value_and_probabilities)


def test_a_missing_label_is_still_named():
    with PretendMPS(), pytest.raises(sw.InputError, match="missing labels"):
        sw.WorstSubgroup()(torch.ones(2).to(MPS), subgroups=["a", None])


@pytest.mark.parametrize(
    "rule",
    [
        sw.optim.MomentSet(gamma1=0.1, gamma2=1, kappa=9),
        sw.optim.MomentSet(gamma1=0.1, gamma2=1, kappa=9, covariance="full"),
        sw.optim.AscentAverse(weight=1, radius=0.01, kappa=9),
    ],
    ids=repr,
)
def test_the_rules_that_need_float64_find_it_on_the_host(rule):
    assert_same_on_mps(lambda device: sw.optim.robust_step((DATA + 1).to(device), rule).delta)


@pytest.mark.parametrize(
    "rule",
    [
        sw.optim.WassersteinPenalty(),
        sw.optim.WassersteinBall(),
        sw.optim.MomentSet(gamma1=0.1, gamma2=1),
        sw.optim.MomentSet(gamma1=0.1, gamma2=1, covariance="full"),
        sw.optim.AscentAverse(weight=1, radius=0.01),
    ],
    ids=repr,
)
def test_drosd_needs_no_float64(rule):
    def trained(device):
        weight, inputs = DATA[1, :8, :3].clone().to(device).requires_grad_(), DATA.to(device)
        optimizer = sw.optim.DROSD([weight], rule, polar="polynomial")

        def closure():
            optimizer.zero_grad()
            for batch in inputs:
                ((batch @ weight).square().mean() / 4).backward()
                optimizer.observe()

        for _ in range(2):
            optimizer.step(closure)
        return weight

    assert_same_on_mps(trained)


@pytest.mark.parametrize("kind", [sw.optim.DoubleMomentum, partial(sw.optim.DoubleSpider, period=2, dual_lr=0.1)])
def test_a_double_step_needs_no_float64(kind):
    def trained(device):
        weight, inputs = torch.ones(8).to(device).requires_grad_(), DATA[0].to(device)
        optimizer = kind([weight], sw.Chi2(penalty=5), lr=0.01)
        for _ in range(2):
            optimizer.step(lambda: ((inputs @ weight).square(), np.linspace(0, 2, 16)))
        return weight

    assert_same_on_mps(trained)


class TF32(TorchFunctionMode):
    """Products keep ten bits of their factors while CUDA's switch says so."""

    def __torch_function__(self, function, _, arguments=(), keywords=None):
        if function.__name__ in ("matmul", "bmm", "baddbmm") and torch.backends.cuda.matmul.fp32_precision == "tf32":
            arguments = [(each.view(torch.int32) & -(2**13)).view(torch.float32) for each in arguments]
        return function(*arguments, **keywords or {})


SWITCHES = {
    "precision": lambda: torch.set_float32_matmul_precision("high"),
    "allow_tf32": lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
    "fp32_precision": lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
}


@pytest.mark.parametrize("switch", SWITCHES)
def test_tf32_does_not_reach_the_polar_factor_and_stays_on_for_the_model(switch):
    torch.manual_seed(0)
    matrix = torch.randn(64, 4) @ torch.randn(4, 256)
    try:
        SWITCHES[switch]()
        with TF32():
            factor = sw.optim.polar(matrix, method="polynomial")
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
        assert switch == "fp32_precision" or torch.backends.cuda.matmul.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"
    values = torch.linalg.svdvals(factor)
    assert 0.95 < values[3] <= values[0] < 1.001
    assert values[4] < 0.01


def test_the_random_stream_of_an_offloaded_parameters_device_is_replayed(monkeypatch):
    stream = {"cuda": 0}
    module = SimpleNamespace(
        get_rng_state=lambda device: stream[device.type],
        set_rng_state=lambda state, device: stream.update({device.type: state}),
    )
    monkeypatch.setattr(torch, "get_device_module", lambda _: module)
    with rehearsal([SimpleNamespace(device=CPU, device_mesh=SimpleNamespace(device_type="cuda"))]):
        stream["cuda"] += 1
    assert stream == {"cuda": 0}
