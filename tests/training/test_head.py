import copy

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

import seawall as sw


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def rows(count, agreement):
    """A noisy real feature, and a clean shortcut."""
    labels = torch.randint(2, (count,))
    shortcut = labels ^ (torch.rand(count) > agreement)
    return (
        torch.stack([2 * labels - 1 + 0.8 * torch.randn(count), 2.0 * shortcut - 1], 1),
        labels,
        2 * labels + shortcut,
    )


def leaning(outputs=2):
    model = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(), nn.Linear(2, outputs))
    model[-1].weight.data, model[-1].bias.data = torch.tensor([[0.0, 0.0], [1.0, 3.0]])[-outputs:], torch.zeros(outputs)
    return model


def worst_accuracy(model):
    inputs, labels, groups = rows(4000, 0.5)
    outputs = model.eval()(inputs)
    right = (outputs.argmax(1) if outputs.shape[1] > 1 else outputs[:, 0] > 0) == labels
    return (groups.bincount(right.float()) / groups.bincount()).min()


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize(("parts", "least"), [(3, 0.83), (2, 0.65)])
def test_the_shortcut_is_given_up_and_nothing_else_changes(outputs, parts, least):
    model = leaning(outputs)
    before = copy.deepcopy(model)
    refit = sw.refit_head(model, zip(*(each.split(500) for each in rows(2000, 0.95)[:parts]), strict=True))
    assert all(module.training for module in model.modules())
    torch.testing.assert_close(model[0].state_dict(), before[0].state_dict(), rtol=0, atol=0)
    assert refit.after < refit.before
    assert 0 <= refit.gap <= 1e-8 * refit.objective
    assert worst_accuracy(before) < 0.3 < least < worst_accuracy(model)


@pytest.mark.parametrize("bias", [True, False])
def test_under_the_mean_it_is_logistic_regression(bias):
    inputs = torch.randn(300, 4).double()
    inputs = (inputs - inputs.mean(0)) / inputs.std(0, correction=0)
    labels, model = (inputs[:, :3] + torch.randn(300, 3)).argmax(1), nn.Linear(4, 3, bias).double()
    refit = sw.refit_head(model, [((inputs,), labels)], risk=sw.Mean())
    peer = LogisticRegression(C=1 / (300 * 1.1 * refit.l2), fit_intercept=bias, tol=1e-10).fit(inputs, labels)
    assert model(inputs).softmax(1).detach().numpy() == pytest.approx(peer.predict_proba(inputs), abs=1e-4)


class Reordered(nn.Module):
    def __init__(self):
        super().__init__()
        self.last, self.first = nn.Linear(3, 1), nn.Linear(2, 3)

    def forward(self, values):
        return self.last(self.first(values))


def test_the_head_is_the_last_layer_to_run_and_may_predict_a_quantity():
    model, (inputs, _, groups) = Reordered(), rows(200, 0.7)
    sw.refit_head(model, [({"values": inputs}, 100 + 5 * inputs[:, 0], groups)])
    assert model(inputs)[:, 0].tolist() == pytest.approx((100 + 5 * inputs[:, 0]).tolist(), abs=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x, y, g: [], {}, "at least one batch"),
        (lambda x, y, g: (x, y, g), {}, "Each batch must be"),
        (lambda x, y, g: [(x, y + 1, g)], {}, "classes from 0 to 1"),
        (lambda x, y, g: [(x, 0 * y, g)], {}, "Class 1 has 0"),
        (lambda x, y, g: [(x, y, g[1:])], {}, "a label for each"),
        (lambda x, y, g: [(x / 0, y, g)], {}, "not finite"),
        (lambda x, y, g: [(x, y, g)], {"head": "0"}, "head must be"),
        (lambda x, y, g: [(x, y, g)], {"head": nn.Linear(2, 2)}, "did not call the head"),
    ],
)
def test_bad_input_is_refused_and_the_model_stays(change, options, message):
    model = leaning()
    with pytest.raises(sw.InputError, match=message):
        sw.refit_head(model, change(*rows(100, 0.7)), **options)
    torch.testing.assert_close(model.state_dict(), leaning().state_dict())


def test_a_tied_head_is_refused():
    model = nn.Sequential(nn.Embedding(2, 3), nn.Linear(3, 2))
    model[1].weight, tokens = model[0].weight, torch.randint(2, (20, 4))
    with pytest.raises(sw.InputError, match="tied"):
        sw.refit_head(model, [(tokens, tokens)])


class WithSkip(nn.Sequential):
    def forward(self, inputs):
        return super().forward(inputs) + inputs


@pytest.mark.parametrize(
    ("model", "soften", "message"),
    [
        (WithSkip(nn.Linear(2, 2)), 0, "not that of its head"),
        (nn.Sequential(nn.Linear(2, 1), nn.Softplus()), 0.1, "not that of its head"),
        (nn.Sequential(nn.Linear(2, 1), nn.Sigmoid()), 0.1, "squashes"),
        (leaning(1), 0.1, "soft labels"),
    ],
)
def test_a_head_whose_output_is_not_what_the_targets_measure_is_left_alone(model, soften, message):
    (inputs, labels, groups), before = rows(200, 0.95), copy.deepcopy(model.state_dict())
    with pytest.raises(sw.InputError, match=message):
        sw.refit_head(model, [(inputs, (labels - soften).abs(), groups)])
    torch.testing.assert_close(model.state_dict(), before)


@pytest.mark.parametrize("last", [nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_classifier_may_end_in_probabilities(last):
    model = leaning().append(last)
    sw.refit_head(model, [rows(1000, 0.9)])
    assert worst_accuracy(model) > 0.8


def refitted_weight(targets, subgroups, inputs, dtype=torch.float64):
    model = nn.Linear(2, 1).to(dtype)
    model.weight.data.fill_(1)
    model.bias.data.zero_()
    sw.refit_head(model, [(inputs.to(dtype), targets, subgroups)])
    return model.weight.detach().double()


def test_a_quantitys_unit_precision_and_container_do_not_matter():
    inputs, _, groups = rows(60, 0.6)
    targets = (40 * inputs[:, 0] + 20 * torch.randn(60)).round().double()
    targets[:5] = -100  # which masks a row only among classes
    wanted = refitted_weight(targets, groups, inputs)
    for found in (
        refitted_weight(targets * 1e-6, groups, inputs) / 1e-6,
        refitted_weight(targets * 1e6, groups, inputs) / 1e6,
        refitted_weight(targets.float(), groups, inputs, torch.float32),
        refitted_weight(targets.long(), groups.numpy(), inputs),
        refitted_weight(targets.tolist(), list(map(str, groups.tolist())), inputs),
    ):
        torch.testing.assert_close(found, wanted, rtol=1e-5, atol=0)


@pytest.mark.parametrize("dtype", [torch.long, torch.float32])
def test_a_class_of_minus_100_masks_its_row(dtype):
    inputs, labels, groups = rows(80, 0.6)
    masked = labels.masked_fill(torch.arange(80) >= 60, -100).to(dtype)
    wanted = refitted_weight(labels[:60], groups[:60], inputs[:60])
    torch.testing.assert_close(refitted_weight(masked, groups, inputs), wanted)
