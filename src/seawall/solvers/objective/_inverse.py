"""Solving with a Hessian: by Cholesky where it fits in memory, and by conjugate gradients where it does not."""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from seawall.solvers.objective._hessian import Hessian
from seawall.solvers.objective._problem import Problem

Solve = Callable[[Tensor], Tensor]

MAX_FORMED_PARAMETERS = 5000  # 200 MB
STEP_ACCURACY = 1e-3  # of conjugate gradients. An inexact Newton step costs no more steps than an exact one
_MAX_SUBGROUP_NUMBERS = 1 << 26  # in the subgroups' gradients: 512 MB
_USUAL_CONJUGATE_STEPS = 200  # a Hessian that costs more passes than this is slower than conjugate gradients
_MAX_CONJUGATE_STEPS = 1000
_PROBES = 8  # random vectors that estimate a row's leverage to within about a half
_MAX_STIFFENING = 300  # the most that kinks may multiply the Hessian's condition by
_JITTERS = (1e-14, 1e-12, 1e-10, 1e-7, 1e-4, 1e-1, 1e2)


def is_matrix_free(problem: Problem) -> bool:
    """Whether the Hessian, or the subgroups' gradients, are too large or too slow to form."""
    size = problem.loss.outputs * problem.design.width
    if problem.ambiguity.has_barriers:
        subgroups = 0 if problem.groups is None else max(problem.groups.size, problem.groups.cells)
    else:
        subgroups = problem.design.rows // 2  # the most pools that a spectral risk can have
    is_too_large = size > MAX_FORMED_PARAMETERS or subgroups * size > _MAX_SUBGROUP_NUMBERS
    return is_too_large or problem.work.hessian > _USUAL_CONJUGATE_STEPS


def dual_regularisation(ordinary: Hessian, moves_of: Solve) -> Tensor:
    """For each thing that moves with the predictions, the inverse of the stiffness that conjugate gradients can bear.

    Near the optimum of a risk with kinks, the stiffness of atoms on a kink grows without bound. Capping it is a
    proximal step on the worst case: the optimum stays the same, and the Hessian's condition stays bounded.
    """
    scales = inverse_diagonal(ordinary).sqrt()
    generator, empty = torch.Generator().manual_seed(0), torch.empty_like(scales, device="cpu")
    probes = (empty.normal_(generator=generator).to(scales) for _ in range(_PROBES))
    total: Tensor = reduce(
        torch.add, (moves_of(ordinary.problem.design.predict(scales * each)) ** 2 for each in probes)
    )
    return total / (_PROBES * _MAX_STIFFENING)


def inverse_diagonal(hessian: Hessian) -> Tensor:
    diagonal = hessian.diagonal()
    return torch.where(diagonal > 0, 1 / diagonal, 0.0)


def inverse_of(hessian: Hessian, accuracy: float) -> Solve:
    """A function that applies H^-1. Conjugate gradients stop at a relative residual of ``accuracy``."""
    problem = hessian.problem
    if is_matrix_free(problem):
        solve = conjugate_gradients(hessian.apply, inverse_diagonal(hessian), accuracy)
    else:
        solve = factored(hessian.matrix())
    return among_classes(solve, problem)


def among_classes(solve: Solve, problem: Problem) -> Solve:
    """The same solve, restricted to parameters that sum to zero over the classes."""
    if problem.loss.outputs == 1 or problem.penalty.l1:
        return solve
    # Adding one vector to every class changes no probability, and the ridge is least when they sum to zero.
    return lambda target: _centred(solve(_centred(target)))


def _centred(parameters: Tensor) -> Tensor:
    return parameters - parameters.mean(0)


def factored(matrix: Tensor) -> Solve:
    """Cholesky at a unit diagonal, with the least added to it that rounding and collinear columns need."""
    diagonal = matrix.diagonal()
    scales = torch.where(diagonal > 0, diagonal.rsqrt(), 0.0)
    matrix = matrix.mul_(scales).mul_(scales[:, None])
    for jitter in _JITTERS:
        matrix.diagonal().fill_(1 + jitter)
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed:
            break
    else:
        return torch.zeros_like

    def solve(target: Tensor) -> Tensor:
        # torch.cholesky_solve copies the factor on each call, which takes up to ten times as long as solving.
        half = torch.linalg.solve_triangular(factor, (target.flatten() * scales)[:, None], upper=False)
        solution: Tensor = torch.linalg.solve_triangular(factor.mT, half, upper=True)
        return (solution[:, 0] * scales).view(target.shape)

    return solve


def conjugate_gradients(apply: Solve, scales: Tensor, accuracy: float) -> Solve:
    """``scales`` precondition. Where one is 0, the solution is too."""

    def solve(target: Tensor) -> Tensor:
        solution, residual = torch.zeros_like(target), target.clone()
        direction = scales * residual
        size = first_size = float((residual * direction).sum())
        for _ in range(_MAX_CONJUGATE_STEPS):
            if not size > accuracy**2 * first_size:
                break
            product = apply(direction)
            curvature = float((direction * product).sum())
            if not curvature > 0:
                break
            solution.add_(direction, alpha=size / curvature)
            residual.sub_(product, alpha=size / curvature)
            preconditioned = scales * residual
            size, last_size = float((residual * preconditioned).sum()), size
            direction = preconditioned.add_(direction, alpha=size / last_size)
        return solution

    return solve
