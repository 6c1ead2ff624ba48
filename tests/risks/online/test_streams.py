"""What OnlineRisk makes of a stream of losses."""

import pytest
import torch

import seawall as sw
from tests.support.risks import NOT_CONVEX, RISKS, ROW_RISKS, labels_for, primal_risk


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def normal(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def follow(risk, losses, labels=None, weights=None, n_subgroups=3, **options):
    """The value and the gradient of each batch along the first axis."""
    criterion = sw.OnlineRisk(risk, n_subgroups=n_subgroups if isinstance(risk, sw.WorstSubgroup) else None, **options)
    values, gradients = [], []
    for index, batch in enumerate(losses):
        batch = batch.clone().requires_grad_()
        value = criterion(
            batch,
            sample_weight=None if weights is None else weights[index],
            **labels_for(risk, None if labels is None else labels[index]),
        )
        values.append(value.detach())
        gradients.append(torch.autograd.grad(value, batch)[0])
    return torch.stack(values), torch.stack(gradients)


@pytest.mark.parametrize("risk", ROW_RISKS + NOT_CONVEX, ids=repr)
def test_the_first_batch_gives_the_conic_solvers_risk(risk):
    losses, weights = normal(1, 30), torch.rand(1, 30, dtype=torch.float64)
    values, gradients = follow(risk, losses, weights=weights)
    assert values.item() == pytest.approx(primal_risk(risk, losses[0].numpy(), (weights[0] / weights.sum()).numpy()))
    torch.testing.assert_close(gradients[0], risk.worst_case(losses[0], sample_weight=weights[0]).probabilities)


@pytest.mark.parametrize("risk", ROW_RISKS + NOT_CONVEX, ids=repr)
def test_a_later_batch_gets_its_part_of_the_joint_worst_case(risk):
    losses, weights = normal(4, 10), torch.rand(4, 10, dtype=torch.float64)
    values, gradients = follow(risk, losses, weights=weights)
    joint = risk.worst_case(losses, sample_weight=weights)
    torch.testing.assert_close(gradients[-1], joint.probabilities[-1] * weights.sum() / weights[-1].sum())
    if getattr(risk, "radius", None) is None and joint.threshold is not None:
        torch.testing.assert_close(values[-1], risk.dual(losses[-1], joint.threshold, sample_weight=weights[-1]))


def test_the_bias_of_a_small_tail_is_gone():
    risk, losses = sw.CVaR(tail=0.01), normal(2000, 32).exp()
    truth = losses.flatten().topk(640).values.mean()
    assert losses.amax(1).mean() < 0.65 * truth  # the batch risk
    assert follow(risk, losses)[0].mean() == pytest.approx(truth.item(), rel=0.04)


@pytest.mark.parametrize("risk", [sw.Chi2(radius=2), sw.Chi2(penalty=0.2), sw.KL(radius=1)], ids=repr)
def test_the_mean_value_is_the_risk_of_the_data(risk):
    losses = normal(600, 4).abs()
    assert torch.stack([risk(batch) for batch in losses[:200]]).mean() < 0.88 * risk(losses)
    assert follow(risk, losses)[0][100:].mean() == pytest.approx(risk(losses[100:]).item(), rel=0.04)


@pytest.mark.parametrize("risk", [sw.CVaR(tail=0.1), sw.Chi2(radius=2), sw.KL(radius=1)], ids=repr)
@pytest.mark.parametrize("rate", [0.5, 0.95, 1.1])
def test_fast_falling_or_rising_losses_keep_their_weight(risk, rate):
    losses = normal(120, 32).square() * rate ** torch.arange(120, dtype=torch.float64)[:, None]
    totals = follow(risk, losses)[1].sum(1)
    assert 0.75 < totals.mean() < 1.4
    assert (totals == 0).double().mean() < 0.15


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_losses_from_before_a_jump_are_dropped_at_once(factor):
    risk, losses = sw.CVaR(tail=0.2), 1 + torch.rand(62, 16, dtype=torch.float64)
    losses[60:] *= factor
    gradients = follow(risk, losses)[1]
    torch.testing.assert_close(gradients[60], risk.worst_case(losses[60]).probabilities)
    torch.testing.assert_close(gradients[61], 2 * risk.worst_case(losses[60:]).probabilities[1])


def test_correlated_tokens_are_not_taken_for_drift():
    risk, losses = sw.CVaR(tail=0.1), normal(500, 1) + 0.3 * normal(500, 32)
    assert torch.stack([risk(batch) for batch in losses]).mean() < 0.4 * risk(losses)
    assert follow(risk, losses)[0][100:].mean() == pytest.approx(risk(losses[100:]).item(), rel=0.1)


def test_a_rare_loss_among_ties_is_not_taken_for_drift():
    losses = torch.zeros(100, 4, dtype=torch.float64)
    losses[-1, 0] = 1
    assert follow(sw.CVaR(tail=0.05), losses)[1][-1, 0] == pytest.approx(20 / 4)


def test_a_sorted_batch_larger_than_the_window_leaves_a_fair_sample():
    criterion = sw.OnlineRisk(sw.CVaR(tail=0.5), window=200)
    criterion(torch.linspace(0, 1, 5000))
    probe = torch.tensor([0.46, 0.54], requires_grad=True)
    criterion(probe).backward()
    assert probe.grad.tolist() == [0, 1]


@pytest.mark.parametrize(
    "risk", [sw.CVaR(tail=0.2), sw.Chi2(radius=1), sw.KL(radius=0.5), sw.WorstSubgroup()], ids=repr
)
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, -1e3)])
def test_the_weights_do_not_depend_on_the_units_of_the_loss(risk, scale, shift):
    losses, labels = normal(30, 8).square(), torch.randint(3, (30, 8))
    values, gradients = follow(risk, losses, labels)
    moved_values, moved_gradients = follow(risk, scale * losses + shift, labels)
    torch.testing.assert_close(moved_gradients, gradients)
    # The value of WorstSubgroup is the weighted sum, whose weights add up to 1 only on average.
    totals = gradients.sum(1) if isinstance(risk, sw.WorstSubgroup) else 1
    torch.testing.assert_close((moved_values - shift * totals) / scale, values)


@pytest.mark.parametrize("risk", [*RISKS, sw.KL(penalty=1e-8)], ids=repr)
def test_ties_single_rows_and_huge_losses_give_finite_weights(risk):
    batches = [[0.0] * 5, [0.0] * 5, [1.0], [1e4, 0.0, 0.0], [-3.0, 2.0], [1e30, 1.0]]
    criterion = sw.OnlineRisk(risk, n_subgroups=2 if isinstance(risk, sw.WorstSubgroup) else None)
    for index, batch in enumerate(batches):
        losses = torch.tensor(batch, requires_grad=True)
        value = criterion(losses, **labels_for(risk, torch.arange(len(batch)) % 2))
        value.backward()
        assert value.isfinite()
        assert ((losses.grad >= 0) & (losses.grad < 20)).all()
        if index < 2:
            assert losses.grad.sum() == pytest.approx(1)


def test_subgroups_count_by_their_means_and_not_their_sizes():
    losses, labels = torch.tensor([[1.0] * 9 + [3.0]] * 1000), torch.tensor([[0] * 9 + [1]] * 1000)
    values, gradients = follow(sw.WorstSubgroup(), losses, labels)
    assert values[-1].item() == pytest.approx(3, abs=0.01)
    assert gradients[-1].tolist() == pytest.approx([0] * 9 + [1], abs=0.01)


@pytest.mark.parametrize("penalty", [None, 0.5])
@pytest.mark.parametrize("one_per_batch", [False, True])
def test_subgroups_get_their_worst_case_probabilities(penalty, one_per_batch):
    means, shares = torch.tensor([1.0, 1.5, 2.0], dtype=torch.float64), torch.tensor([0.7, 0.25, 0.05])
    labels = torch.multinomial(shares, 3000 * 8, replacement=True).view(3000, 8)
    labels = labels[:, :1].expand(-1, 8) if one_per_batch else labels
    gradients = follow(sw.WorstSubgroup(penalty=penalty), means[labels] + 0.3 * normal(3000, 8), labels)[1]
    masses = labels[700:].flatten().bincount(gradients[700:].flatten()) / 2300
    expected = [0, 0, 1] if penalty is None else (means / penalty).softmax(0).tolist()
    assert masses.tolist() == pytest.approx(expected, abs=0.1)


def test_an_absent_subgroup_keeps_its_probability():
    criterion = sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=3, window=30)
    for _ in range(400):
        criterion(torch.tensor([1.0, 1.0, 3.0]) + 0.1 * normal(3), subgroups=[0, 1, 2])
    for _ in range(200):
        criterion(1 + 0.1 * normal(2), subgroups=[0, 1])
    losses = torch.ones(3, requires_grad=True)  # nothing in this batch singles it out
    criterion(losses, subgroups=[0, 1, 2]).backward()
    assert losses.grad[2] > 0.9 * losses.grad.sum()


def test_the_stale_loss_of_an_absent_subgroup_does_not_starve_the_others():
    labels = torch.randint(2, (150, 16))
    labels[0, 0] = 2
    losses = (1 + 0.2 * normal(150, 16)) * 0.9 ** torch.arange(150, dtype=torch.float64)[:, None]
    assert follow(sw.WorstSubgroup(), losses, labels)[1][20:].sum(1).mean() > 0.5


def test_one_old_outlier_does_not_starve_later_batches():
    losses = torch.rand(100, 16, dtype=torch.float64)
    losses[40, 0] = 1e4  # under this penalty it holds all the weight for as long as it counts
    assert follow(sw.KL(penalty=1), losses)[1][60:].sum(1).min() > 0.5
