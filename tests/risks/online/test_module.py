"""OnlineRisk as a torch module: state, masks, precision and errors."""

import copy
import io
import math

import pytest
import torch
from torch import nn

import seawall as sw
from tests.support.risks import RISKS, SUBGROUP_RISKS, labels_for

STATEFUL = [sw.CVaR(tail=0.2), sw.Chi2(radius=0.5), sw.WorstSubgroup(penalty=0.3)]
LABELS = torch.arange(12) % 3
each_stateful = pytest.mark.parametrize("risk", STATEFUL, ids=repr)


def build(risk, **options):
    return sw.OnlineRisk(risk, n_subgroups=3 if risk in SUBGROUP_RISKS else None, **options)


def call(criterion, losses, labels=LABELS, **options):
    return criterion(losses, **labels_for(criterion.risk, labels), **options)


def warmed(risk, batches=10, **options):
    torch.manual_seed(0)
    criterion = build(risk, **options)
    for losses in torch.rand(batches, 12):
        call(criterion, losses)
    return criterion


def same_state(first, second):
    return all(torch.equal(tensor, second.state_dict()[name]) for name, tensor in first.state_dict().items())


@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_a_saved_state_resumes_exactly(risk):
    original, resumed, file = warmed(risk, window=60), build(risk, window=60), io.BytesIO()
    torch.save(original.state_dict(), file)
    file.seek(0)
    resumed.load_state_dict(torch.load(file, weights_only=True))
    for losses in torch.rand(12, 12) * 0.5 ** torch.arange(12)[:, None]:
        assert call(resumed, losses) == call(original, losses)
    assert same_state(resumed, original)


def test_a_state_of_another_risk_loads_with_a_warning():
    original, other, file = warmed(sw.CVaR(tail=0.2)), build(sw.KL(penalty=1)), io.BytesIO()
    torch.save(nn.Sequential(original).state_dict(), file)
    file.seek(0)
    state = torch.load(file, weights_only=True)
    with pytest.warns(UserWarning, match=r"saved under CVaR\(tail=0.2\).* under KL\(penalty=1.0\)"):
        nn.Sequential(other).load_state_dict(state)
    assert same_state(other, original)
    nn.Sequential(other).load_state_dict(dict(state))  # which records no risk


def test_a_risk_that_holds_a_function_is_not_taken_for_another():
    class Holding(sw.KL):
        def __init__(self, *, function):
            super().__init__(penalty=1)
            self.function = function

    saved, resumed = (sw.OnlineRisk(Holding(function=lambda: None)) for _ in range(2))
    resumed.load_state_dict(saved.state_dict())  # a warning would fail the test


@pytest.mark.parametrize("option", ["adjustment", "shrinkage"])
def test_what_needs_the_subgroups_sizes_asks_for_them(option):
    with pytest.raises(sw.InputError, match=rf"cannot follow WorstSubgroup\({option}=2.0\).*Give subgroup_sizes"):
        sw.OnlineRisk(sw.WorstSubgroup(**{option: 2}), n_subgroups=3)


def test_an_unknown_format_is_refused():
    state = warmed(sw.CVaR()).state_dict() | {"format_version": torch.tensor(3)}
    with pytest.raises(sw.InputError, match=r"format .* must be 1 or 2, got 3"):
        build(sw.CVaR()).load_state_dict(state)


@each_stateful
def test_the_state_holds_no_graph_and_does_not_grow(risk):
    fresh, used = build(risk, window=30), build(risk, window=30)
    for losses in torch.rand(270, 12, requires_grad=True):
        call(used, losses)
    assert [each.shape for each in used.buffers()] == [each.shape for each in fresh.buffers()]
    assert not any(each.requires_grad for each in used.buffers())


@each_stateful
def test_the_state_moves_in_training_mode_only(risk):
    criterion, losses = warmed(risk), torch.rand(12)
    before = copy.deepcopy(criterion)
    value = call(criterion.eval(), losses)
    assert same_state(criterion, before)
    assert call(criterion.train(), losses) == value
    assert not same_state(criterion, before)


@each_stateful
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_batch_that_is_not_finite_warns_and_leaves_the_state(risk, bad):
    criterion, losses = warmed(risk), torch.rand(12).index_fill(0, torch.tensor(3), bad).requires_grad_()
    before = copy.deepcopy(criterion)
    with pytest.warns(sw.SkippedStepWarning, match="kept its state") as caught:
        value = call(criterion, losses)
    value.backward()
    assert caught[0].filename == __file__
    assert value.isnan()
    assert losses.grad.isnan().all()
    assert same_state(criterion, before)


@each_stateful
def test_a_loss_scaler_under_autocast_skips_the_overflow_and_trains_on(risk):
    criterion, model, scaler = warmed(risk, batches=0), nn.Linear(2, 1), torch.amp.GradScaler("cpu", init_scale=8.0)
    optimizer, inputs = torch.optim.SGD(model.parameters(), lr=0.05), torch.randn(12, 2)

    def step(factor):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype=torch.float16):
            value = call(criterion, (factor * (model(inputs)[:, 0] - 1)).square())
        scaler.scale(value).backward()
        scaler.step(optimizer)
        scaler.update()
        return value

    first, weight = step(1), model.weight.detach().clone()
    with pytest.warns(sw.SkippedStepWarning):
        step(1e4)
    assert torch.equal(model.weight, weight)
    assert scaler.get_scale() == 4
    values = [step(1) for _ in range(60)]
    assert first.dtype == torch.float32
    assert values[-1] < 0.05 * first


@each_stateful
def test_casting_the_model_does_not_round_the_state(risk):
    criterion, losses = warmed(risk), torch.rand(12).bfloat16()
    cast = nn.Sequential(copy.deepcopy(criterion)).bfloat16()[0]
    assert same_state(cast, criterion)
    assert call(cast, losses) == call(criterion, losses.float())
    assert {each.device.type for each in cast.to("meta").buffers()} == {"meta"}


@each_stateful
def test_masked_tokens_equal_absent_ones(risk):
    padded, packed = warmed(risk), warmed(risk)
    mask = torch.arange(5) < torch.tensor([5, 2, 0, 3])[:, None]
    losses, labels = torch.rand(4, 5).masked_fill(~mask, math.nan).requires_grad_(), torch.tensor([0, 1, -100, 2])
    value = call(padded, losses, labels, sample_weight=mask)
    value.backward()
    assert value == call(packed, losses[mask], labels[:, None].expand(4, 5)[mask])
    assert (losses.grad[~mask] == 0).all()
    assert same_state(padded, packed)


def test_accumulated_micro_batches_give_the_mean_over_all_tokens():
    losses, mask = (
        torch.rand(3, 2, 6, requires_grad=True),
        torch.rand(3, 2, 6) < torch.tensor([0.9, 0, 0.3])[:, None, None],
    )
    criterion = sw.OnlineRisk(sw.Mean())
    for part, part_mask in zip(losses, mask, strict=True):
        criterion(part, sample_weight=part_mask, total_weight=mask.sum()).backward(retain_graph=True)
    torch.testing.assert_close(losses.grad, mask / mask.sum())


@each_stateful
def test_total_weight_changes_only_the_denominator(risk):
    own, shared, losses = warmed(risk), warmed(risk), torch.rand(12)
    assert call(shared, losses, sample_weight=torch.zeros(12), total_weight=48) == 0
    torch.testing.assert_close(4 * call(shared, losses, total_weight=48), call(own, losses))
    assert same_state(own, shared)


class OwnWorstCase(sw.CVaR):
    def worst_case(self, losses, **options):
        return super().worst_case(losses.abs(), **options)


@pytest.mark.parametrize(
    ("risk", "options", "message"),
    [
        ("cvar", {}, "risk must be a seawall risk"),
        (OwnWorstCase(), {}, "cannot follow OwnWorstCase"),
        (sw.WorstSubgroup(), {}, "n_subgroups must be a whole number"),
        (sw.WorstSubgroup(), {"n_subgroups": 2, "step_size": -1}, "step_size must be"),
        (sw.WorstSubgroup(), {"n_subgroups": 2, "subgroup_sizes": [1]}, "2 counts of rows"),
        (sw.CVaR(), {"window": 0}, "window must be a whole number of at least 1"),
        (sw.CVaR(), {"process_group": object()}, "process_group must be None or a ProcessGroup"),
    ],
)
def test_bad_settings_are_refused(risk, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.OnlineRisk(risk, **options)


@pytest.mark.parametrize(
    ("risk", "losses", "options", "message"),
    [
        (sw.CVaR(), 1.0, {}, 'reduction="none"'),
        (sw.CVaR(), [1.0, 2.0], {"subgroups": [0, 1]}, "does not use subgroups"),
        (sw.CVaR(), [1.0, 2.0], {"sample_weight": [0, 0]}, "zero everywhere"),
        (sw.CVaR(), [1.0, 2.0], {"sample_weight": [1, -1], "total_weight": 4}, "not negative"),
        (sw.CVaR(), [1.0, 2.0], {"total_weight": 0}, "total_weight must be above 0"),
        (sw.WorstSubgroup(), [1.0, 2.0], {}, "needs subgroups"),
        (sw.WorstSubgroup(), [1.0, 2.0], {"subgroups": [0, 3]}, "from 0 to 2, got 3"),
        (sw.WorstSubgroup(), [1.0, 2.0], {"subgroups": [-1, 0]}, "from 0 to 2, got -1"),
        (sw.WorstSubgroup(), [1.0, 2.0], {"subgroups": [0.5, 1]}, r"from 0 to 2, got 0\.5"),
        (sw.WorstSubgroup(), [1.0, 2.0], {"subgroups": ["a", "b"]}, "the same in every batch"),
    ],
)
def test_bad_batches_are_refused(risk, losses, options, message):
    criterion = build(risk)
    with pytest.raises(sw.InputError, match=message):
        criterion(torch.tensor(losses), **options)
    assert same_state(criterion, build(risk))
