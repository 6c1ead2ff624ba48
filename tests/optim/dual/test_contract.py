"""What every double-step optimizer owes to torch and to its user."""

import copy
import io
import itertools
import math
import pickle
import random
from functools import partial

import pytest
import torch
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_optimizer_state_dict, set_optimizer_state_dict

import seawall as sw
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider

RISK = sw.Chi2(penalty=1)
KINDS = {
    "sgd": partial(DoubleSGD, lr=0.05, max_step=0.02),
    "spider": partial(DoubleSpider, lr=0.05, max_step=0.02, period=4),
    "momentum": partial(DoubleMomentum, lr=0.02),
}
VARIANTS = KINDS | {f"{name} with dual_lr": partial(kind, dual_lr=0.1) for name, kind in KINDS.items()}
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
each_variant = pytest.mark.parametrize("kind", VARIANTS.values(), ids=VARIANTS)
DATA = torch.randn(8, 12, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def network(*middle, dtype=torch.float64):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 6), *middle, nn.Tanh(), nn.Linear(6, 1)).to(dtype)


def noisy_network(dtype=torch.float64):
    return network(nn.BatchNorm1d(6), nn.Dropout(0.5), dtype=dtype)


def losses(model, batch):
    batch = batch.to(next(model.parameters()).dtype)
    return (model(batch[:, :3])[:, 0] - batch[:, 3]).square()


def train(model, optimizer, batches):
    return [optimizer.step(partial(losses, model, batch)).item() for batch in batches]


def flat(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def assert_same(first, second):
    """Exact equality of two state dicts."""
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_same(first[key], second[key])
    elif isinstance(first, torch.Tensor):
        torch.testing.assert_close(first, second, rtol=0, atol=0)
    else:
        assert first == second


@each_variant
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_saved_run_resumes_exactly(kind, dtype):
    model, file = network(dtype=dtype), io.BytesIO()
    optimizer = kind(model.parameters(), RISK)
    train(model, optimizer, DATA[:2])
    torch.save(optimizer.state_dict(), file)
    file.seek(0)
    twin = copy.deepcopy(model)
    resumed = kind(twin.parameters(), RISK)
    resumed.load_state_dict(torch.load(file, weights_only=True))
    assert train(twin, resumed, DATA[2:]) == train(model, optimizer, DATA[2:])
    assert_same(resumed.state_dict(), optimizer.state_dict())
    assert torch.equal(flat(twin), flat(model))


@each_kind
def test_a_pickled_run_goes_on_and_zeroing_gradients_changes_nothing(kind):
    model = network()
    optimizer = kind(model.parameters(), RISK)
    train(model, optimizer, DATA[:1])
    twin, copied = pickle.loads(pickle.dumps((model, optimizer)))
    optimizer.zero_grad(set_to_none=False)
    assert train(twin, copied, DATA[1:]) == train(model, optimizer, DATA[1:])


@each_variant
@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_distributed_checkpoint_resumes_exactly(kind, flatten, tmp_path):
    model, options = network(), StateDictOptions(flatten_optimizer_state_dict=flatten)
    optimizer = kind(model.parameters(), RISK)
    train(model, optimizer, DATA[:2])
    optimizer.zero_grad()
    checkpoint.save(get_optimizer_state_dict(model, optimizer, options=options), checkpoint_id=tmp_path)
    twin = copy.deepcopy(model)
    resumed = kind(twin.parameters(), RISK)
    state = get_optimizer_state_dict(twin, resumed, options=options)
    checkpoint.load(state, checkpoint_id=tmp_path)
    set_optimizer_state_dict(twin, resumed, state, options=options)
    assert train(twin, resumed, DATA[2:]) == train(model, optimizer, DATA[2:])
    assert torch.equal(flat(twin), flat(model))


@each_kind
def test_laying_out_a_checkpoint_before_training_changes_nothing(kind):
    model, twin = network(), network()
    optimizer = kind(model.parameters(), RISK)
    get_optimizer_state_dict(model, optimizer)
    assert train(model, optimizer, DATA) == train(twin, kind(twin.parameters(), RISK), DATA)


@each_kind
def test_a_state_of_another_risk_loads_with_a_warning(kind):
    model = network()
    optimizer, other = kind(model.parameters(), RISK), kind(model.parameters(), sw.Chi2(penalty=2))
    train(model, optimizer, DATA[:1])
    with pytest.warns(UserWarning, match=r"saved under Chi2\(penalty=1.0\).* under Chi2\(penalty=2.0\)"):
        other.load_state_dict(optimizer.state_dict())
    assert other.threshold == optimizer.threshold


@pytest.mark.parametrize(
    "cycle",
    [
        partial(torch.optim.lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=10),
        partial(torch.optim.lr_scheduler.CyclicLR, base_lr=0.01, max_lr=0.1, step_size_up=3),
    ],
    ids=["one cycle", "cyclic"],
)
def test_a_scheduler_cycles_the_parameters_momentum(cycle):
    model, twin = network(), network()
    cycled, by_hand = (DoubleMomentum(each, RISK, lr=0.1, dual_lr=0.1, betas=(0.1, 0.2)) for each in (model, twin))
    assert cycled.defaults["betas"] == (0.1, 0.2)
    guide = torch.optim.SGD(twin.parameters(), momentum=0.9)
    schedulers = cycle(cycled), cycle(guide)
    for batch in DATA:
        by_hand.param_groups[0] |= {
            "lr": guide.param_groups[0]["lr"],
            "betas": (0.1, guide.param_groups[0]["momentum"]),
        }
        assert train(model, cycled, [batch]) == train(twin, by_hand, [batch])
        twin.zero_grad()
        guide.step()
        for scheduler in schedulers:
            scheduler.step()


@pytest.mark.parametrize("offset", [0, 100], ids=["plain", "nearly equal losses"])
def test_spider_warns_of_a_function_that_draws_its_own_batch(offset):
    model, batches = network(), itertools.cycle(DATA)
    optimizer = KINDS["spider"](model.parameters(), RISK)
    optimizer.step(lambda: losses(model, next(batches)) + offset)
    with pytest.warns(UserWarning, match="another batch") as caught:
        optimizer.step(lambda: losses(model, next(batches)) + offset)
    assert caught[0].filename == __file__


@each_kind
def test_subgroups_are_refused_as_a_risk_and_as_weights(kind):
    model = network()
    for risk in (sw.WorstSubgroup(adjustment=1), sw.WorstSubgroup(shrinkage=1)):
        with pytest.raises(sw.InputError, match=r"needs a risk with a threshold, and WorstSubgroup\(\w+=1"):
            kind(model, risk)
    with pytest.raises(sw.InputError, match="sample_weight must hold numbers, got Subgroups"):
        kind(model, RISK).step(lambda: (model(DATA[0, :, :3]), sw.Subgroups(DATA[0, :, :1] > 0)))


def test_a_closure_of_torchs_kind_is_explained():
    with pytest.raises(sw.InputError, match="takes no closure"):
        KINDS["sgd"](network(), RISK).step(closure=lambda: None)


def test_a_foreign_state_dict_is_refused():
    parameters = list(network().parameters())
    optimizer = DoubleSGD(parameters, RISK, lr=0.1)
    later = optimizer.state_dict()
    later["dual"]["format"] = 2
    for state, message in [
        (torch.optim.SGD(parameters).state_dict(), "from another optimizer"),
        (DoubleMomentum(parameters, RISK, lr=0.1).state_dict(), "from DoubleMomentum"),
        (DoubleSGD(parameters, RISK, lr=0.1, dual_lr=0.1).state_dict(), "from DoubleSGD with a dual_lr"),
        (later, "format must be 1, got 2"),
    ]:
        with pytest.raises(sw.InputError, match=message):
            optimizer.load_state_dict(state)


@each_kind
def test_a_scheduler_scales_the_whole_step(kind):
    model = network()
    optimizer = kind(model.parameters(), RISK)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for index in range(3):
        before = flat(model)
        train(model, optimizer, [5 * DATA[0]])  # steep enough to be clipped
        scheduler.step()
        assert (flat(model) - before).norm().item() == pytest.approx(0.02 * 0.5**index)


def test_groups_have_their_own_sizes_and_share_one_norm():
    a, b, c = (torch.zeros(1, dtype=torch.float64, requires_grad=True) for _ in range(3))
    optimizer = DoubleSGD([{"params": [a]}, {"params": [b], "lr": 0.01}], RISK, lr=1, max_step=1.3)
    optimizer.add_param_group({"params": [c], "max_step": None})
    optimizer.step(lambda: 3 * a + 4 * b + 12 * c)
    assert [a.item(), b.item(), c.item()] == pytest.approx([-3 * 1.3 / 13, -4 * 0.01, -12])


@each_variant
@pytest.mark.parametrize("risk", [RISK, sw.Chi2(radius=0.5)], ids=repr)
def test_weighted_chunks_equal_the_joined_batch(kind, risk):
    weights = torch.tensor([0.0, 0, 1, 2, 3, 0, 1, 1, 5, 1, 1, 2])  # the first chunk is fully masked

    def run(sizes):
        model = network()
        optimizer = kind(model.parameters(), risk)
        for batch in DATA:
            parts = zip(batch.split(sizes), weights.split(sizes), strict=True)
            optimizer.step([lambda rows=rows, mask=mask: (losses(model, rows), mask) for rows, mask in parts])
        return flat(model), optimizer.threshold, optimizer.gradient_count

    torch.testing.assert_close(run([2, 7, 3]), run([12]))


@each_kind
def test_integer_weights_equal_repeated_samples(kind):
    counts, weighted, repeated = torch.arange(12) % 3, network(), network()
    first, second = (kind(model.parameters(), RISK, dual_lr=0.1) for model in (weighted, repeated))
    for batch in DATA:
        first.step(lambda batch=batch: (losses(weighted, batch).masked_fill(counts == 0, math.nan), counts))
    train(repeated, second, DATA.repeat_interleave(counts, dim=1))
    torch.testing.assert_close(flat(weighted), flat(repeated))


@each_variant
@pytest.mark.parametrize("chunks", [1, 2])
def test_evaluating_again_repeats_the_masks_and_leaves_no_trace(kind, chunks):
    model, draws = noisy_network(), {}
    optimizer = kind(model.parameters(), RISK)

    def loss_fn(model, index, rows):
        result = losses(model, rows)
        draws.setdefault(index, set()).add((torch.rand(1).item(), random.random()))
        return result

    for step, batch in enumerate(DATA[:3]):
        twin, parts = copy.deepcopy(model), [((step, index), rows) for index, rows in enumerate(batch.chunk(chunks))]
        streams = []
        for by_hand in (True, False):
            torch.manual_seed(step)
            random.seed(step)
            if by_hand:
                for part in parts:
                    loss_fn(twin, *part)
            else:
                optimizer.step([partial(loss_fn, model, *part) for part in parts])
            streams.append((torch.rand(1).item(), random.random()))
        assert streams[0] == streams[1]
        assert_same(dict(model.named_buffers()), dict(twin.named_buffers()))
    assert [len(seen) for seen in draws.values()] == [1] * 3 * chunks


def test_a_compiled_model_trains_alike_without_compiling_at_every_step():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    plain, inner = noisy_network(), noisy_network()
    for model in (plain, torch.compile(inner, backend=backend)):
        torch.manual_seed(1)
        train(model, KINDS["spider"](model.parameters(), RISK), DATA)
    assert len(graphs) == 1
    assert_same(inner.state_dict(), plain.state_dict())


@each_kind
def test_autocast_around_the_step_equals_autocast_inside_it(kind):
    inside, around = network(dtype=torch.float32), network(dtype=torch.float32)
    first, second = (kind(model.parameters(), RISK) for model in (inside, around))
    cast_losses = torch.autocast("cpu")(losses)
    for batch, other in itertools.pairwise(DATA):
        first.step(partial(cast_losses, inside, batch), dual_loss_fn=partial(cast_losses, inside, other))
    with torch.autocast("cpu"):
        for batch, other in itertools.pairwise(DATA):
            second.step(partial(losses, around, batch), dual_loss_fn=partial(losses, around, other))
    assert torch.equal(flat(around), flat(inside))


@each_variant
@pytest.mark.parametrize("fault", ["loss", "gradient"])
def test_a_step_that_is_not_finite_changes_nothing(kind, fault):
    model = noisy_network()
    optimizer = kind(model.parameters(), RISK)
    train(model, optimizer, DATA[:2])
    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
    faulty = {
        "loss": lambda: losses(model, DATA[2] * math.inf),
        "gradient": lambda: (0 * losses(model, DATA[2])).sqrt() + 5,
    }
    with pytest.warns(sw.SkippedStepWarning, match=f"A {fault} is NaN or infinite") as caught:
        assert optimizer.step(faulty[fault]).isnan()
    assert caught[0].filename == __file__
    assert_same(model.state_dict(), before[0])
    assert_same(optimizer.state_dict(), before[1])


def test_an_overflowing_dual_skips_the_step():
    x = torch.ones(2, requires_grad=True)
    optimizer = DoubleSGD([x], sw.KL(penalty=1), lr=0.1, dual_lr=0.1, threshold=0)
    with pytest.warns(sw.SkippedStepWarning, match="dual_lr=None"):
        optimizer.step(lambda: 1e4 * x)
    assert (x.tolist(), optimizer.threshold) == ([1, 1], 0)


@each_variant
def test_zero_frozen_unused_and_sparse_gradients(kind):
    table, frozen, unused = nn.Embedding(4, 1, sparse=True), torch.ones(1), torch.ones(1, requires_grad=True)
    optimizer, start = kind([table.weight, frozen, unused], RISK), table.weight.detach().clone()
    optimizer.step(lambda: 0 * table(torch.tensor([0, 1])))
    assert torch.equal(table.weight, start)
    for _ in range(5):
        optimizer.step(lambda: frozen * table(torch.tensor([0, 1])).square())
    assert table.weight[:2].norm() < start[:2].norm()
    assert torch.equal(table.weight[2:], start[2:])
    assert (frozen.item(), unused.item()) == (1, 1)


def test_an_error_in_the_loss_function_leaves_spiders_parameters():
    model = network()
    optimizer = KINDS["spider"](model.parameters(), RISK)
    train(model, optimizer, DATA[:1])
    before = flat(model)
    with pytest.raises(ZeroDivisionError):
        optimizer.step(lambda: 1 / 0)
    assert torch.equal(flat(model), before)


@each_kind
@pytest.mark.parametrize("risk", [sw.Mean(), sw.KL(radius=0.1), sw.WorstSubgroup()], ids=repr)
def test_a_risk_without_a_threshold_is_refused_by_name(kind, risk):
    with pytest.raises(sw.InputError, match="OnlineRisk") as caught:
        kind(network().parameters(), risk)
    assert f"{kind.func.__name__} needs a risk with a threshold, and {risk!r} has none" in str(caught.value)


@pytest.mark.parametrize(
    ("name", "settings", "group", "message"),
    [
        ("sgd", {"lr": 0}, {}, "lr must be above 0"),
        ("sgd", {"max_step": -1}, {}, "max_step must be above 0"),
        ("sgd", {"dual_lr": 0}, {}, "dual_lr must be above 0"),
        ("sgd", {"threshold": math.nan}, {}, "threshold must be a finite number"),
        ("sgd", {}, {"weight_decay": 0.1}, "cannot set weight_decay"),
        ("sgd", {}, {"dual_lr": 0.1}, "cannot set dual_lr"),
        ("spider", {"period": 0}, {}, "period must be a whole number"),
        ("momentum", {"betas": 0.9}, {}, "betas must be two numbers"),
        ("momentum", {}, {"betas": (0.9, 1)}, r"betas must be in \[0, 1\)"),
        ("momentum", {}, {"max_step": 1}, "cannot set max_step"),
    ],
)
def test_bad_settings_are_refused(name, settings, group, message):
    with pytest.raises(sw.InputError, match=message):
        KINDS[name]([{"params": network().parameters(), **group}], RISK, **settings)


@each_kind
def test_bad_loss_functions_are_refused(kind):
    model, batches = network(), itertools.cycle(DATA)
    optimizer, good = kind(model.parameters(), RISK), partial(losses, model, DATA[0])
    for loss_fn, message in [
        (None, "loss_fn must be a function"),
        (good(), "loss_fn must be a function .* got 'Tensor'"),
        (lambda: None, "must return per-sample losses"),
        (lambda: good().mean(), 'reduction="none"'),
        (lambda: good().detach(), "Do not detach"),
        (lambda: (good(), torch.zeros(12)), "zero in the whole batch"),
        (partial(losses, network(), DATA[0]), "this optimizer's parameters"),
        ([good, lambda: losses(model, next(batches))], "another batch"),
    ]:
        with pytest.raises(sw.InputError, match=message):
            optimizer.step(loss_fn)


def test_a_model_stands_for_its_parameters():
    model = torch.nn.Linear(2, 1)
    assert DoubleSGD(model, sw.CVaR(), lr=0.1).param_groups[0]["params"] == list(model.parameters())
