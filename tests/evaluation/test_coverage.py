"""How often the 95% intervals hold the truth, in seeded simulations."""

import numpy as np
import pytest
from scipy import stats

import seawall as sw
from seawall.evaluation import Sample, estimate, paired_gain
from seawall.subgroups import Membership

RUNS = 1000
LAWS = {"squared normal": stats.chi2(1), "exponential": stats.expon(), "lognormal": stats.lognorm(0.7)}


def true_risk(risk, law):
    """On a million evenly spaced quantiles."""
    return risk(law.ppf((np.arange(10**6) + 0.5) / 10**6)).item()


def coverage(draw, risk, truth):
    rng = np.random.default_rng(0)
    return np.mean([each.low <= truth <= each.high for each in (estimate(draw(rng), risk) for _ in range(RUNS))])


@pytest.mark.parametrize(
    ("law", "risk"),
    [
        *((law, risk) for law in LAWS for risk in (sw.Mean(), sw.CVaR(tail=0.1), sw.CVaR(tail=0.02))),
        ("exponential", sw.Chi2(radius=0.1)),
        ("exponential", sw.Chi2(penalty=2)),
        ("exponential", sw.KL(radius=0.02)),
        ("squared normal", sw.CVaR(tail=0.2, penalty=1)),
    ],
    ids=str,
)
def test_continuous_losses(law, risk):
    truth = true_risk(risk, LAWS[law])
    assert 0.92 <= coverage(lambda rng: Sample(LAWS[law].rvs(2000, random_state=rng)), risk, truth) <= 0.99


@pytest.mark.parametrize("risk", [sw.Mean(), sw.CVaR(tail=0.3), sw.Chi2(radius=0.2), sw.KL(penalty=1)], ids=repr)
@pytest.mark.parametrize(("rate", "rows"), [(0.01, 500), (0.15, 200)])
def test_zero_one_losses(risk, rate, rows):
    truth = risk([0.0, 1.0], sample_weight=[1 - rate, rate]).item()
    assert 0.92 <= coverage(lambda rng: Sample(1.0 * (rng.random(rows) < rate)), risk, truth) <= 0.99


@pytest.mark.parametrize("means", [(0.1, 0.2, 0.4), (0.3, 0.3, 0.3)], ids=["one worst", "tied"])
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("risk", [sw.WorstSubgroup(), sw.WorstSubgroup(penalty=0.1)], ids=repr)
def test_the_worst_subgroup(means, binary, risk):
    labels = np.repeat([0, 1, 2], [600, 300, 100])
    expected = np.take(means, labels)

    def draw(rng):
        return Sample(
            1.0 * (rng.random(1000) < expected) if binary else rng.exponential(expected),
            subgroups=Membership.of(labels),
        )

    assert 0.92 <= coverage(draw, risk, risk(means, subgroups=[0, 1, 2]).item()) <= 0.99


@pytest.mark.parametrize("binary", [False, True])
def test_weights_and_repeated_entities(binary):
    def draw(rng):
        clusters = np.arange(1500) // 5
        losses = 1.0 * (rng.random(300) < 0.2) if binary else rng.exponential(0.2, 300)
        return Sample(losses[clusters], rng.uniform(0.1, 3, 1500), clusters=clusters)

    assert 0.92 <= coverage(draw, sw.Mean(), 0.2) <= 0.99


def test_equal_models_rarely_differ_beyond_noise_and_unequal_ones_do():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(RUNS):
        shared = rng.normal(size=1000)
        first, second = (Sample((shared + 0.3 * rng.normal(size=1000)) ** 2) for _ in range(2))
        better = second.with_losses(0.8 * second.losses)
        verdicts.append([paired_gain(first, other, sw.CVaR()).beyond_noise for other in (second, better)])
    false_alarms, power = np.mean(verdicts, 0)
    assert 0.02 < false_alarms < 0.08
    assert power > 0.95


def test_the_best_of_several_equal_models_rarely_wins_on_a_tiny_subgroup():
    rng, labels, wins = np.random.default_rng(0), np.repeat([0, 1], [100, 6]), []
    for _ in range(300):
        first, *others = (Sample(rng.exponential(1 + 9 * labels), subgroups=Membership.of(labels)) for _ in range(9))
        gains = [paired_gain(first, other, sw.WorstSubgroup()) for other in others]
        wins.append(
            [
                any(each.value > 0 and each.beyond_noise for each in gains),
                any(each.value > 2 * each.error for each in gains),
            ]
        )
    by_our_rule, by_two_errors = np.mean(wins, 0)
    assert by_our_rule < 0.02 < 0.1 < by_two_errors
