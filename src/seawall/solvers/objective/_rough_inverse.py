"""Cheap stand-ins for the inverse Hessian, which leave out how classes pull on each other."""

import torch
from torch import Tensor

from seawall.solvers.objective._inverse import MAX_FORMED_PARAMETERS, Solve, among_classes, factored
from seawall.solvers.objective._problem import Point, Problem

_TINY = 1e-7  # the moments may be in single precision


class RoughInverse:
    """All classes share one matrix of the centred features, up to a factor."""

    def __init__(self, problem: Problem, point: Point, *, is_diagonal: bool) -> None:
        self._problem, design, features = problem, problem.design, slice(problem.design.features)
        self.is_diagonal = is_diagonal or design.width > MAX_FORMED_PARAMETERS
        weights = _bends(problem, point).sum(0, keepdim=True)
        weights /= design.ranks.total(weights) or 1.0
        moments = design.pull_squares(weights)[0] if self.is_diagonal else design.gram(weights[0])
        means = design.pull(weights)[0] if self.is_diagonal else moments[-1]
        self._centre = centre = means[features] * design.intercept
        if self.is_diagonal:
            self._spread = torch.maximum(moments[features] - centre.square(), _TINY * moments[features])
        else:
            self._spread = moments[features, features].addr(centre, centre, alpha=-1)

    def at(self, point: Point) -> Solve:
        """With each class's curvature as it is at this point."""
        problem, centre = self._problem, self._centre
        totals = problem.design.ranks.sum(_bends(problem, point).sum(1, keepdim=True))
        totals.clamp_(min=_TINY * float(totals.max()) or 1.0)
        ridge = float(problem.penalty.curvature(point.parameters).max())
        if self.is_diagonal:
            scales = totals * self._spread + ridge
            on_features: Solve = torch.where(scales > 0, 1 / scales, 0.0).mul
        else:
            on_features = _for_each_class(self._spread, totals, ridge)

        def with_intercept(target: Tensor) -> Tensor:
            coefficients = on_features(target[:, :-1].addr(target[:, -1], centre, alpha=-1))
            return torch.column_stack([coefficients, target[:, -1] / totals[:, 0] - coefficients @ centre])

        return among_classes(with_intercept if problem.design.intercept else on_features, problem)


def by_class(problem: Problem, point: Point) -> Solve:
    """Each class has its own matrix. In a close fit, a class's curvature lies on its own few rows."""
    blocks = torch.stack([problem.design.gram(each) for each in _bends(problem, point)])
    diagonals = blocks.diagonal(dim1=1, dim2=2)
    diagonals.mul_(1 + 100 * _TINY).add_(problem.on_coefficients(problem.penalty.curvature, point.parameters))
    diagonals.add_(_TINY**2 * float(diagonals.max()) or 1.0)
    inverses = torch.linalg.inv_ex(blocks).inverse
    return among_classes(lambda target: (inverses @ target[:, :, None])[:, :, 0], problem)


def _bends(problem: Problem, point: Point) -> Tensor:
    """How the worst case answers a step is left out."""
    curvature = problem.loss.derivatives(point.predictions, damping=0.1)[1]
    return curvature.diagonals() * problem.spread(problem.base * point.tilt.ratios)


def _for_each_class(covariance: Tensor, totals: Tensor, ridge: float) -> Solve:
    if len(totals) == 1:
        matrix = covariance * totals
        matrix.diagonal().add_(ridge)
        return factored(matrix)
    values, vectors = torch.linalg.eigh(covariance)
    scales = totals * values.clamp(min=_TINY * float(values[-1]) or 1.0) + ridge
    return lambda target: (target @ vectors).div_(scales) @ vectors.T
