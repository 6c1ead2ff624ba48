"""From arrays to a certified fit."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from seawall._core._errors import InputError
from seawall.losses import Loss
from seawall.risks import Risk
from seawall.risks._ambiguity import Ambiguity
from seawall.risks._risk import known_ambiguity
from seawall.risks._subgroups import Subgroups
from seawall.solvers._design import DenseDesign, Design, SparseDesign
from seawall.solvers._interior import run_interior_point
from seawall.solvers._newton import newton_step, run_newton
from seawall.solvers._problem import Problem
from seawall.solvers._progress import Progress

_SAMPLED_ROWS = 256
# A column that lies this many of its ranges from zero is nearly the intercept, and costs the Gram matrix its digits.
_FAR_FROM_ZERO = 20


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
    labels: Tensor | None,
    l2: float,
    intercept: bool,
    tol: float,
    max_iter: int,
    device: torch.device,
    start: tuple[Tensor, Tensor] | None = None,
) -> Fit:
    """Minimise ``risk(losses) + l2 / 2 * |coefficients|^2``.

    ``features`` is a float64 array or CSR matrix. ``base`` holds the rows' positive probabilities, and ``labels``
    their subgroups. ``start`` holds the coefficients and intercepts of an earlier fit.
    """
    ambiguity = _ambiguity_of(risk)
    design, offsets = _centred_design(features, intercept, device)
    groups = None if labels is None else Subgroups.of(labels, base)
    first = None
    if start is not None:
        first = torch.column_stack([start[0], start[1] + start[0] @ offsets]) if intercept else start[0]
        first = first.to(device)
    progress = _minimise(Problem(design, loss, ambiguity, l2, base, groups), first, tol, max_iter)
    parameters, predictions = progress.best.parameters.cpu(), progress.best.predictions
    coefficients = parameters[:, : design.features].clone()
    intercepts = parameters[:, -1] - coefficients @ offsets if intercept else parameters.new_zeros(loss.outputs)
    spread = float((predictions.amax(1) - predictions.amin(1)).max())
    objective, gap = progress.best.objective, progress.gap
    return Fit(coefficients, intercepts, objective, gap, progress.iterations, progress.converged, spread)


def _ambiguity_of(risk: Risk) -> Ambiguity:
    ambiguity = known_ambiguity(risk)
    if ambiguity is None:
        raise InputError(
            f"The certified solver cannot fit {risk!r}: it needs the risk's set of distributions, and a worst_case "
            "of your own does not give that. Use a built-in risk, or subclass seawall.Divergence."
        )
    return ambiguity


def _minimise(problem: Problem, first: Tensor | None, tol: float, max_iter: int) -> Progress:
    origin = problem.base.new_zeros(problem.loss.outputs, problem.design.width)
    silence = problem.base.new_zeros(problem.loss.outputs, problem.design.rows)
    point = problem.point(origin, silence)
    if not math.isfinite(point.objective):
        raise InputError("The loss overflows on these targets. Rescale them to a smaller unit.")
    progress = Progress(problem, point, tol, max_iter)
    point = point if first is None else problem.point(first)
    if not point.objective < progress.best.objective:
        # At the origin a classifier's losses all tie, which is a kink of most risks. One ordinary step leaves it.
        averaged = problem.under(Ambiguity(max_ratio=1.0))
        ordinary = newton_step(averaged, averaged.point(origin, silence), damping=1.0).point
        point = problem.point(ordinary.parameters, ordinary.predictions)
        progress.iterations += 1
    progress.offer(point)

    run_newton(progress, point)
    if not progress.finished and not problem.ambiguity.is_mean:
        run_interior_point(progress, point if progress.best.parameters is origin else progress.best)
    if not progress.converged:
        progress.certify(progress.best, thorough=True)
    progress.best = problem.point(progress.best.parameters)
    return progress


def _centred_design(features: Any, intercept: bool, device: torch.device) -> tuple[Design, Tensor]:
    """The design, and what was subtracted from each column. Only a column far from zero forces a copy."""
    sparse = scipy.sparse.issparse(features)
    if sparse and device.type != "cpu":
        raise InputError(f'Sparse input is fitted on the CPU, got device="{device}". Use "cpu", or make X dense.')
    features = scipy.sparse.csr_array(features) if sparse else np.require(features, requirements=["C", "W", "A"])
    offsets = np.zeros(features.shape[1])
    if intercept:
        sample = features[:: max(features.shape[0] // _SAMPLED_ROWS, 1)]
        low, high = (each.toarray() if sparse else each for each in (sample.min(axis=0), sample.max(axis=0)))
        offsets = np.where(np.abs(low) > _FAR_FROM_ZERO * (high - low), low, 0.0)
    if offsets.any():
        ones = scipy.sparse.csr_array(np.ones((features.shape[0], 1)))
        features = features - (ones @ scipy.sparse.csr_array(offsets[None]) if sparse else offsets)
    if sparse:
        return SparseDesign(features, intercept), torch.from_numpy(offsets)
    return DenseDesign(torch.from_numpy(features).to(device), intercept), torch.from_numpy(offsets)
