"""Derivatives against finite differences, and tangent gaps against brute force."""

import pytest
import torch
from scipy.optimize import minimize

from seawall.losses import Huber, Squared
from seawall.losses._cross_entropy import Logistic, Multinomial

TARGETS = torch.tensor([0, 1, 1, 0, 1])
LOSSES = [
    Squared(TARGETS.double()),
    Huber(TARGETS.double(), 0.8),
    Logistic(TARGETS),
    Multinomial(torch.arange(5) % 3, 3),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)


def draw(loss, seed):
    return torch.randn(loss.outputs, 5, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@every_loss
def test_derivatives_match_finite_differences(loss):
    predictions, move, step = draw(loss, 0), draw(loss, 1), 1e-6
    slopes, curvature = loss.derivatives(predictions)
    ahead, behind = predictions + step * move, predictions - step * move
    torch.testing.assert_close((slopes * move).sum(0), (loss.values(ahead) - loss.values(behind)) / (2 * step))
    bend = (loss.derivatives(ahead)[0] - loss.derivatives(behind)[0]) / (2 * step)
    torch.testing.assert_close(curvature.apply(move), bend)
    outputs = range(loss.outputs)
    torch.testing.assert_close(
        torch.stack([sum(curvature.entry(i, j) * move[j] for j in outputs) for i in outputs]), bend
    )


@every_loss
def test_tangent_gap_is_the_distance_to_the_supporting_line(loss):
    predictions, slopes = draw(loss, 0), 0.9 * loss.derivatives(draw(loss, 1))[0]

    def above_line(flat):
        point = torch.as_tensor(flat).view_as(predictions)
        return (loss.values(point).sum() - (slopes * point).sum()).item()

    least = minimize(above_line, predictions.flatten().numpy(), tol=1e-9).fun
    assert loss.tangent_gaps(predictions, slopes).sum().item() == pytest.approx(above_line(predictions) - least)


@every_loss
@pytest.mark.parametrize("seed", range(5))
def test_admitted_slopes_balance_and_give_true_tangents(loss, seed):
    probabilities = draw(loss, 9)[0].softmax(0)
    slopes = loss.admit(
        loss.derivatives(draw(loss, 0))[0] + 0.3 * draw(loss, seed + 1), lambda values: values @ probabilities
    )
    assert (slopes @ probabilities).abs().max() < 1e-15
    near, far = draw(loss, 2), 100 * draw(loss, 3)
    tangent = loss.values(near) - loss.tangent_gaps(near, slopes) + (slopes * (far - near)).sum(0)
    assert (tangent <= loss.values(far) + 1e-10).all()
