"""One list of risks for all contract tests, and their values from a conic solver."""

import math
import warnings

import cvxpy as cp
import numpy as np
import torch

import seawall as sw


class SmoothedCVaR(sw.Divergence):
    """A user's own divergence, with derivatives left to autograd."""

    def __init__(self, *, tail, radius=None, penalty=None):
        super().__init__(radius=radius, penalty=penalty)
        self.tail = tail

    @property
    def max_ratio(self):
        return 1 / self.tail

    def generator(self, ratio):
        rest = (1 - self.tail * ratio).clamp(min=0)
        return torch.xlogy(ratio, ratio) + torch.xlogy(rest, rest / (1 - self.tail)) / self.tail

    def conjugate(self, score):
        offset = math.log(1 - self.tail)
        return (offset - torch.nn.functional.logsigmoid(offset - math.log(self.tail) - score)) / self.tail


class Exponential(sw.Spectral):
    """A user's own spectrum."""

    def __init__(self, *, aversion, penalty=None, divergence="kl"):
        super().__init__(penalty=penalty, divergence=divergence)
        self.aversion = aversion

    def cumulative(self, share):
        return (-self.aversion * share).expm1() / math.expm1(-self.aversion)


ROW_RISKS = [
    sw.Mean(),
    sw.CVaR(tail=0.23),
    sw.CVaR(tail=0.23, penalty=0.4),
    sw.Chi2(radius=0.3),
    sw.Chi2(penalty=0.6),
    sw.KL(radius=0.2),
    sw.KL(penalty=0.7),
    sw.CressieRead(k=1.5, radius=0.3),
    sw.CressieRead(k=1.5, penalty=0.5),
    sw.CressieRead(k=3, radius=0.3),
    sw.CressieRead(k=3, penalty=0.5),
    SmoothedCVaR(tail=0.25, radius=0.2),
    SmoothedCVaR(tail=0.25, penalty=0.4),
    sw.Extremile(order=2.5),
    sw.MeanCVaR(tail=0.23, mix=0.6),
    sw.MeanCVaR(tail=0.23, mix=0.6, penalty=0.3, divergence="chi2"),
    Exponential(aversion=3, penalty=0.5),
    sw.TotalVariation(radius=0.12),
]
SUBGROUP_RISKS = [sw.WorstSubgroup(), sw.WorstSubgroup(penalty=0.3)]
RISKS = ROW_RISKS + SUBGROUP_RISKS
NOT_CONVEX = [sw.Trimmed(sw.CVaR(tail=0.23), outliers=0.11), sw.Trimmed(sw.KL(radius=0.2), outliers=0.11)]


def labels_for(risk, labels):
    """The keyword that gives `labels` to a risk that wants them."""
    return {"subgroups": labels} if isinstance(risk, sw.WorstSubgroup) else {}


def solve(problem):
    """Clarabel's optimum. It stalls now and then on exponential and power cones, where SCS takes over."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # cvxpy's notes on inaccuracy and on its backends
        try:
            problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
        except cp.SolverError:
            problem.solve(solver=cp.SCS, eps=1e-9)
        if problem.status != cp.OPTIMAL:
            problem.solve(solver=cp.SCS, eps=1e-9)
    assert problem.status == cp.OPTIMAL
    return problem.value


def subgroup_means(losses, base, labels):
    shares = np.array([base * (labels == label) for label in np.unique(labels)])
    return (shares / shares.sum(1, keepdims=True)) @ losses


def spectrum(risk, share):
    """The most mass that rows of this share may get."""
    if isinstance(risk, sw.Extremile):
        return 1 - (1 - share) ** risk.order
    if isinstance(risk, sw.MeanCVaR):
        return (1 - risk.mix) * share + risk.mix * np.minimum(share / risk.tail, 1)
    if isinstance(risk, Exponential):
        return (1 - np.exp(-risk.aversion * share)) / (1 - np.exp(-risk.aversion))
    return np.minimum(share + risk.radius, 1)


def primal_risk(risk, losses, base, labels=None):
    """The risk from its definition: a maximum over distributions."""
    order = np.argsort(-losses)
    shares = np.minimum(base[order].cumsum(), 1)
    if isinstance(risk, sw.Trimmed):
        kept = np.diff(np.maximum(shares, risk.outliers), prepend=risk.outliers) / (1 - risk.outliers)
        return primal_risk(risk.risk, losses[order][kept > 0], kept[kept > 0])
    if isinstance(risk, sw.WorstSubgroup):
        losses = subgroup_means(losses, base, labels)
        base = np.full(len(losses), 1 / len(losses))
    ratio = cp.Variable(len(losses), nonneg=True)
    constraints = [base @ ratio == 1]
    generator = cp.kl_div(ratio, 1)
    if isinstance(risk, sw.Mean):
        constraints.append(ratio == 1)
    if isinstance(risk, sw.CVaR | SmoothedCVaR):
        constraints.append(ratio <= 1 / risk.tail)
    if isinstance(risk, SmoothedCVaR):
        generator = -cp.entr(ratio) + cp.rel_entr(1 - risk.tail * ratio, 1 - risk.tail) / risk.tail
    if isinstance(risk, sw.Spectral):
        constraints.append(cp.cumsum(cp.multiply(base, ratio)[order]) <= spectrum(risk, shares) + 1e-12)
    if isinstance(risk, sw.TotalVariation):
        generator = cp.abs(ratio - 1) / 2
    if isinstance(risk, sw.Chi2) or getattr(risk, "divergence", None) == "chi2":
        generator = cp.square(ratio - 1) / 2
    if isinstance(risk, sw.CressieRead):
        generator = (cp.power(ratio, risk.k) - risk.k * ratio + risk.k - 1) / (risk.k * (risk.k - 1))
    objective = (base * losses) @ ratio
    if getattr(risk, "radius", None) is not None:
        constraints.append(base @ generator <= risk.radius)
    if getattr(risk, "penalty", None) is not None:
        objective -= risk.penalty * (base @ generator)
    return solve(cp.Problem(cp.Maximize(objective), constraints))
