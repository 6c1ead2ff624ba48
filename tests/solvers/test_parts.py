"""A loss and a penalty that the solver has never heard of are each one class."""

import cvxpy as cp
import numpy as np
import pytest
import torch

import seawall as sw
from seawall.losses import Squared
from seawall.penalties import Penalty, Ridge
from seawall.solvers import fit_linear

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X @ [1.0, -2.0, 0.5] + RNG.standard_t(4, size=60)
ANCHOR = np.array([3.0, 0.0, -1.0])
RISKS = {
    sw.Mean(): lambda losses: cp.sum(losses) / 60,
    sw.CVaR(tail=0.25): lambda losses: cp.sum_largest(losses, 15) / 15,
    sw.KL(penalty=3): lambda losses: 3 * (cp.log_sum_exp(losses / 3) - np.log(60)),
}


class Lowered(Squared):
    lower_bound = -50.0

    def values(self, predictions):
        return super().values(predictions) - 50


class Anchored(Penalty):
    def value(self, coefficients):
        return float(self.gradient(coefficients).square().sum()) / 2

    def gradient(self, coefficients):
        return coefficients - torch.tensor(ANCHOR)

    def curvature(self, coefficients):
        return torch.ones_like(coefficients)

    def gap(self, coefficients, residual, ceiling):
        return float(residual.square().sum()) / 2


def optimum(risk, anchor):
    coef, intercept = cp.Variable(3), cp.Variable()
    objective = RISKS[risk](cp.square(X @ coef + intercept - Y)) + cp.sum_squares(coef - anchor) / 2
    return cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)


@pytest.mark.parametrize("risk", RISKS, ids=repr)
@pytest.mark.parametrize("max_iter", [1, 2, 200])
@pytest.mark.parametrize("part", ["negative loss", "penalty"])
def test_the_certificate_holds(risk, max_iter, part):
    loss, penalty, best = (
        (Squared, Anchored(), optimum(risk, ANCHOR))
        if part == "penalty"
        else (Lowered, Ridge(1.0), optimum(risk, 0) - 50)
    )
    options = {"base": None, "labels": None, "intercept": True, "tol": 1e-8, "device": torch.device("cpu")}
    fit = fit_linear(X, loss(torch.tensor(Y)), risk, penalty=penalty, max_iter=max_iter, **options)
    assert fit.objective - fit.gap - 1e-5 <= best <= fit.objective + 1e-5
    assert max_iter < 200 or (fit.converged and fit.objective == pytest.approx(best, abs=1e-5))
