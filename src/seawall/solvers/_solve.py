"""From arrays to a certified fit."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from seawall._core import InputError
from seawall.losses import Loss
from seawall.penalties import Penalty
from seawall.risks import Risk, known_ambiguity
from seawall.risks.features import MMD, Marginal, Wasserstein
from seawall.risks.sets import MEAN_SET, AmbiguitySet, SubgroupRows, TrimmedSet
from seawall.solvers._minimise import minimise
from seawall.solvers._trimming import minimise_trimmed
from seawall.solvers.coupled import coupled_problem
from seawall.solvers.design import FAR_FROM_ZERO, DenseDesign, Design, SparseDesign
from seawall.solvers.objective import Problem, Solution
from seawall.solvers.transport import Ball, minimise_over_ball

_SAMPLED_ROWS = 256  # enough to see how far a column lies from zero


class Fit(NamedTuple):
    """``objective - gap`` is a proven lower bound on the optimum."""

    coefficients: Tensor  # (outputs, features)
    intercepts: Tensor
    objective: float
    gap: float
    iterations: int
    converged: bool
    prediction_range: float


def fit_linear(
    features: Any,
    loss: Loss,
    risk: Risk,
    *,
    base: Tensor | None,
    labels: SubgroupRows | None,
    penalty: Penalty,
    intercept: bool,
    tol: float,
    max_iter: int,
    device: torch.device,
    start: tuple[Tensor, Tensor] | None = None,
    total_weight: float | None = None,
) -> Fit:
    """Minimise ``risk(losses) + penalty(coefficients)``.

    ``features`` is a float64 array, a CSR matrix or a `Design` of centred columns. ``base`` holds the rows'
    positive probabilities, and ``labels`` their subgroups.
    ``start`` holds the coefficients and intercepts of an earlier fit. ``total_weight`` is that of the rows, as counts.
    """
    design, offsets = centred_design(features, intercept, device)
    first = None
    if start is not None:
        first = torch.column_stack([start[0], start[1] + start[0] @ offsets]) if intercept else start[0]
        first = first.to(device)
    mean = Problem(design, loss, MEAN_SET, penalty, base, None)
    solution = _solve(mean, risk, labels, first, total_weight or design.rows, tol, max_iter)
    parameters = solution.parameters.cpu()
    coefficients = parameters[:, : design.features].clone()
    intercepts = parameters[:, -1] - coefficients @ offsets if intercept else parameters.new_zeros(loss.outputs)
    if loss.outputs > 1:  # adding one number to every class changes no probability
        intercepts = intercepts - intercepts.mean()
    return Fit(coefficients, intercepts, *solution[1:])


def _solve(
    mean: Problem, risk: Risk, labels: SubgroupRows | None, first: Tensor | None, rows: float, tol: float, max_iter: int
) -> Solution:
    if isinstance(risk, Wasserstein):
        features = mean.design.dense(risk)
        ball, problem = Ball.of(risk, mean.loss, features, mean.base, rows), mean
        if ball.radius:
            return minimise_over_ball(mean, ball, features, first, tol, max_iter)
    elif isinstance(risk, Marginal | MMD):
        problem = coupled_problem(mean, risk, mean.design.dense(risk))
    else:
        ambiguity = _ambiguity_of(risk)
        if isinstance(ambiguity, TrimmedSet):
            return minimise_trimmed(mean, ambiguity, labels, first, tol, max_iter)
        groups = ambiguity.means(labels, mean.row_base, mean.design.ranks)
        problem = replace(mean, ambiguity=ambiguity.atoms, groups=groups)
    return minimise(problem, first, tol, max_iter).solution()


def _ambiguity_of(risk: Risk) -> AmbiguitySet:
    ambiguity = known_ambiguity(risk)
    if ambiguity is None:
        raise InputError(
            f"The certified solver cannot fit {risk!r}: it needs the risk's set of distributions, and a worst_case "
            "of your own does not give that. Use a built-in risk, or subclass seawall.Divergence or Spectral."
        )
    return ambiguity


def centred_design(features: Any, intercept: bool, device: torch.device) -> tuple[Design, Tensor]:
    """The design, and what was subtracted from each column. Only a column far from zero forces a copy."""
    if isinstance(features, Design):
        return features, torch.zeros(features.features, dtype=torch.float64, device=device)
    sparse = scipy.sparse.issparse(features)
    if sparse and device.type != "cpu":
        raise InputError(f'Sparse input is fitted on the CPU, got device="{device}". Use "cpu", or make X dense.')
    features = scipy.sparse.csr_array(features) if sparse else _contiguous(features)
    offsets = np.zeros(features.shape[1])
    if intercept:
        sample = features[:: max(features.shape[0] // _SAMPLED_ROWS, 1)]
        low, high = (each.toarray() if sparse else each for each in (sample.min(axis=0), sample.max(axis=0)))
        offsets = np.where(np.abs(low) > FAR_FROM_ZERO * (high - low), low, 0.0)
    if offsets.any():
        ones = scipy.sparse.csr_array(np.ones((features.shape[0], 1)))
        features = features - (ones @ scipy.sparse.csr_array(offsets[None]) if sparse else offsets)
    if sparse:
        return SparseDesign(features, intercept), torch.from_numpy(offsets)
    return DenseDesign(_shared(features).to(device), intercept), torch.from_numpy(offsets)


def _contiguous(features: np.ndarray) -> np.ndarray:
    """Rows or columns may lie together: a data frame's matrix is in the second order."""
    return np.require(features, requirements=["F" if features.flags.f_contiguous else "C", "A"])


def _shared(features: np.ndarray) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # it is only read
        return torch.from_numpy(features)
