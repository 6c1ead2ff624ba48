"""Numbers that can be stored or reported without giving a rare cell away."""

import numpy as np

FEWEST_SHARING_ROWS = 5  # a cell that fewer rows share stays out of model files and reports
_MARGIN = 0.01  # of a column's range: how far beyond a rare extreme its bound may lie


def private_point(values: np.ndarray, point: float, *, above: bool) -> float:
    """``point`` or, if it is a rare value of the column, a round number between it and the next one above or below."""
    if not 0 < np.count_nonzero(values == point) < FEWEST_SHARING_ROWS:
        return float(point)
    beyond = values[values > point] if above else values[values < point]
    if len(beyond):
        return _round_number_between(point, beyond.min() if above else beyond.max())
    margin = _MARGIN * values.max() - _MARGIN * values.min() or abs(point) or 1.0
    largest = np.finfo(float).max
    with np.errstate(over="ignore"):
        return _round_number_between(point, np.clip(point + margin if above else point - margin, -largest, largest))


def private_bounds(values: np.ndarray, trimmed: float = 0.0) -> tuple[float, float]:
    """Bounds on the values, but for a ``trimmed`` share at each end."""
    low, high = np.quantile(values, [trimmed, 1 - trimmed]) if trimmed else (values.min(), values.max())
    return private_point(values, low, above=False), private_point(values, high, above=True)


def _round_number_between(first: float, second: float) -> float:
    middle, low, high = first / 2 + second / 2, min(first, second), max(first, second)
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in roundings if low < number < high), float(middle))
