"""Every risk against its definition."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar

import seawall as sw
from tests.support.risks import NOT_CONVEX, RISKS, ROW_RISKS, SmoothedCVaR, labels_for, primal_risk

STRONG = [
    sw.CVaR(tail=0.01),
    sw.CVaR(tail=1),
    sw.CVaR(tail=0.1, penalty=0.01),
    sw.Chi2(radius=5),
    sw.Chi2(radius=500),
    sw.Chi2(penalty=0.01),
    sw.KL(radius=2.5),
    sw.KL(radius=50),
    sw.CressieRead(k=4, radius=4),
    sw.CressieRead(k=4, penalty=0.1),
    SmoothedCVaR(tail=0.25, radius=2.2),
    SmoothedCVaR(tail=0.25, radius=5),
    SmoothedCVaR(tail=0.25, penalty=0.001),
]
WITH_DUAL = [
    r
    for r in ROW_RISKS
    if isinstance(r, sw.CVaR | sw.CressieRead | sw.Chi2) or (isinstance(r, sw.Divergence) and r.penalty)
]


def sample(size=40):
    rng = np.random.default_rng(0)
    return rng.lognormal(size=size), rng.uniform(0.1, 3, size), rng.integers(4, size=size)


@pytest.mark.parametrize("risk", RISKS + NOT_CONVEX + STRONG, ids=repr)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tied", [False, True])
def test_value_matches_conic_solver(risk, weighted, tied):
    losses, weights, labels = sample()
    losses = losses.round() if tied else losses
    weights = weights if weighted else np.ones(len(losses))
    expected = primal_risk(risk, losses, weights / weights.sum(), labels)
    for dtype, tolerance in [(torch.float64, 1e-6), (torch.float32, 5e-6)]:
        value = risk(torch.tensor(losses, dtype=dtype), sample_weight=weights, **labels_for(risk, labels))
        assert value.dtype == dtype
        assert value.item() == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("risk", RISKS + NOT_CONVEX, ids=repr)
def test_gradient_is_the_probabilities_and_matches_finite_differences(risk):
    losses, weights, labels = sample(12)
    losses = torch.tensor(losses, requires_grad=True)
    options = {"sample_weight": weights, **labels_for(risk, labels)}
    assert torch.autograd.gradcheck(lambda values: risk(values, **options), losses, atol=1e-7)
    worst = risk.worst_case(losses, **options)
    worst.value.backward()
    torch.testing.assert_close(losses.grad, worst.probabilities)


@pytest.mark.parametrize("risk", WITH_DUAL, ids=repr)
def test_dual_is_least_at_the_threshold_where_it_equals_the_risk(risk):
    losses, weights, _ = sample()
    worst = risk.worst_case(losses, sample_weight=weights)

    def dual(threshold):
        return risk.dual(losses, threshold, sample_weight=weights).item()

    least = minimize_scalar(dual, bounds=(-20, 20), method="bounded", options={"xatol": 1e-10})
    assert least.fun == pytest.approx(worst.value.item(), rel=1e-7)
    assert dual(worst.threshold) == pytest.approx(worst.value.item(), rel=1e-12)


@pytest.mark.parametrize("risk", WITH_DUAL, ids=repr)
@pytest.mark.parametrize("threshold", [-1.0, 1.3, 30.0])
def test_dual_is_differentiable_in_both_arguments(risk, threshold):
    losses = torch.tensor(sample(8)[0], requires_grad=True)
    assert torch.autograd.gradcheck(risk.dual, (losses, losses.new_tensor(threshold).requires_grad_()))


@pytest.mark.parametrize("risk", [risk for risk in RISKS if risk not in WITH_DUAL], ids=repr)
def test_a_risk_without_a_dual_says_so(risk):
    with pytest.raises(sw.InputError, match=f"{type(risk).__name__}.* has no dual"):
        risk.dual([1.0, 2.0], 0.0)
    assert risk.worst_case([1.0, 2.0], **labels_for(risk, [0, 1])).threshold is None


@pytest.mark.parametrize("tail", [0.001, 0.1, 0.37, 0.5, 0.999])
@pytest.mark.parametrize("decimals", [0, 8])
def test_weighted_selection_matches_a_sort_on_many_rows(tail, decimals):
    losses, weights, _ = sample(5000)
    losses = losses.round(decimals)
    order = np.argsort(-losses)
    taken = np.diff(np.minimum(np.cumsum(weights[order]) / weights.sum(), tail), prepend=0)
    value = sw.CVaR(tail=tail)(losses, sample_weight=weights)
    assert value.item() == pytest.approx(taken @ losses[order] / tail, rel=1e-11)


@pytest.mark.parametrize("k", [8, 30])
def test_a_steep_cressie_read_closes_its_duality_gap(k):
    """Conic solvers lose digits at these powers, so the two bounds are computed from their formulas."""
    losses, penalty = sample()[0].round(1), 0.01
    worst = sw.CressieRead(k=k, penalty=penalty).worst_case(losses)
    ratios, scores = worst.probabilities.numpy() * len(losses), (losses - worst.threshold) / penalty
    lower = np.mean(ratios * losses - penalty * (ratios**k - k * ratios + k - 1) / (k * (k - 1)))
    upper = worst.threshold + penalty * np.mean(np.maximum((k - 1) * scores + 1, 0) ** (k / (k - 1)) - 1) / k
    assert ratios.mean() == pytest.approx(1, abs=1e-13)
    assert [lower, upper] == pytest.approx([worst.value.item()] * 2, rel=1e-10)


def test_cressie_read_meets_its_neighbours():
    losses = sample()[0]
    assert sw.CressieRead(k=2, radius=0.7)(losses).item() == pytest.approx(sw.Chi2(radius=0.7)(losses).item())
    assert sw.CressieRead(k=1 + 1e-9, penalty=1)(losses).item() == pytest.approx(sw.KL(penalty=1)(losses).item())


def test_chi2_ball_holds_every_subpopulation_of_its_share():
    losses = sample(200)[0]
    assert sw.Chi2(radius=(1 / 0.1 - 1) / 2)(losses) >= sw.CVaR(tail=0.1)(losses)


@pytest.mark.parametrize("tail", [1e-5, 0.1, 0.99999])
@pytest.mark.parametrize("layout", ["random", "tied", "misleading"])
def test_cvar_of_many_losses_is_the_mean_of_the_sorted_tail(tail, layout):
    losses = np.random.default_rng(0).lognormal(size=100_000)
    if layout == "tied":
        losses = losses.round()
    if layout == "misleading":
        losses[:: len(losses) // 4096] += 100  # exactly the rows that are sampled
    expected = np.sort(losses)[-round(tail * len(losses)) :].mean()
    assert sw.CVaR(tail=tail)(losses).item() == pytest.approx(expected, rel=1e-10)
