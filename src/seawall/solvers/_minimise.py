"""Which methods run, and where they start."""

import math

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.losses import Kinked
from seawall.risks.sets import MEAN_SET
from seawall.solvers.interior import run_interior_point
from seawall.solvers.newton import (
    newton_step,
    run_newton,
    run_quasi_newton,
    run_rounds,
    run_smoothing,
    suits_quasi_newton,
    suits_smoothing,
)
from seawall.solvers.objective import SPARE_TOLERANCE, Best, Point, Problem, Progress, pruned

_STRIDE = 13  # a prime, so that few tables repeat at it
_ROWS_FOR_EACH_PARAMETER = 50
_FEWEST_ROWS = 2000
_SAMPLE_TOL = 1e-3


def minimise(problem: Problem, first: Tensor | None, tol: float, max_iter: int) -> Progress:
    """``first`` are parameters to start from, if any."""
    progress = Progress(
        problem, Best.of(_origin(problem)), tol * SPARE_TOLERANCE if problem.penalty.l1 else tol, max_iter
    )
    if not math.isfinite(progress.best.objective):
        raise InputError("The loss overflows on these targets. Rescale them to a smaller unit.")
    origin, is_kinked = progress.best.parameters, isinstance(problem.loss, Kinked)
    if first is None and not (is_kinked or problem.ambiguity.is_coupled):
        first = _from_sample(problem)
    if suits_quasi_newton(problem):
        if first is not None:
            progress.offer(problem.point(first))
        run_quasi_newton(
            progress,
            _origin(problem) if progress.best.parameters is origin else problem.point(progress.best.parameters),
        )
        first = None if progress.best.parameters is origin else progress.best.parameters
    if not (is_kinked or progress.finished):
        run_newton(progress, _start(progress, first))
        if not progress.finished and progress.best.parameters is not origin and suits_smoothing(problem):
            run_smoothing(progress)
    elif not progress.finished:
        _start(progress, first)
    if not progress.finished and (is_kinked or problem.penalty.l1 or not problem.ambiguity.is_mean):
        run = run_interior_point if problem.ambiguity.has_barriers else run_rounds
        tied = progress.best.parameters is origin
        run(progress, _ordinary_step(problem) if tied else problem.point(progress.best.parameters))
    if not progress.converged:
        progress.certify(progress.afresh(progress.best.parameters), thorough=True)
    progress.tol = tol
    if problem.penalty.l1:
        sparse = pruned(progress, problem.penalty.l1, lambda candidate: progress.problem.point(candidate).objective)
        if sparse is not progress.best.parameters:
            progress.best = Best.of(progress.problem.point(sparse))
    if progress.best.prediction_range is None:
        progress.afresh(progress.best.parameters)
    return progress


def _origin(problem: Problem) -> Point:
    level = problem.loss.origin(problem.row_mean) if problem.design.intercept else 0.0
    constants = problem.base.new_full((problem.loss.outputs, 1), level)
    parameters = torch.nn.functional.pad(constants, (problem.design.width - 1, 0))
    return problem.point(parameters, constants.expand(-1, problem.design.rows))


def _start(progress: Progress, first: Tensor | None) -> Point:
    point = None if first is None else progress.problem.point(first)
    if point is None or not (point.objective < progress.best.objective or first is progress.best.parameters):
        point = _ordinary_step(progress.problem)
        progress.iterations += 1
    progress.offer(point)
    if progress.problem.ambiguity.is_mean and progress.problem.loss.name == "squared":  # one step solves it
        progress.certify(progress.afresh(point.parameters), thorough=False)
    return point


def _ordinary_step(problem: Problem) -> Point:
    """At the origin a classifier's losses all tie, which is a kink of most risks. One ordinary step leaves it."""
    averaged = problem.under(MEAN_SET)
    parameters, predictions = newton_step(averaged, _origin(averaged), damping=1.0).point[:2]
    return problem.point(parameters, predictions)


def _from_sample(problem: Problem) -> Tensor | None:
    """A rough fit to some of the rows, if there are so many that it saves steps on all."""
    enough = max(_ROWS_FOR_EACH_PARAMETER * problem.loss.outputs * problem.design.width, _FEWEST_ROWS)
    rows = slice(None, None, _STRIDE)
    design = problem.design.take(rows) if problem.design.rows >= _STRIDE * enough else None
    if design is None:
        return None
    base = None if problem.row_base is None else torch.nn.functional.normalize(problem.row_base[rows], 1, 0, 0.0)
    groups = None if problem.groups is None else problem.groups.take(rows, base)
    sample = Problem(design, problem.loss.take(rows), problem.ambiguity, problem.penalty, base, groups)
    return minimise(sample, None, _SAMPLE_TOL, max_iter=15).best.parameters
