"""A Wasserstein fit as a smooth objective, lines for each row, and cones.

The variables are the parameters, the multiplier of the radius, for order 2 the root of the mean loss, and bounds on
the absolute values that an l1 norm adds up. The multiplier is at least the norm of each contrast.
"""

import math
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.losses import Kinked
from seawall.penalties import ElasticNet
from seawall.solvers.objective import Problem
from seawall.solvers.transport._ball import Ball, contrasts
from seawall.solvers.transport._basis import Basis

_MAX_NUMBERS = 40_000_000  # in the constraints' dense matrix: 320 MB

_Each = TypeVar("_Each")


class _Blocks(NamedTuple, Generic[_Each]):
    """Something for each block of the variables, in their order."""

    parameters: _Each
    scalars: _Each  # the multiplier, and for order 2 the root of the mean loss
    contrast_bounds: _Each
    lasso_bounds: _Each


class Constraint(NamedTuple):
    """The slacks of some cones are ``variables @ matrix + offset``."""

    matrix: Tensor  # (variables, cones, size)
    offset: Tensor | float = 0.0

    def moves(self, change: Tensor) -> Tensor:
        return (change @ self.matrix.flatten(1)).view(self.matrix.shape[1:])

    def transposed(self, duals: Tensor) -> Tensor:
        return self.matrix.flatten(1) @ duals.flatten()


class Lines(NamedTuple):
    """A row's loss holds the largest of ``offsets + slopes * prediction + rates * multiplier``."""

    offsets: Tensor
    slopes: Tensor
    rates: Tensor | None


class Program:
    def __init__(self, problem: Problem, ball: Ball, features: Tensor) -> None:
        self.problem, self.ball, self._features = problem, ball, features
        design, loss, penalty = problem.design, problem.loss, problem.penalty
        assert isinstance(penalty, ElasticNet)
        self.shape, self.l1, self.l2 = (loss.outputs, design.width), penalty.l1, penalty.strength
        self.multiplier = loss.outputs * design.width  # its place among the variables
        contrast_entries = max(math.comb(loss.outputs, 2), 1) * design.features
        sizes = _Blocks(
            parameters=self.multiplier,
            scalars=ball.order,
            contrast_bounds=contrast_entries if ball.norm == 1 else 0,
            lasso_bounds=loss.outputs * design.features if self.l1 else 0,
        )
        self.size = sum(sizes)
        if self.size * max(2 * contrast_entries + 2 * sizes.lasso_bounds, self.size) > _MAX_NUMBERS:
            raise InputError(
                f"{design.features:,} features with {loss.outputs:,} outputs are too many for Wasserstein, whose cone "
                f'program may hold {_MAX_NUMBERS:,} numbers. Use fewer, or l1=: for one output it is cost="linf".'
            )
        # Each block's columns of the identity, which pick it out of the variables.
        picks = _Blocks(*torch.eye(self.size, dtype=features.dtype, device=features.device).split(list(sizes), 1))
        self._places = _Blocks(*torch.arange(self.size, device=features.device).split(list(sizes)))
        coefficients = picks.parameters.unflatten(1, self.shape)[..., : design.features]
        self.is_coefficient = coefficients.sum((1, 2))
        self.constraints = self._constraints(picks, coefficients)
        self.costs = self.l1 * picks.lasso_bounds.sum(1)
        if ball.order == 1:
            self.costs[self.multiplier] = ball.radius * loss.max_slope
        else:  # the risk is the square of this linear function
            self._root = picks.scalars @ features.new_tensor([ball.radius, 1.0])
        self.basis = Basis.of(problem, features, self.size)
        self.lines, self.is_curved = self._lines(), ball.order == 1 and not isinstance(loss, Kinked)

    def parameters(self, variables: Tensor) -> Tensor:
        return variables[: self.multiplier].view(self.shape)

    def line_moves(self, variables: Tensor, predictions: Tensor) -> Tensor:
        assert self.lines is not None
        moves = self.lines.slopes * predictions
        return moves if self.lines.rates is None else moves.add_(self.lines.rates * variables[self.multiplier])

    def penalty_terms(self, variables: Tensor) -> tuple[float, Tensor]:
        """The terms of the objective that are no sum over rows, and their gradient."""
        quadratic = self.l2 * self.is_coefficient * variables
        if self.ball.order == 2:
            quadratic += 2 * (self._root @ variables) * self._root
        return float((self.costs + quadratic / 2) @ variables), self.costs + quadratic

    def penalty_hessian(self) -> Tensor:
        hessian = torch.diag(self.l2 * self.is_coefficient)
        return hessian.addr_(self._root, self._root, alpha=2) if self.ball.order == 2 else hessian

    def objective(self, parameters: Tensor, predictions: Tensor) -> float:
        problem, coefficients = self.problem, parameters[:, : self.problem.design.features]
        risk = self.ball.risk(problem.loss, coefficients, predictions, problem.base)
        return risk + problem.penalty.value(coefficients)

    def interior(self, parameters: Tensor, objective: float) -> Tensor:
        """Variables with these parameters that lie well within the cones."""
        variables, coefficients = parameters.new_zeros(self.size), parameters[:, : self.problem.design.features]
        variables[: self.multiplier], differences = parameters.flatten(), contrasts(coefficients)
        unit = (self._usual_coefficient(objective) + float(differences.norm())) / math.sqrt(differences.shape[1])
        if self.ball.norm == 1:
            variables[self._places.contrast_bounds] = (differences.abs() + unit).flatten()
        if self.l1:
            variables[self._places.lasso_bounds] = (coefficients.abs() + unit).flatten()
        norm = float((differences.abs() + unit).norm(self.ball.norm, dim=1).max())
        variables[self.multiplier] = 1.5 * max(norm, self.ball.least_multiplier)
        if self.ball.order == 2:
            variables[self.multiplier + 1] = 2 * math.sqrt(objective)
        return variables

    def _usual_coefficient(self, objective: float) -> float:
        """The narrowest columns may need the largest. From cones too tight for those, the steps jam."""
        squares = self.problem.base @ self._features.square()
        narrow = float(squares[squares > 0].reciprocal().mean().sqrt()) if squares.any() else 1.0
        return self.residual_of(objective) * min(narrow / math.sqrt(len(squares)), 1 / self.ball.radius)

    def residual_of(self, objective: float) -> float:
        """About the size of a residual whose loss is ``objective``."""
        return objective / self.problem.loss.max_slope if self.ball.order == 1 else math.sqrt(objective)

    def box(self, objective: float) -> Tensor:
        """For each variable, a size that it does not exceed at some optimum, since no objective is above this one."""
        ball, loss, features = self.ball, self.problem.loss, self._features
        root = self.residual_of(objective)
        box = features.new_full((self.size,), root / ball.radius)
        largest = float(box[0])
        if self.l1:
            largest = min(largest, objective / self.l1)
        if self.l2:
            largest = min(largest, math.sqrt(2 * objective / self.l2))
        self.parameters(box).fill_(largest)
        if ball.order == 2:
            box[self.multiplier + 1] = root
        if self.problem.design.intercept:
            # Beyond this, either every residual has one sign, or the rarest class alone would cost too much.
            beyond = self.problem.largest_target
            if loss.name in ("cross_entropy", "hinge"):
                members = loss.targets if loss.outputs > 1 else torch.stack([loss.targets > 0, loss.targets < 0])
                beyond += objective / float((members.to(box) @ self.problem.base).min())
            self.parameters(box)[:, -1] = beyond + 2 * largest * float(features.norm(1, dim=1).max())
        return box

    def _constraints(self, picks: _Blocks[Tensor], coefficients: Tensor) -> list[Constraint]:
        differences = contrasts(coefficients.transpose(0, 1)).transpose(0, 1)
        multiplier, linear, cones = picks.scalars[:, :1, None], [picks.scalars[:, :1]], []
        if self.ball.norm == 2:
            cones.append(Constraint(torch.cat([multiplier.expand(-1, differences.shape[1], 1), differences], 2)))
        else:
            sizes = multiplier if self.ball.norm != 1 else picks.contrast_bounds.view(differences.shape)
            linear += [sizes - differences, sizes + differences]
            if self.ball.norm == 1:
                linear.append(multiplier - sizes.sum(2, keepdim=True))
        if self.l1:
            linear += [picks.lasso_bounds - coefficients.flatten(1), picks.lasso_bounds + coefficients.flatten(1)]
        if self.ball.order == 2:
            triangle = self._triangle()
            matrix = torch.cat([picks.scalars[:, 1:], picks.parameters @ triangle[:, :-1].T], 1)
            cones.append(Constraint(matrix[:, None], torch.nn.functional.pad(-triangle[:, -1], (1, 0))))
        matrix = torch.cat([each.flatten(1) for each in linear], 1)[..., None]
        offset = torch.zeros_like(matrix[0])
        offset[0] = -self.ball.least_multiplier
        return [Constraint(matrix, offset), *cones]

    def _triangle(self) -> Tensor:
        """A few rows of the design and the targets, whose residuals have the norm of all the weighted ones."""
        ones = [self._features.new_ones(len(self._features))] if self.problem.design.intercept else []
        rows = torch.column_stack([self._features, *ones, self.problem.loss.targets])
        return torch.linalg.qr(rows.mul_(self.problem.base.sqrt()[:, None]), mode="r").R  # type: ignore[no-any-return]

    def _lines(self) -> Lines | None:
        loss, cost = self.problem.loss, self.ball.flip_cost
        y = loss.targets[None]
        if cost is None:
            return Lines(-loss.lines * y, loss.lines, None) if isinstance(loss, Kinked) else None
        if isinstance(loss, Kinked):  # the hinge's two lines, and that of the other label
            offsets, slopes = torch.cat([-loss.lines * y, torch.ones_like(y)]), torch.cat([loss.lines, y])
        else:  # a flip adds the margin to the cross-entropy
            offsets, slopes = y.new_zeros(2, 1), torch.cat([0 * y, y])
        return Lines(offsets, slopes, y.new_tensor([0.0] * (len(slopes) - 1) + [-cost])[:, None])
