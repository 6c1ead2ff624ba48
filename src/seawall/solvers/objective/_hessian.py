"""The matrix of a Newton or interior-point step.

    H = sum q hess(l) + hess(penalty) + J^T (C - C B M^-1 B^T C) J,    M = B^T C B + diag(slack)

J holds the atoms' gradients. The last term is how the worst case answers a move of the losses: each atom's mass grows
by its stiffness C, less what the threshold and a ball's multiplier (the columns B) take back to keep it in the set.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from seawall._core.ranks import RowRanks
from seawall.losses import Curvature
from seawall.solvers.objective._problem import Point, Problem


class Response(NamedTuple):
    """How the atoms' masses answer a move of their losses."""

    stiffness: Tensor
    columns: Tensor  # B^T, orthogonal under the stiffness, so that M is diagonal
    inverse: Tensor  # the diagonal of M^-1
    centre: float  # what was taken off the scores to make them so
    ranks: RowRanks  # among which the atoms are divided

    @classmethod
    def of(cls, stiffness: Tensor, scores: Tensor | None, ranks: RowRanks, slack: float = 0.0) -> "Response":
        """A ball has scores, the derivatives of its constraint."""
        columns, centre = stiffness.new_ones(()).expand(1, len(stiffness)), 0.0
        norms = ranks.sum(stiffness.sum()[None])
        if scores is not None:
            centre = ranks.total(stiffness * scores) / float(norms[0]) if norms[0] > 0 else 0.0
            columns = torch.cat([columns, scores[None] - centre])
            norms = torch.cat([norms, ranks.sum(columns[1].square().mul_(stiffness).sum()[None]) + slack])
        return cls(stiffness, columns, torch.where(norms > 0, 1 / norms, 0.0), centre, ranks)

    def solve(self, moves: Tensor, residuals: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        """The changes of the masses and of the dual variables, which also remove the constraints' ``residuals``."""
        duals = self.inverse * (self.ranks.sum((self.columns * (self.stiffness * moves)).sum(1)) + residuals)
        return self.stiffness * (moves - (duals[:, None] * self.columns).sum(0)), duals


class Hessian:
    """H as a matrix or as a product. Without a response it is the Hessian of an ordinary weighted fit."""

    def __init__(
        self,
        problem: Problem,
        point: Point,
        masses: Tensor,
        slopes: Tensor,
        curvature: Curvature,
        response: Response | None = None,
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
        pulled = self.curvature.apply(moves)
        if self.response is not None:
            pulled.addcmul_(self.slopes, self.problem.spread(self.response.solve(self.loss_moves(moves))[0]))
        return self.problem.design.pull(pulled).addcmul_(self.penalty, step)

    def diagonal(self) -> Tensor:
        """The diagonal of H without the response, which has few large eigenvalues and would blur the rest."""
        entries = torch.stack([self.curvature.entry(output, output) for output in range(self.shape[0])])
        return self.problem.design.pull_squares(entries) + self.penalty

    def _subgroup_gradients(self) -> Tensor:
        """J for subgroups, less the part that the threshold takes back."""
        design, groups, response = self.problem.design, self.problem.groups, self.response
        assert groups is not None
        assert response is not None
        gradients = torch.cat([design.pull_by_subgroup(slopes, groups) for slopes in self.slopes], 1)
        return gradients.sub_(response.inverse[0] * (response.stiffness @ gradients))

    def matrix(self) -> Tensor:
        """H, for parameters flattened output by output."""
        problem, response = self.problem, self.response
        if response is None:
            return self._gram(self.curvature)
        if problem.groups is not None:
            gradients = self._subgroup_gradients()
            return self._gram(self.curvature).addmm_(gradients.T * response.stiffness, gradients)
        taken = problem.design.pull((response.columns[:, None] * self.slopes).mul_(response.stiffness).flatten(0, 1))
        taken = taken.view(len(response.columns), -1)
        matrix = self._gram(self.curvature.plus_outer(response.stiffness, self.slopes))
        return matrix.addmm_(taken.T * response.inverse, taken, alpha=-1)

    def _gram(self, curvature: Curvature) -> Tensor:
        outputs, width = self.shape
        blocks = self.slopes.new_empty(outputs, width, outputs, width)
        for first in range(outputs):
            for second in range(first + 1):
                block = self.problem.design.gram(curvature.entry(first, second))
                blocks[first, :, second], blocks[second, :, first] = block, block
        matrix = blocks.view(outputs * width, -1)
        matrix.diagonal().add_(self.penalty.flatten())
        return matrix
