"""State dicts of each release, which every later one must resume from. See the READMEs beside them."""

import copy
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict, set_optimizer_state_dict
from torch.testing import assert_close

import seawall as sw
from seawall import optim

FOLDER = Path(__file__).parent / "format_1"
LATEST, UNAIDED = FOLDER.with_name("format_3"), "../format_2/drosd_unaided"
RISK, SAVED_AT, STEPS = sw.Chi2(penalty=1.0), 13, 8

# What keeps the state, built for a model's parameters.
KEEPERS = {
    "online_rows": lambda _: sw.OnlineRisk(sw.CVaR(tail=0.25), window=64),
    "online_subgroups": lambda _: sw.OnlineRisk(sw.WorstSubgroup(penalty=0.1), n_subgroups=2, window=16),
    "double_sgd": partial(optim.DoubleSGD, risk=RISK, lr=0.02, max_step=0.05),
    "double_sgd_dual_lr": partial(optim.DoubleSGD, risk=RISK, lr=0.02, dual_lr=0.2),
    "double_spider": partial(optim.DoubleSpider, risk=RISK, lr=0.02, period=5),
    "double_spider_dual_lr": partial(optim.DoubleSpider, risk=RISK, lr=0.02, period=5, dual_lr=0.2),
    "double_momentum": partial(optim.DoubleMomentum, risk=RISK, lr=0.02),
    "double_momentum_dual_lr": partial(optim.DoubleMomentum, risk=RISK, lr=0.02, dual_lr=0.05),
    "drosd": optim.DROSD,
    "drosd_ball": partial(optim.DROSD, rule=optim.WassersteinBall()),
    "drosd_averaged_norm": partial(optim.DROSD, rule=optim.AveragedNorm(kappa=50.0), weight_decay=0.1),
    "drosd_fixed_length": partial(optim.DROSD, rule=optim.FixedLength(0.02)),
    "drosd_moment_set": partial(optim.DROSD, rule=optim.MomentSet(gamma1=0.1, gamma2=1, kappa=20.0)),
    "drosd_ascent_averse": partial(optim.DROSD, rule=optim.AscentAverse(weight=1, radius=0, kappa=20.0)),
}


def train(model, keeper, steps):
    """On rows from a formula, since torch may change its random numbers."""

    def losses(rows):
        return (model(rows) - rows[:, :2].exp()).square().sum(1)

    def closure(rows):
        model.zero_grad()
        for part in rows.chunk(2):
            (losses(part).mean() / 2).backward()
            keeper.observe()

    for step in steps:
        rows = (torch.arange(24.0, dtype=torch.float64) + 24 * step).square().sin().view(8, 3)
        if isinstance(keeper, sw.OnlineRisk):
            model.zero_grad()
            keeper(losses(rows), subgroups=rows[:, 0] > 0 if keeper.n_subgroups else None).backward()
            torch.optim.SGD(model.parameters(), lr=0.02).step()
        else:
            keeper.step(partial(closure if isinstance(keeper, optim.DROSD) else losses, rows))
    return model.state_dict()


def build(name):
    model = nn.Linear(3, 2).double()
    return model, KEEPERS[name](model.parameters())


# The automatic choices of these have changed since the release. Their states must still load whole, and be used.
MEASURED = ["drosd", "drosd_ball"]
UNCHANGED = [name for name in KEEPERS if name not in ("online_subgroups", *MEASURED)]


@pytest.mark.parametrize("is_pickle", [False, True])
def test_the_subgroups_of_a_released_state_keep_their_standing_and_losses(is_pickle):
    saved, (model, keeper) = torch.load(FOLDER / "online_subgroups.pt", weights_only=True), build("online_subgroups")
    state = saved["state"]
    if is_pickle:
        model, keeper = torch.load(FOLDER / "whole.pt", weights_only=False)["online_subgroups"]
    else:
        model.load_state_dict(saved["model"])
        keeper.load_state_dict(state)
    assert {key: each.shape for key, each in keeper.state_dict().items()} == {
        key: each.shape for key, each in state.items()
    }
    assert torch.equal(keeper.standing, state["standing"])
    means, weights, labels, _ = state["entries"][:, : state["ends"][state["counts"][0] - 1]]
    assert_close(keeper.subgroup_losses, labels.long().bincount(means * weights) / labels.long().bincount(weights))
    forgetful = copy.deepcopy(model), build("online_subgroups")[1]
    found, without = (
        train(*each, range(SAVED_AT, SAVED_AT + STEPS))["weight"] for each in ((model, keeper), forgetful)
    )
    assert (found - saved["later"]["weight"]).norm() < (without - saved["later"]["weight"]).norm() / 2


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_run_goes_on_as_it_did_in_the_release_that_saved_it(name):
    saved, (model, keeper) = torch.load(FOLDER / f"{name}.pt", weights_only=True), build(name)
    model.load_state_dict(saved["model"])
    forgetful = train(model, keeper, range(SAVED_AT, SAVED_AT + STEPS))["weight"].clone()
    model.load_state_dict(saved["model"])
    keeper.load_state_dict(saved["state"])
    assert_close(train(model, keeper, range(SAVED_AT, SAVED_AT + STEPS)), saved["later"], rtol=1e-9, atol=1e-9)
    assert (forgetful - saved["later"]["weight"]).abs().max() > 1e-5, "the state must matter"


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_whole_pickle_of_the_release_goes_on_likewise(name):
    model, keeper = torch.load(FOLDER / "whole.pt", weights_only=False)[name]
    later = torch.load(FOLDER / f"{name}.pt", weights_only=True)["later"]
    assert_close(train(model, keeper, range(SAVED_AT, SAVED_AT + STEPS)), later, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", [name for name in KEEPERS if not name.startswith("double")])
def test_a_distributed_checkpoint_of_the_release_has_every_key_that_is_asked_for(name):
    saved, fresh = torch.load(FOLDER / f"{name}.pt", weights_only=True)["state"], build(name)[1].state_dict()
    if name.startswith("drosd"):
        saved, fresh = (group | group["progress"] for group in (saved["param_groups"][0], fresh["param_groups"][0]))
    assert fresh.keys() <= saved.keys()


@pytest.mark.parametrize("name", [*MEASURED, UNAIDED])
@pytest.mark.parametrize("way", ["state dict", "distributed checkpoint"])
@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_length_that_an_earlier_release_measured_becomes_the_radius(name, way, tmp_path):
    saved, (model, optimizer) = (
        torch.load(FOLDER / f"{name}.pt", weights_only=True),
        build(name.replace(UNAIDED, "drosd")),
    )
    model.load_state_dict(saved["model"])
    state = copy.deepcopy(saved["state"])
    if way == "distributed checkpoint":  # which loads only into the keys that a fresh optimizer lays out
        names = ["weight", "bias"]
        groups = [group | {"params": names} for group in state["param_groups"]]
        named = {"state": dict(zip(names, state["state"].values(), strict=True)), "param_groups": groups}
        checkpoint.save(named, checkpoint_id=tmp_path)
        state = get_optimizer_state_dict(model, optimizer)
        checkpoint.load(state, checkpoint_id=tmp_path)
        set_optimizer_state_dict(model, optimizer, state)
    else:
        optimizer.load_state_dict(state)
    assert_close(optimizer.state_dict()["state"], saved["state"]["state"], rtol=0, atol=0)
    assert_goes_on(model, optimizer, saved["state"])


@pytest.mark.parametrize("name", MEASURED)
def test_a_whole_pickle_with_such_a_length_goes_on_likewise(name):
    saved = torch.load(FOLDER / f"{name}.pt", weights_only=True)["state"]
    assert_goes_on(*torch.load(FOLDER / "whole.pt", weights_only=False)[name], saved)


def assert_goes_on(model, optimizer, saved):
    """The next step has the saved count, length and momentum."""
    before, progress = copy.deepcopy(model), saved["param_groups"][0]["progress"]
    train(model, optimizer, [SAVED_AT])
    report = optimizer.diagnostics
    assert report["step"] == SAVED_AT + 1
    assert progress["reach"] < 0.03
    assert report["radius"] == pytest.approx(max(progress["reach"], 0.004 / (1 + SAVED_AT / 150) ** 0.5), rel=0.02)
    old, new = saved["state"][0]["momentum"], optimizer.state[model.weight]["momentum"]
    share = 0.1 / (1 - 0.9 ** (SAVED_AT + 1)) if "noise" in report else 0.1
    assert_close(new, old.lerp(model.weight.grad, share))
    assert (model.weight - before.weight).norm() > 0


SECOND = {
    "online_subgroups": KEEPERS["online_subgroups"],
    "online_reporting": lambda _: sw.OnlineRisk(sw.CVaR(tail=0.25), n_subgroups=2, window=64),
}


@pytest.mark.parametrize("name", SECOND)
def test_a_state_of_the_second_release_goes_on_as_it_did(name):
    saved, model = torch.load(FOLDER.with_name("format_2") / f"{name}.pt", weights_only=True), nn.Linear(3, 2).double()
    keeper = SECOND[name](model.parameters())
    model.load_state_dict(saved["model"])
    keeper.load_state_dict(saved["state"])
    assert_close(train(model, keeper, range(SAVED_AT, SAVED_AT + STEPS)), saved["later"], rtol=1e-9, atol=1e-9)


def test_a_state_with_a_trust_region_loads_whole():
    saved, (model, optimizer) = torch.load(LATEST / "drosd.pt", weights_only=True), build("drosd")
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["state"])
    assert optimizer.state_dict()["param_groups"] == saved["state"]["param_groups"]
    assert_close(optimizer.state_dict()["state"], saved["state"]["state"], rtol=0, atol=0)
    assert_close(train(model, optimizer, range(SAVED_AT, SAVED_AT + STEPS)), saved["later"], rtol=1e-9, atol=1e-9)


def write(name):
    """Make a new fixture. One that exists is never replaced."""
    torch.manual_seed(0)
    model, keeper = build(name)
    saved = copy.deepcopy({"model": train(model, keeper, range(SAVED_AT)), "state": keeper.state_dict()})
    with (LATEST / f"{name}.pt").open("xb") as file:
        torch.save(saved | {"later": train(model, keeper, range(SAVED_AT, SAVED_AT + STEPS))}, file)


if __name__ == "__main__":
    for each in sys.argv[1:]:
        write(each)
