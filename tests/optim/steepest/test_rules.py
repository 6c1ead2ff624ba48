"""Each rule alone, against a conic solver or a plain formula."""

import pickle

import cvxpy as cp
import pytest
import torch
from torch.testing import assert_close

import seawall.optim
from seawall._core._errors import InputError
from seawall.optim import (
    AscentAverse,
    AveragedNorm,
    FixedLength,
    MomentSet,
    WassersteinBall,
    WassersteinPenalty,
    robust_step,
)

RULES = [
    WassersteinPenalty(2.0),
    WassersteinBall(smoothness=2.0),
    AveragedNorm(0.5, 2.0),
    FixedLength(0.1),
    MomentSet(gamma1=0.3, gamma2=1, kappa=2.0),
    MomentSet(gamma1=0.3, gamma2=1, kappa=2.0, covariance="full"),
    AscentAverse(weight=2, radius=0, kappa=2.0),
]


def sample(*shape, seed=0, shift=0.5):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64) + shift


def assert_solves(step, variable, objective):
    """The step is as good as the solver's, and the reported value is the objective there."""
    best = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    variable.value = step.delta.numpy()
    assert objective.value <= best + 1e-7
    assert step.value.item() == pytest.approx(objective.value, abs=1e-9)


@pytest.mark.parametrize("norm", ["nuclear", "l2", "l1"])
@pytest.mark.parametrize("p", [1.5, 2, 3, None])
def test_wasserstein_steps_solve_their_subproblems(norm, p):
    gradients, d = sample(5, 4, 3), cp.Variable((4, 3))
    slope = cp.sum(cp.multiply(d, gradients.mean(0).numpy()))
    size = {"nuclear": cp.sigma_max(d), "l2": cp.norm(d, "fro"), "l1": cp.max(cp.abs(d))}[norm]
    if p is None:
        rule, objective = WassersteinBall(0.7, 3.0), slope + 0.7 * size + 3.0 * size**2
    else:
        q = p / (p - 1)
        rule, objective = WassersteinPenalty(3.0, p), slope + 3.0 ** (q - 1) / q * size**q
    step = robust_step(gradients, rule, norm=norm)
    assert_solves(step, d, objective)
    if p is not None:
        assert_close(rule.worst_case(gradients, step.delta, norm=norm), step.value)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("shape", [(2, 6), (4, 9), (12, 3)])
@pytest.mark.parametrize("gamma", [0, 0.05, 1, 1000])
def test_moment_step_solves_its_subproblem(covariance, shape, gamma):
    gradients, d = sample(*shape), cp.Variable(shape[1])
    mean = gradients.mean(0)
    root = gradients.std(0).diag() if covariance == "diagonal" else (gradients - mean) / (shape[0] - 1) ** 0.5
    rule = MomentSet(gamma1=2000, gamma2=gamma, kappa=2.0, covariance=covariance)
    step = robust_step(gradients, rule)
    assert_solves(step, d, mean.numpy() @ d + gamma**0.5 * cp.norm(root.numpy() @ d) + cp.sum_squares(d))
    assert_close(rule.worst_case(gradients, step.delta) + step.delta.square().sum(), step.value)
    assert_close(robust_step(gradients.float(), rule).delta, step.delta.float())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", [(3, 8), (16, 3), (24, 30)])
@pytest.mark.parametrize("weight", [0, 1, 20])
def test_ascent_averse_step_solves_its_subproblem(seed, shape, weight):
    gradients, d = sample(*shape, seed=seed, shift=0.3), cp.Variable(shape[1])
    gradients[1] = gradients[0] if seed % 2 else gradients[1]
    slopes = gradients.numpy() @ d
    objective = cp.mean(slopes + weight * cp.pos(slopes)) + (1 + weight) * 0.01 * cp.norm(d) + cp.sum_squares(d)
    assert_solves(robust_step(gradients, AscentAverse(weight=weight, radius=0.01, kappa=2.0)), d, objective)


def test_fixed_and_averaged_lengths():
    gradients = sample(3, 4, 5)
    left, values, right = torch.linalg.svd(gradients.mean(0), full_matrices=False)
    fixed = robust_step(gradients, FixedLength(0.1))
    assert_close(fixed.delta, -0.1 * left @ right)
    assert_close(fixed.value, -0.1 * values.sum())
    assert_close(robust_step(gradients, AveragedNorm(0.75, 2.0)).delta, -0.25 * values.sum() / 2 * left @ right)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_measured_noise_matches_the_error_of_the_mean(count):
    truth, measured, actual = 5 * sample(12, 12), 0.0, 0.0
    for seed in range(1, 41):
        errors = sample(count, 12, 12, seed=seed, shift=0)
        length = torch.linalg.matrix_norm(robust_step(truth + errors, WassersteinBall(smoothness=0.5)).delta, 2)
        measured += torch.linalg.matrix_norm(truth + errors.mean(0), "nuc") - length
        actual += torch.linalg.matrix_norm(errors.mean(0), "nuc")
    assert measured / actual == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("rule", RULES, ids=repr)
class TestEveryRule:
    @pytest.mark.parametrize("scale", [1e-25, 1e-12, 1e25])
    def test_scale_changes_only_the_length(self, rule, scale):
        gradients = sample(4, 3, 5, shift=2).float()
        plain, scaled = (robust_step(gradients * factor, rule).delta for factor in (1, scale))
        assert_close(scaled if isinstance(rule, FixedLength) else scaled / scale, plain)
        assert plain.norm() > 0.01

    def test_zero_gradients_give_no_step(self, rule):
        step = robust_step(torch.zeros(3, 2, 2), rule)
        assert not step.delta.any()
        assert step.value == 0

    @pytest.mark.parametrize("shape", [(), (5,), (4, 2, 3, 3)])
    def test_equal_gradients_of_any_shape_give_a_descent(self, rule, shape):
        gradients = sample(1, *shape).expand(3, *shape).bfloat16()
        delta = robust_step(gradients, rule).delta
        assert (delta.shape, delta.dtype) == (shape, torch.bfloat16)
        assert (delta * gradients[0]).sum() < 0

    def test_is_an_immutable_value(self, rule):
        assert eval(repr(rule), vars(seawall.optim).copy()) == rule == pickle.loads(pickle.dumps(rule))
        with pytest.raises(AttributeError, match="immutable"):
            setattr(rule, next(iter(vars(rule))), 1.0)


ONES = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WassersteinPenalty(p=1), "p must be above 1.*FixedLength"),
        (lambda: WassersteinPenalty(0), "kappa must be above 0.*None"),
        (lambda: WassersteinBall(-1), "noise must be at least 0"),
        (lambda: AveragedNorm(1), r"beta must be in \[0, 1\)"),
        (lambda: FixedLength(float("nan")), "length must be a finite number"),
        (lambda: MomentSet(gamma1=1, gamma2=1, covariance="diag"), "Did you mean 'diagonal'"),
        (lambda: AscentAverse(weight=-1, radius=0), "weight must be at least 0"),
        (lambda: robust_step(ONES, WassersteinPenalty()), "Give kappa=.*FixedLength"),
        (lambda: robust_step(ONES, WassersteinBall(1.0)), "Give smoothness="),
        (lambda: robust_step(ONES, WassersteinBall(lambda _: -1.0, 1.0)), r"noise\(0\) must be at least 0"),
        (lambda: robust_step(ONES, FixedLength), "rule must be a step rule"),
        (lambda: robust_step(ONES, RULES[4], norm="nuclear"), "'l2' for MomentSet"),
        (lambda: robust_step(ONES, RULES[0], norm="spectral"), "norm must be one of"),
        (lambda: robust_step(ONES[:1], RULES[1]), "N at least 2"),
        (lambda: robust_step([ONES], RULES[0]), "torch.stack"),
        (lambda: robust_step(ONES.long(), RULES[0]), "floating-point"),
        (lambda: robust_step(ONES / torch.tensor([[1], [0]]), RULES[0]), r"gradients\[1\] is not"),
        (lambda: robust_step(ONES * 1e30, WassersteinPenalty(1.0, 20)), "overflows"),
        (lambda: RULES[4].worst_case(ONES, ONES), "shaped like one gradient"),
        (lambda: RULES[4].worst_case(ONES, ONES[0], objective="rleu"), "Did you mean 'relu'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
