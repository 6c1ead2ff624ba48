"""The matrix of a Newton or interior-point step.

    H = sum q hess(l) + hess(penalty) + J^T (C - C B M^-1 B^T C) J,    M = B^T C B + diag(slack)

J holds the atoms' gradients. The last term is how the worst case answers a move of the losses: each atom's mass grows
by its stiffness C, less what the thresholds and a ball's multiplier (the columns B) take back to keep it in the set.
"""

import torch
from torch import Tensor

from seawall.losses import Curvature
from seawall.solvers.design import Design
from seawall.solvers.objective._problem import Point, Problem
from seawall.solvers.objective._response import PooledResponse, Response


class Hessian:
    """H as a matrix or as a product. Without a response it is the Hessian of an ordinary weighted fit."""

    def __init__(
        self,
        problem: Problem,
        point: Point,
        masses: Tensor,
        slopes: Tensor,
        curvature: Curvature,
        response: Response | PooledResponse | None = None,
    ) -> None:
        self.problem, self.slopes, self.response = problem, slopes, response
        self.curvature = curvature.weighted(problem.spread(masses))
        self.penalty = problem.on_coefficients(problem.penalty.curvature, point.parameters)
        self.shape = (problem.loss.outputs, problem.design.width)

    def loss_moves(self, prediction_moves: Tensor) -> Tensor:
        """J times a step, given as its move of the predictions."""
        return self.problem.gather((self.slopes * prediction_moves).sum(0))

    def apply(self, step: Tensor) -> Tensor:
        """H times a step."""
        moves = self.problem.design.predict(step)
        weighted = self.curvature.apply(moves)
        if self.response is not None:
            weighted.addcmul_(self.slopes, self.problem.spread(self.response.solve(self.loss_moves(moves))[0]))
        return self.problem.design.weighted_sums(weighted).addcmul_(self.penalty, step)

    def diagonal(self) -> Tensor:
        """The diagonal of H without the response, which has few large eigenvalues and would blur the rest."""
        return self.problem.design.weighted_squares(self.curvature.diagonals()) + self.penalty

    def matrix(self) -> Tensor:
        """H, for parameters flattened output by output."""
        design, groups, response = self.problem.design, self.problem.groups, self.response
        if response is None:
            return self._gram(self.curvature)
        if groups is not None:
            assert isinstance(response, Response)
            gradients = torch.cat([design.subgroup_means(slopes, groups) for slopes in self.slopes], 1)
            return self._gram(self.curvature).add_(response.among(gradients))
        taken = response.taken_back(design, self.slopes)
        matrix = self._gram(self.curvature.plus_outer(response.stiffness, self.slopes))
        return matrix.addmm_(taken.T * response.inverse, taken, alpha=-1)

    def _gram(self, curvature: Curvature) -> Tensor:
        matrix = gram_of(self.problem.design, curvature)
        matrix.diagonal().add_(self.penalty.flatten())
        return matrix


def gram_of(design: Design, curvature: Curvature) -> Tensor:
    """The sum of the rows' curvatures, in the parameters."""
    outputs, width = len(curvature.diagonal), design.width
    blocks = curvature.diagonal.new_empty(outputs, width, outputs, width)
    for first in range(outputs):
        for second in range(first + 1):
            block = design.gram(curvature.entry(first, second))
            blocks[first, :, second], blocks[second, :, first] = block, block
    return blocks.view(outputs * width, -1)
