"""A trimmed risk: drop the outliers and fit the rest, in turn. Neither step raises the objective."""

import math
from dataclasses import replace

from torch import Tensor

from seawall._core import InputError, Message, Option
from seawall.risks.sets import MEAN_SET, SubgroupRows, TrimmedSet
from seawall.solvers._minimise import minimise
from seawall.solvers.objective import Problem, Solution

_MAX_TURNS = 100
# The fits that only look for a start need to rank the losses, and no more.
_START_TURNS, _START_MAX_ITER, _START_TOL = 5, 30, 1e-4


def minimise_trimmed(
    problem: Problem, trimmed: TrimmedSet, labels: SubgroupRows | None, first: Tensor | None, tol: float, max_iter: int
) -> Solution:
    """A fit that is proved optimal for the rows that it keeps. Nothing is proved of other choices of rows."""
    if first is None:
        # Outliers pull a robust fit towards them most, so they are first found under the mean.
        averaged = replace(problem, ambiguity=MEAN_SET, groups=None)
        first = minimise(averaged, None, _START_TOL, max_iter).best.parameters
        if labels is None:
            mean, starts = TrimmedSet(MEAN_SET, trimmed.outliers), (first, _from_central_rows(averaged, trimmed, first))
            found = (_alternate(problem, mean, None, each, _START_TOL, max_iter, _START_TURNS) for each in starts)
            first = min(found, key=lambda solution: solution.objective).parameters
    return _alternate(problem, trimmed, labels, first, tol, max_iter, _MAX_TURNS)


def _from_central_rows(problem: Problem, trimmed: TrimmedSet, parameters: Tensor) -> Tensor:
    """An outlier far out in the features draws the fit to itself. Its loss is then small, but its prediction odd."""
    predictions = problem.design.predict(parameters)
    distances = (predictions - predictions.median(1, keepdim=True).values).abs().sum(0)
    rows, base, _ = trimmed.trimmed(distances, problem.row_base, None)
    design = problem.design.take(rows)
    if design is None:
        return parameters
    central = replace(problem, design=design, loss=problem.loss.take(rows), row_base=base)
    return minimise(central, None, _START_TOL, _START_MAX_ITER).best.parameters


def _alternate(
    problem: Problem,
    trimmed: TrimmedSet,
    labels: SubgroupRows | None,
    parameters: Tensor,
    tol: float,
    max_iter: int,
    turns: int,
) -> Solution:
    bound, allowed, iterations, is_proved = -math.inf, 0.0, 0, True
    for turn in range(turns + 1):
        predictions = problem.design.predict(parameters)
        rows, base, kept = trimmed.trimmed(problem.loss.values(predictions), problem.row_base, labels)
        design = problem.design.take(rows)
        if design is None:
            way_out = Message("Leave out ", Option("stream", True), ", or use another risk.")
            raise InputError(Message("A trimmed fit needs its rows in memory. ", way_out))
        groups = trimmed.inner.means(kept, base, design.ranks)
        part = Problem(design, problem.loss.take(rows), trimmed.inner.atoms, problem.penalty, base, groups)
        objective = part.point(parameters, predictions[:, rows]).objective
        is_settled = abs(objective - bound) <= allowed  # the last fit is proved, and trimming anew gained nothing
        if is_settled or turn == turns or not is_proved:
            break
        progress = minimise(part, parameters, tol, max_iter)
        parameters, bound, allowed = progress.best.parameters, progress.bound, progress.allowed_gap
        iterations, is_proved = iterations + progress.iterations, progress.converged
    return Solution(parameters, objective, math.inf, iterations, is_settled, problem.prediction_range(predictions))
