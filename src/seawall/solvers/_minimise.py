"""Which methods run, and where they start."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.losses import Kinked
from seawall.risks.sets import MEAN_SET
from seawall.solvers.interior import run_interior_point
from seawall.solvers.newton import (
    Newton,
    run_minimax,
    run_newton,
    run_proximal_point,
    run_quasi_newton,
    suits_minimax,
    suits_proximal_point,
    suits_quasi_newton,
)
from seawall.solvers.objective import ROUGH_TOL, TOL_BEFORE_PRUNING, Best, Point, Problem, Progress, pruned

# A large fit starts from a rough fit to a sample of its rows.
_SAMPLE_STRIDE = 13  # a prime, so that few tables repeat at it
_MIN_SAMPLE_ROWS, _SAMPLE_ROWS_PER_PARAMETER = 2000, 50  # a smaller sample's optimum is too far from the real one
_SAMPLE_MAX_ITER = 15


def minimise(problem: Problem, first: Tensor | None, tol: float, max_iter: int) -> Progress:
    """Try the methods from the quickest to the surest, until one proves its fit. ``first`` is a start, if any."""
    aimed_tol = tol * TOL_BEFORE_PRUNING if problem.penalty.l1 else tol
    progress = Progress(problem, Best.of(_origin(problem)), aimed_tol, max_iter)
    at_origin = progress.best.objective
    if not math.isfinite(at_origin):
        raise InputError("The loss overflows on these targets. Rescale them to a smaller unit.")
    if first is None:
        first = _from_sample(problem)
    if suits_minimax(problem):
        first = _try(run_minimax, progress, first)
    if not progress.finished and suits_quasi_newton(problem):
        first = _try(run_quasi_newton, progress, first)
        if progress.best.objective >= at_origin and not progress.finished:  # it is stuck on the kink at the origin
            first = _try(run_quasi_newton, progress, _ordinary_step(problem).parameters)
    if not progress.finished:
        _try_newton(progress, first)
    if not progress.finished and suits_proximal_point(problem):
        run_proximal_point(progress, _best_point(progress))
    if not progress.finished and _may_have_kinks(problem) and problem.ambiguity.has_barriers:
        run_interior_point(progress, _best_point(progress))
    _finish(progress, tol)
    return progress


def _try(method: Callable[[Progress, Point], None], progress: Progress, first: Tensor | None) -> Tensor | None:
    """Run a method that can start from the origin. Returns the start for the next one."""
    method(progress, _better_of(progress, first))
    return progress.best.parameters if progress.has_moved else None


def _better_of(progress: Progress, first: Tensor | None) -> Point:
    """``first`` or the origin."""
    if first is not None:
        point = progress.problem.point(first)
        progress.offer(point)
        if progress.best.parameters is first:
            return point
    return _origin(progress.problem)


def _try_newton(progress: Progress, first: Tensor | None) -> None:
    if isinstance(progress.problem.loss, Kinked):  # it has no curvature, so it only gets a start
        _start(progress, first)
        return
    run_newton(progress, _start(progress, first))


def _best_point(progress: Progress) -> Point:
    return progress.problem.point(progress.best.parameters) if progress.has_moved else _ordinary_step(progress.problem)


def _may_have_kinks(problem: Problem) -> bool:
    return isinstance(problem.loss, Kinked) or problem.penalty.l1 > 0 or not problem.ambiguity.is_mean


def _finish(progress: Progress, tol: float) -> None:
    """Prove what can be proved, give the lasso its exact zeros, and evaluate the result from the features."""
    if not progress.converged:
        progress.certify(progress.reevaluate(progress.best.parameters), thorough=True)
    progress.tol, problem = tol, progress.problem
    if problem.penalty.l1:
        sparse = pruned(progress, problem.penalty.l1, lambda candidate: problem.point(candidate).objective)
        if sparse is not progress.best.parameters:
            progress.best = Best.of(problem.point(sparse))
    if progress.best.prediction_range is None:
        progress.reevaluate(progress.best.parameters)


def _origin(problem: Problem) -> Point:
    """The constant prediction that every fit starts from."""
    level = problem.loss.origin(problem.row_mean) if problem.design.intercept else 0.0
    constants = problem.base.new_full((problem.loss.outputs, 1), level)
    parameters = torch.nn.functional.pad(constants, (problem.design.width - 1, 0))
    return problem.point(parameters, constants.expand(-1, problem.design.rows))


def _start(progress: Progress, first: Tensor | None) -> Point:
    """``first`` if it beats the origin, and otherwise one ordinary step."""
    point = None if first is None else progress.problem.point(first)
    if point is None or not (point.objective < progress.best.objective or first is progress.best.parameters):
        point = _ordinary_step(progress.problem)
        progress.iterations += 1
    progress.offer(point)
    if _is_quadratic(progress.problem):
        progress.certify(progress.reevaluate(point.parameters), thorough=False)
    return point


def _is_quadratic(problem: Problem) -> bool:
    """Then one exact step solves it."""
    return problem.ambiguity.is_mean and problem.loss.name == "squared"


def _ordinary_step(problem: Problem) -> Point:
    """At the origin a classifier's losses all tie, which is a kink of most risks. One ordinary step leaves it."""
    averaged = problem.under(MEAN_SET)
    newton = Newton(averaged, None if _is_quadratic(problem) else ROUGH_TOL, damping=1.0)
    point = newton.step(newton.model(averaged, _origin(averaged))).point
    return problem.revalued(point)


def _from_sample(problem: Problem) -> Tensor | None:
    """A rough fit to some of the rows, if there are so many that it saves steps on all."""
    if isinstance(problem.loss, Kinked) or problem.ambiguity.is_coupled:  # the interior-point method gains nothing
        return None
    if _is_quadratic(problem):
        return None
    enough = max(_SAMPLE_ROWS_PER_PARAMETER * problem.loss.outputs * problem.design.width, _MIN_SAMPLE_ROWS)
    rows = slice(None, None, _SAMPLE_STRIDE)
    design = problem.design.take(rows) if problem.design.rows >= _SAMPLE_STRIDE * enough else None
    if design is None:
        return None
    base = None if problem.row_base is None else torch.nn.functional.normalize(problem.row_base[rows], 1, 0, 0.0)
    groups = None if problem.groups is None else problem.groups.take(rows, base)
    sample = Problem(design, problem.loss.take(rows), problem.ambiguity, problem.penalty, base, groups)
    return minimise(sample, None, ROUGH_TOL, _SAMPLE_MAX_ITER).best.parameters
