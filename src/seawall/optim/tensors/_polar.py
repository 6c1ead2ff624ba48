"""The polar factor U V^T, by a route that suits the device, dtype and shape."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from seawall._core import check_choice, refuse
from seawall.optim.tensors._arithmetic import check_real_tensor, unit_peak, working_dtype
from seawall.optim.tensors._minimax import Triple, halley_weights, quintic_schedule
from seawall.optim.tensors._precision import full_precision

# An iteration's step is X -> f(X X^T) X. A multiplier is its f.
Multiplier = Callable[[Tensor], Tensor]

# The iterations lift singular values down to these shares of the Schatten-4 norm. Lower bounds would also lift
# float32's rounding errors, and a rank-one gradient would no longer give a rank-one step.
_CHOLESKY_FLOOR = 2e-3
_POLYNOMIAL_FLOOR = 1e-3
_SVD_UP_TO = 16  # rows; below this the iterations spend their time on dispatch
_GRAM_FROM_ASPECT = 1.5  # columns over rows; from here on, iterating on the Gram matrix saves work


def polar(matrix: Tensor, *, method: str = "auto") -> Tensor:
    """The polar factor U V^T of ``matrix`` = U diag(s) V^T, over the singular values that are not zero.

    Args:
        matrix: shaped (..., rows, columns). Leading dimensions are a batch.
        method: "exact" is an SVD. "cholesky" and "polynomial" are iterations, which shorten the directions whose
            singular value is below about 1/500 of the largest. "auto" is "exact" for float64 and for very thin
            matrices on a CPU, otherwise "cholesky" on a CPU and "polynomial" elsewhere.

    Returns:
        A tensor of the same shape and dtype, outside autograd. It is zero for a zero matrix, and NaN for a matrix
        with an entry that is not finite.

    Examples:
        >>> polar(torch.tensor([[3.0, 0.0], [0.0, -0.5]])).diagonal()
        tensor([ 1., -1.])
    """
    check_method("method", method)
    check_real_tensor("matrix", matrix)
    if matrix.ndim < 2:
        refuse("matrix", "shaped (..., rows, columns)", tuple(matrix.shape), "For a vector, pass vector[None].")
    if matrix.numel() == 0:
        return torch.zeros_like(matrix)
    batch = matrix.detach().reshape(-1, *matrix.shape[-2:]).to(working_dtype(matrix.dtype))
    finite = batch.abs().amax((1, 2), keepdim=True).isfinite()
    factor = polar_of_batch(batch.nan_to_num(0.0, 0.0, 0.0), method, matrix.dtype)
    return factor.mul_(torch.where(finite, 1.0, torch.nan)).to(matrix.dtype).reshape(matrix.shape)


def check_method(name: str, value: object) -> str:
    """Return ``value`` if it names a method."""
    return check_choice(name, value, ("auto", "exact", "cholesky", "polynomial"))


def polar_of_batch(batch: Tensor, method: str, source: torch.dtype) -> Tensor:
    """The factors of finite float32 or float64 matrices (count, rows, columns) that came from dtype ``source``."""
    if batch.shape[1] > batch.shape[2]:
        return polar_of_batch(batch.mT, method, source).mT
    route = choose_route(method, batch.device, batch.dtype, batch.shape[1])
    batch = unit_peak(batch, (1, 2))
    with torch.autocast(batch.device.type, enabled=False), full_precision():  # the iterations magnify rounding
        if batch.shape[1] == 1:
            return batch.div_(torch.linalg.vector_norm(batch, dim=2, keepdim=True).clamp_min(1.0))
        if route == "exact":
            return _by_svd(batch)
        if route == "cholesky":
            return _iterate(batch, _CHOLESKY_ROUNDS, batch.dtype)
        steps = [partial(_quintic, coefficients) for coefficients in quintic_schedule(_POLYNOMIAL_FLOOR, 6)]
        if source.itemsize < 4:
            # float16 has three more bits than bfloat16, and the scaling keeps every entry within its range.
            return _iterate(batch, [steps[:1], steps[1:2], steps[2:4], steps[4:]], torch.float16)
        return _iterate(batch, [steps[:2], steps[2:]], batch.dtype)


def choose_route(method: str, device: torch.device, dtype: torch.dtype, rows: int) -> str:
    """Resolve ``method`` for matrices whose shorter side is ``rows``."""
    if dtype == torch.float64:
        return "exact"
    if method != "auto":
        return method
    if device.type != "cpu":
        return "polynomial"
    return "exact" if rows <= _SVD_UP_TO else "cholesky"


def _by_svd(batch: Tensor) -> Tensor:
    # LAPACK is quicker on the tall form, which is also the column-major view of a wide matrix.
    right, values, left = torch.linalg.svd(batch.mT, full_matrices=False)
    rounding = values[:, :1] * torch.finfo(batch.dtype).eps * 4 * batch.shape[2] ** 0.5
    return torch.bmm(left.mT * (values > rounding).unsqueeze(1), right.mT)


def _iterate(batch: Tensor, rounds: Sequence[Sequence[Multiplier]], dtype: torch.dtype) -> Tensor:
    """Apply every step. On wide matrices the steps of one round share a Gram matrix, which is small.

    Rounding errors grow within a round, so each round starts from a fresh Gram matrix.
    """
    if batch.shape[2] < _GRAM_FROM_ASPECT * batch.shape[1]:
        rounds = [[step] for steps in rounds for step in steps]
    gram = batch @ batch.mT
    # With a largest entry of 1 the norm is at least 1, so the clamp acts on zero matrices only.
    scale = torch.linalg.matrix_norm(gram, keepdim=True).clamp_min(1.0)
    factor, gram = batch.div_(scale.sqrt()).to(dtype), gram.div_(scale).to(dtype)
    for index, steps in enumerate(rounds):
        if index:
            gram = factor @ factor.mT
        product = multiplier = steps[0](gram)
        for step in steps[1:]:
            gram = multiplier @ gram @ multiplier
            multiplier = step(gram)
            product = multiplier @ product
        factor = product @ factor
    return factor.to(batch.dtype)


def _plus_identity(square: Tensor, amount: float) -> Tensor:
    square.diagonal(dim1=1, dim2=2).add_(amount)
    return square


def _halley(weights: Triple, gram: Tensor) -> Tensor:
    a, b, c = weights
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(_plus_identity(c * gram, 1.0)))
    return _plus_identity(inverse.mul_(a - b / c), b / c)


def _quintic(coefficients: Triple, gram: Tensor) -> Tensor:
    a, b, c = coefficients
    return _plus_identity(torch.baddbmm(gram, gram, gram, beta=b, alpha=c), a)


# Two Halley steps reach 0.977. From there the quintic that is flattest at 1 finishes without a third factorisation.
_FIRST, _SECOND = (partial(_halley, weights) for weights in halley_weights(_CHOLESKY_FLOOR, 2))
_CHOLESKY_ROUNDS: list[list[Multiplier]] = [[_FIRST], [_SECOND, partial(_quintic, (15 / 8, -10 / 8, 3 / 8))]]
