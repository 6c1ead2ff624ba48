"""Every route to the polar factor, against matrices built from known factors."""

import cvxpy as cp
import pytest
import torch
from torch.testing import assert_close

from seawall._core._errors import InputError
from seawall.optim import polar
from seawall.optim.tensors._minimax import minimax_quintic, quintic_schedule
from seawall.optim.tensors._polar import choose_route

every_method = pytest.mark.parametrize("method", ["auto", "exact", "cholesky", "polynomial"])


def built(rows, columns, values=None, seed=0):
    """A float64 matrix with these singular values (1/i by default), and its polar factor."""
    values = 1 / torch.arange(1.0, min(rows, columns) + 1) if values is None else torch.tensor(values)
    generator = torch.Generator().manual_seed(seed)
    left, right = (
        torch.linalg.qr(torch.randn(n, len(values), generator=generator).double()).Q for n in (rows, columns)
    )
    return left * values @ right.T, left @ right.T


def operator_norm(matrix):
    return torch.linalg.matrix_norm(matrix.double(), 2)


@every_method
@pytest.mark.parametrize("shape", [(1, 8), (8, 1), (5, 5), (96, 96), (64, 256), (200, 40), (256, 9)])
def test_matches_the_known_factor(method, shape):
    matrix, factor = built(*shape)
    found = polar(matrix.float(), method=method)
    assert operator_norm(found - factor) < {"exact": 1e-4, "polynomial": 3e-3}.get(method, 5e-4)
    assert operator_norm(found) < 1 + 1e-4
    assert_close(polar(matrix, method=method), factor, rtol=0, atol=1e-12)


@every_method
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(64, 64), (48, 192)])
def test_half_precision_keeps_its_quality(method, dtype, shape):
    matrix = built(*shape)[0].to(dtype)
    found = polar(matrix, method=method)
    assert found.dtype == dtype
    best = torch.linalg.matrix_norm(matrix.double(), "nuc")
    assert (matrix.double() * found).sum() / (best * operator_norm(found)) > 0.99


@every_method
@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1e25, 1e38])
def test_scale_does_not_matter(method, scale):
    matrix = built(24, 40)[0].float()
    assert_close(polar(matrix * scale, method=method), polar(matrix, method=method), rtol=0, atol=1e-4)


@every_method
@pytest.mark.parametrize("shape", [(4, 6), (32, 32), (64, 256), (300, 300), (400, 20)])
def test_rank_one_stays_rank_one(method, shape):
    for seed in range(3):
        values = torch.linalg.svdvals(polar(built(*shape, [3.0], seed)[0].float(), method=method))
        assert values[0] == pytest.approx(1, abs=3e-3)
        assert values[1] < 1e-3


@every_method
def test_a_batch_equals_its_members_and_keeps_bad_ones_apart(method):
    batch = torch.stack([built(20, 40, seed=seed)[0] * 1e3**seed for seed in range(4)]).float()
    batch[1], batch[2, 0, 0] = 0, torch.inf
    before = batch.clone()
    found = polar(batch.view(2, 2, 20, 40), method=method).flatten(0, 1)
    assert torch.equal(batch, before)
    assert not found[1].any()
    assert found[2].isnan().all()
    for index in (0, 3):
        assert_close(found[index], polar(batch[index], method=method), rtol=0, atol=1e-4)


@every_method
def test_autocast_does_not_lower_the_precision(method):
    matrix = built(24, 40)[0].float()
    with torch.autocast("cpu", torch.bfloat16):
        inside = polar(matrix, method=method)
    assert torch.equal(inside, polar(matrix, method=method))


def test_routes():
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    assert choose_route("auto", cpu, torch.float32, 4) == "exact"
    assert choose_route("auto", cpu, torch.float32, 256) == "cholesky"
    assert choose_route("auto", gpu, torch.float32, 4) == "polynomial"
    assert choose_route("polynomial", gpu, torch.float64, 256) == "exact"


@pytest.mark.parametrize(("low", "high"), [(1e-3, 1.0), (0.1, 1.9), (0.8, 1.2)])
def test_quintic_is_the_minimax_one(low, high):
    powers = torch.linspace(low, high, 2000, dtype=torch.float64)[:, None] ** torch.tensor([1, 3, 5])
    unknown = cp.Variable(3)
    best = cp.Problem(cp.Minimize(cp.norm_inf(powers.numpy() @ unknown - 1))).solve(solver="CLARABEL")
    coefficients, error = minimax_quintic(low, high)
    assert error == pytest.approx(best, abs=1e-5)
    assert (powers @ powers.new_tensor(coefficients) - 1).abs().max() == pytest.approx(error)


def test_six_quintics_lift_a_thousandth_to_one():
    x = torch.logspace(-3, 0, 20_000, dtype=torch.float64)
    for a, b, c in quintic_schedule(1e-3, 6):
        x = a * x + b * x**3 + c * x**5
    assert 0.997 < x.min() <= x.max() <= 1 + 1e-12


def test_empty_and_bad_input():
    assert polar(torch.zeros(0, 3, 4)).shape == (0, 3, 4)
    with pytest.raises(InputError, match=r"vector\[None\]"):
        polar(torch.ones(3))
    with pytest.raises(InputError, match="real floating-point"):
        polar(torch.ones(2, 2, dtype=torch.complex64))
    with pytest.raises(InputError, match="Did you mean 'exact'"):
        polar(torch.ones(2, 2), method="exat")
