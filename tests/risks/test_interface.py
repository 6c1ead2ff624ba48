"""Risks as values, users' own risks, and the messages for bad arguments."""

import math
import pickle

import pandas as pd
import pytest
import torch

import seawall as sw
from tests.support.risks import RISKS, Exponential, SmoothedCVaR


@pytest.mark.parametrize("risk", RISKS, ids=repr)
def test_risks_are_immutable_values(risk):
    rebuilt = eval(
        repr(risk),
        {name: getattr(sw, name) for name in sw.__all__},
        {"SmoothedCVaR": SmoothedCVaR, "Exponential": Exponential},
    )
    assert rebuilt == risk == pickle.loads(pickle.dumps(risk))
    assert hash(rebuilt) == hash(risk)
    assert RISKS.count(risk) == 1
    for name in [*vars(risk), "mistyped"]:
        with pytest.raises(AttributeError, match="immutable"):
            setattr(risk, name, 0.5)


def test_replace_switches_between_radius_and_penalty():
    assert sw.CressieRead(k=3, penalty=1).replace(radius=2) == sw.CressieRead(k=3, radius=2)
    with pytest.raises(sw.InputError, match="Did you mean 'radius'"):
        sw.KL(radius=1).replace(radus=2)
    with pytest.raises(sw.InputError, match="no arguments"):
        sw.Mean().replace(radius=2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sw.CVaR(tail=10), r"tail must be in \(0, 1\], got 10. It is the share"),
        (lambda: sw.CVaR(tail="0.1"), "tail must be a finite number"),
        (lambda: sw.Chi2(), "exactly one of radius and penalty, got neither"),
        (lambda: sw.KL(radius=1, penalty=1), "got both"),
        (lambda: sw.KL(radius=-1), "radius must be at least 0"),
        (lambda: sw.Chi2(penalty=0), "penalty must be above 0"),
        (lambda: sw.WorstSubgroup(penalty=math.nan), "penalty must be a finite number"),
        (lambda: sw.CressieRead(k=1, radius=1), "Use KL"),
        (lambda: sw.Mean()(torch.tensor(1.0)), 'reduction="none"'),
        (lambda: sw.Mean()([]), "at least one loss"),
        (lambda: sw.Mean()(["a"]), "array of numbers"),
        (lambda: sw.Mean()([torch.ones((), requires_grad=True)]), "torch.stack"),
        (lambda: sw.Mean()([1.0, 2.0], sample_weight=[1, -1]), "not negative, got -1"),
        (lambda: sw.Mean()([1.0, 2.0], sample_weight=[1, math.nan]), "must be finite"),
        (lambda: sw.Mean()([1.0, 2.0], sample_weight=[0, 0]), "zero everywhere"),
        (lambda: sw.Mean()(torch.ones(2, 3), sample_weight=torch.ones(3)), "leading axes"),
        (lambda: sw.CVaR()([1.0, 2.0], subgroups=[0, 1]), "does not use subgroups"),
        (lambda: sw.CVaR().dual([1.0, 2.0], torch.ones(2)), "one number"),
        (lambda: sw.WorstSubgroup()([1.0, 2.0]), "needs subgroups"),
        (lambda: sw.WorstSubgroup()([1.0, 2.0], subgroups=torch.eye(2)), "leading axes"),
        (lambda: sw.WorstSubgroup()([1.0, 2.0], subgroups=[0, math.nan]), "missing labels"),
        (lambda: sw.WorstSubgroup()([1.0, 2.0], subgroups=["a", None]), "missing labels"),
        (lambda: sw.WorstSubgroup()([1.0, 2.0], subgroups=pd.array(["a", None], dtype="string")), "missing labels"),
    ],
)
def test_bad_arguments_name_the_cause(build, message):
    with pytest.raises(sw.InputError, match=message):
        build()


def test_worst_case_is_all_that_a_risk_needs():
    class Largest(sw.Risk):
        def worst_case(self, losses, *, sample_weight=None, subgroups=None):
            return sw.WorstCase(losses.max(), (losses == losses.max()).float())

    assert Largest()(torch.tensor([1.0, 4.0])) == 4


@pytest.mark.parametrize(
    ("generator", "conjugate", "message"),
    [
        # Zhang et al.'s Table 1 pairs (t - 1)^2 / 2 with the conjugate of (t - 1)^2.
        (lambda t: (t - 1) ** 2 / 2, lambda s: (s + 2).relu() ** 2 / 4 - 1, "not the conjugate"),
        (lambda t: (t - 1) ** 2 / 2, lambda s: s + s**2 / 2, "never fall"),
        (lambda t: torch.xlogy(t, t), lambda s: (s - 1).exp(), "slope 1 at 0"),
        (lambda t: t * t.log() - t + 1, torch.expm1, "torch.xlogy"),
        (lambda t: t - 1 - t.log(), lambda s: -(1 - s).log(), "finite for every score"),
    ],
)
def test_a_wrong_divergence_is_refused(generator, conjugate, message):
    methods = {"generator": staticmethod(generator), "conjugate": staticmethod(conjugate), "__module__": __name__}
    with pytest.raises(sw.InputError, match=message):
        type("Mine", (sw.Divergence,), methods)(penalty=1)([1.0, 2.0])


def test_a_conjugate_that_overflows_is_reported():
    class Naive(SmoothedCVaR):
        def conjugate(self, score):
            return (1 - self.tail + self.tail * score.exp()).log() / self.tail

    with pytest.raises(sw.InputError, match="overflows"):
        Naive(tail=0.25, penalty=1e-3)(torch.arange(20.0))


def test_a_divergence_that_skips_its_base_is_told_so():
    class Forgetful(sw.Chi2):
        def __init__(self):
            pass

    with pytest.raises(sw.InputError, match="must call super"):
        Forgetful()([1.0, 2.0])
