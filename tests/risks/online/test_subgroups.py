"""OnlineRisk's subgroups, baselines and warning of collapse."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import seawall as sw

LABELS = torch.arange(12) % 3


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def gradient(criterion, losses, **arguments):
    losses = losses.clone().requires_grad_()
    return torch.autograd.grad(criterion(losses, **arguments), losses)[0]


def test_a_given_step_is_exponentiated_gradient():
    criterion, logits = sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=3, step_size=0.3), torch.zeros(3).double()
    history = []
    for losses in torch.rand(30, 12).double():
        history.append(logits.add_(0.3 * losses.view(4, 3).mean(0)).softmax(0))
        assert_close(gradient(criterion, losses, subgroups=LABELS), history[-1][LABELS] / 4)
        assert_close(criterion.subgroup_weights, history[-1])
    assert_close(criterion.averaged_subgroup_weights, torch.stack(history).mean(0))


@pytest.mark.parametrize("options", [{}, {"adjustment": 2.0}, {"shrinkage": 5.0}])
@pytest.mark.parametrize("form", [sw.Subgroups, torch.as_tensor, lambda matrix: torch.as_tensor(matrix).float()])
def test_overlapping_subgroups_settle_on_the_risks_own_weights(options, form):
    matrix, losses = np.random.default_rng(0).random((20, 3)) < [0.2, 0.5, 0.6], torch.rand(20).double()
    risk = sw.WorstSubgroup(penalty=0.5, **options)
    criterion = sw.OnlineRisk(risk, n_subgroups=3, subgroup_sizes=matrix.sum(0), step_size=1.0)
    for _ in range(50):
        found = gradient(criterion, losses, subgroups=form(matrix))
    expected = risk.worst_case(losses, subgroups=sw.Subgroups(matrix)).probabilities
    assert_close(found, expected, rtol=0, atol=2e-3 if "shrinkage" in options else 1e-8)


def test_a_matrix_of_rows_serves_their_tokens_even_where_it_could_pass_for_labels():
    losses, mask = torch.rand(12, 3), torch.rand(12, 3) < 0.8
    found = [
        gradient(sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=3), losses, sample_weight=mask, subgroups=subgroups)
        for subgroups in (LABELS, LABELS[:, None] == torch.arange(3))
    ]
    assert_close(*found)


def test_a_trimmed_subgroup_drops_its_own_outliers():
    losses = torch.ones(12).index_fill(0, torch.tensor([0, 1, 2]), 50.0)
    criterion = sw.OnlineRisk(sw.Trimmed(sw.WorstSubgroup(), outliers=0.25), n_subgroups=3)
    assert gradient(criterion, losses, subgroups=LABELS).tolist() == pytest.approx([0] * 3 + [1 / 9] * 9)


@pytest.mark.parametrize("risk", [sw.Mean(), sw.CVaR(tail=1 / 3), sw.WorstSubgroup()], ids=repr)
def test_every_risk_reports_on_subgroups(risk):
    criterion = sw.OnlineRisk(risk, n_subgroups=4)
    assert criterion.subgroup_weights.tolist() == [0.25] * 4
    for _ in range(5):
        found = gradient(criterion, LABELS + 1.0, subgroups=LABELS)
    assert_close(criterion.subgroup_losses, torch.tensor([1, 2, 3, torch.nan]).double(), equal_nan=True)
    assert_close(criterion.subgroup_weights.float(), LABELS.bincount(found, 4))
    resumed = sw.OnlineRisk(risk, n_subgroups=4)
    resumed.load_state_dict(criterion.state_dict())
    criterion.eval()(torch.rand(12), subgroups=LABELS)
    assert torch.equal(resumed.averaged_subgroup_weights, criterion.averaged_subgroup_weights)


def test_a_state_without_subgroups_loads_into_a_criterion_that_reports_on_them():
    plain, reporting = sw.OnlineRisk(sw.CVaR()), sw.OnlineRisk(sw.CVaR(), n_subgroups=3)
    plain(torch.rand(12))
    reporting.load_state_dict(plain.state_dict())
    assert plain(LABELS / 2) == reporting(LABELS / 2, subgroups=LABELS)


@pytest.mark.parametrize("risk", [sw.Mean(), sw.CVaR(tail=0.3), sw.WorstSubgroup()], ids=repr)
@pytest.mark.parametrize("shape", [(12, 1), (12, 5)])
def test_a_baseline_gives_the_risk_of_the_excess(risk, shape):
    ours, plain = (sw.OnlineRisk(risk, n_subgroups=3, step_size=0.5) for _ in range(2))
    for losses, baseline in zip(1 + torch.rand(9, 12, 5).double(), torch.rand(9, *shape).double(), strict=True):
        assert_close(
            ours(losses, subgroups=LABELS, baseline=baseline.squeeze(1)), plain(losses - baseline, subgroups=LABELS)
        )


@pytest.mark.parametrize("others_end", [0.1, -0.3])
def test_a_junk_subgroup_gets_no_more_than_its_share_even_once_the_others_pass_their_baseline(others_end):
    criterion, baseline = sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=3), torch.tensor([1.0, 1.0, 5.0])[LABELS]
    for excess in torch.linspace(1, others_end, 600):
        criterion(baseline + excess * (LABELS < 2) + 0.1 * torch.randn(12), subgroups=LABELS, baseline=baseline)
    assert criterion.averaged_subgroup_weights[2] < 1 / 3
    assert criterion.subgroup_weights[2] < 1 / 3


def test_a_baseline_must_be_finite_where_it_counts():
    criterion, baseline = sw.OnlineRisk(sw.Mean()), [0.5, torch.nan]
    assert criterion(torch.ones(2), baseline=baseline, sample_weight=[1, 0]) == 0.5
    with pytest.raises(sw.InputError, match="baseline must be finite"):
        criterion(torch.ones(2), baseline=baseline)


def accuracy_with_wrong_labels(risk):
    inputs = torch.randn(4000, 5)
    truth, model, criterion = inputs[:, :3].argmax(1), nn.Linear(5, 3), sw.OnlineRisk(risk)
    labels, optimizer = (truth + (torch.rand(4000) < 0.1)) % 3, torch.optim.Adam(model.parameters(), 0.01)
    for rows in torch.randint(4000, (500, 128)):
        optimizer.zero_grad()
        criterion(nn.functional.cross_entropy(model(inputs[rows]), labels[rows], reduction="none")).backward()
        optimizer.step()
    return (model(inputs).argmax(1) == truth).float().mean()


def test_a_collapse_warns_once_and_names_the_way_out():
    with pytest.warns(sw.CollapseWarning, match=r"same for every row.*Trimmed\(CVaR") as caught:
        accuracy_with_wrong_labels(sw.CVaR(tail=0.1))
    assert [each.filename for each in caught] == [__file__]


def test_that_way_out_works():
    trimmed = sw.Trimmed(sw.CVaR(tail=0.1), outliers=0.15)
    assert accuracy_with_wrong_labels(trimmed) > accuracy_with_wrong_labels(sw.Mean()) - 0.03


def test_a_collapse_is_seen_after_a_start_far_above_chance():
    criterion, generator = sw.OnlineRisk(sw.CVaR(tail=0.1)), torch.Generator().manual_seed(0)
    levels = torch.tensor([20.0] + [5.0] * 300).log()
    with pytest.warns(sw.CollapseWarning):
        sum(criterion((level + 0.01 * torch.randn(32, generator=generator)).requires_grad_()) for level in levels)


def test_a_state_of_another_kind_is_refused_with_the_way_out():
    state = sw.OnlineRisk(sw.Mean(), n_subgroups=2).state_dict()
    with pytest.warns(UserWarning, match="saved under Mean"), pytest.raises(RuntimeError, match="load only the model"):
        sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=2).load_state_dict(state)
