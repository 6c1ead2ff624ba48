"""Confidence intervals for one number."""

import math

import numpy as np

Z95 = 1.959963984540054


def hall(value: float, contributions: np.ndarray, z: float = Z95) -> tuple[float, float]:
    """The interval of a statistic whose error is the sum of independent, centred ``contributions``.

    Losses are skewed, and a sample that lacks its large ones looks both low and precise. Hall's (1992) cubic
    transformation removes that skew from the studentised statistic.
    """
    error = standard_error(contributions)
    if error == 0 or math.isinf(error):
        return value - error, value + error
    skew = float(np.sum((contributions / error) ** 3))

    def quantile(normal: float) -> float:
        return normal if abs(skew) < 1e-8 else 3 * (math.cbrt(1 + skew * (normal - skew / 6)) - 1) / skew

    return value - error * quantile(z), value - error * quantile(-z)


def standard_error(contributions: np.ndarray) -> float:
    count, largest = len(contributions), float(np.abs(contributions).max())
    if count < 2:
        return math.inf
    if not largest:
        return 0.0
    return largest * math.sqrt(float(np.sum((contributions / largest) ** 2)) * count / (count - 1))


def wilson(rate: float, count: float, z: float = Z95) -> tuple[float, float]:
    """Wilson's interval for a proportion of ``count`` trials."""
    centre = rate + z * z / (2 * count)
    reach = z * math.sqrt(max(rate * (1 - rate), 0.0) / count + (z / (2 * count)) ** 2)
    low, high = ((centre + sign * reach) / (1 + z * z / count) for sign in (-1, 1))
    return min(max(low, 0.0), rate), max(min(high, 1.0), rate)
