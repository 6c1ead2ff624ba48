"""Coefficients of the iterations that push every singular value in [low, 1] towards 1."""

import functools
import math

import torch

Triple = tuple[float, float, float]

# A quintic is steep at the top of its interval, so a value that rounding lifts past the top would grow at each step.
_HEADROOM = 1.01
_EXCHANGES = 12  # they converge quadratically, so this is ample


def halley_weights(low: float, steps: int) -> list[Triple]:
    """(a, b, c) of each step x -> x (a + b x^2) / (1 + c x^2): the QDWH weights of Nakatsukasa, Bai and Gygi (2010)."""
    weights = []
    for _ in range(steps):
        square = low * low
        d = (4 * (1 - square) / square**2) ** (1 / 3)
        a = math.sqrt(1 + d) + math.sqrt(8 - 4 * d + 8 * (2 - square) / (square * math.sqrt(1 + d))) / 2
        b = (a - 1) ** 2 / 4
        c = a + b - 1
        weights.append((a, b, c))
        low *= (a + b * square) / (1 + c * square)
    return weights


def minimax_quintic(low: float, high: float) -> tuple[Triple, float]:
    """The a x + b x^3 + c x^5 nearest to 1 on [low, high], and its largest error, by Remez's exchange.

    The error alternates in sign at four points: the two ends and the quintic's two turning points.
    """
    inner = (3 * low + high) / 4, (low + 3 * high) / 4
    for _ in range(_EXCHANGES):
        rows = [[x, x**3, x**5, (-1) ** i] for i, x in enumerate((low, *inner, high))]
        system = torch.tensor(rows, dtype=torch.float64, device="cpu")
        a, b, c, error = torch.linalg.solve(system, system.new_ones(4)).tolist()
        root = math.sqrt(9 * b * b - 20 * a * c)
        inner = math.sqrt((-3 * b - root) / (10 * c)), math.sqrt((-3 * b + root) / (10 * c))
    return (a, b, c), error


@functools.cache
def quintic_schedule(low: float, steps: int) -> tuple[Triple, ...]:
    """Greedy minimax quintics, as in Polar Express (Amsel et al. 2025). Their composition never exceeds 1."""
    schedule, high = [], 1.0
    for _ in range(steps):
        coefficients, error = minimax_quintic(low, high * _HEADROOM)
        schedule.append(coefficients)
        low, high = 1 - error, 1 + error
    a, b, c = schedule.pop()
    return (*schedule, (a / high, b / high, c / high))
