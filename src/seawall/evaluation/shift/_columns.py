"""How far one column has moved."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import chi2_contingency, kstwo
from scipy.stats import t as student

from seawall._core import counted
from seawall.subgroups import FEWEST_SHARING_ROWS, numbered, private_point

_MOST_LEVELS = 20  # rarer labels are pooled, or their noise would pass for a distance
_FEWEST_EXPECTED = 5  # rows of a level in the smaller table, for the chi-squared test
_SHUFFLES = 40  # enough for the spread of a statistic, and Student's t allows for the rest


@dataclass(frozen=True)
class ColumnShift:
    """One column's change.

    Attributes:
        distance: From 0 to 1, the largest change in the share of rows below a value, or within a set of labels.
        shifted: Whether that is beyond chance, allowing for the number of columns.
        reference, new: The median, or the label whose share changed most and that share.
    """

    name: str
    distance: float
    shifted: bool
    reference: str
    new: str


class Column(NamedTuple):
    cells: pl.Series
    base: np.ndarray  # each row's share of its table

    @property
    def effective_rows(self) -> float:
        return 1 / float(self.base @ self.base)


def column_shift(old: Column, new: Column, significance: float) -> ColumnShift:
    return (_of_labels if old.cells.dtype == pl.String else _of_quantities)(old, new, significance)


def _of_quantities(old: Column, new: Column, significance: float) -> ColumnShift:
    """The Kolmogorov-Smirnov test, in which a blank counts as the lowest value."""
    both = np.append(*map(_numbers, at_common_precision(old.cells, new.cells)))
    ranks = np.unique(np.where(np.isnan(both), -np.inf, both), return_inverse=True)[1]
    distance = min(float(np.abs(np.cumsum(np.bincount(ranks, np.append(old.base, -new.base)))).max()), 1.0)
    rows = max(round(1 / (1 / old.effective_rows + 1 / new.effective_rows)), 1)
    is_shifted = bool(kstwo.sf(distance, rows) < significance)
    return ColumnShift(old.cells.name, distance, is_shifted, _typical(old), _typical(new))


def at_common_precision(old: pl.Series, new: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both in float32, if either may have passed through it: that is, if rounding merges none of its values."""
    if not (old.dtype.is_numeric() and new.dtype.is_numeric() and (old.dtype.is_float() or new.dtype.is_float())):
        return old, new
    rounded = old.cast(pl.Float32), new.cast(pl.Float32)
    is_harmless = any(
        after.n_unique() == before.n_unique() > 1 for before, after in zip((old, new), rounded, strict=True)
    )
    is_constant = old.n_unique() == new.n_unique() == 1
    return rounded if (is_harmless or is_constant) and all(each.is_finite().all() for each in rounded) else (old, new)


def _numbers(cells: pl.Series) -> np.ndarray:
    return (cells.cast(pl.Datetime("us")) if cells.dtype.is_temporal() else cells).cast(pl.Float64).to_numpy()


def _typical(column: Column) -> str:
    numbers, words = _numbers(column.cells), []
    is_filled = ~np.isnan(numbers)
    if is_filled.sum() >= FEWEST_SHARING_ROWS:
        median = np.quantile(numbers[is_filled], 0.5, weights=column.base[is_filled], method="inverted_cdf")
        if column.cells.dtype.is_temporal():
            is_shared = np.count_nonzero(numbers == median) >= FEWEST_SHARING_ROWS
            words.append(f"median {np.datetime_as_string(np.datetime64(int(median), 'us'), 'D' if is_shared else 'M')}")
        else:
            words.append(f"median {private_point(numbers[is_filled], float(f'{median:.4g}'), above=True):.8g}")
    if not is_filled.all():
        words.append(f"{column.base[~is_filled].sum():.0%} blank")
    return ", ".join(words)


def _of_labels(old: Column, new: Column, significance: float) -> ColumnShift:
    """Two tests: of the common labels' shares, and of whether rare labels keep to one table."""
    labels = pl.concat([old.cells, new.cells])
    codes, firsts = numbered(labels.rank("dense").fill_null(0).to_numpy())
    parts = np.split(codes, [len(old.cells)])
    shares = np.stack([np.bincount(own, side.base, len(firsts)) for own, side in zip(parts, (old, new), strict=True)])
    counts = shares * np.array([[old.effective_rows], [new.effective_rows]])
    distance, p_value, has_pool = _of_common_labels(shares, counts)
    if has_pool:
        separation, rare_p_value = _separation(codes, old.base, new.base)
        p_value = 2 * min(p_value, rare_p_value)
        if 2 * rare_p_value < significance:
            distance = max(distance, separation)
    is_named = np.maximum(*(np.bincount(own, minlength=len(firsts)) for own in parts)) >= FEWEST_SHARING_ROWS
    if is_named.any():
        most = int(np.where(is_named, np.abs(shares[0] - shares[1]), -1).argmax())
        words = [f"{share:.0%} {labels[int(firsts[most])] or '(missing)'}" for share in shares[:, most]]
    else:
        words = [counted(int(np.count_nonzero(each)), "rare label") for each in shares]
    return ColumnShift(old.cells.name, min(distance, 1.0), bool(p_value < significance), *words)


def _of_common_labels(shares: np.ndarray, counts: np.ndarray) -> tuple[float, float, bool]:
    """The total variation distance and the chi-squared test's p-value, and whether several labels were pooled."""
    order = np.argsort(-counts.sum(0), kind="stable")
    expected = counts.sum(0) * counts.sum(1).min() / counts.sum()
    kept = min(int((expected >= _FEWEST_EXPECTED).sum()), _MOST_LEVELS)
    pooled_shares, pooled = (
        np.column_stack([each[:, order[:kept]], each[:, order[kept:]].sum(1)]) for each in (shares, counts)
    )
    distance = float(np.abs(pooled_shares[0] - pooled_shares[1]).sum() / 2)
    return distance, float(chi2_contingency(pooled[:, pooled.any(0)]).pvalue), len(order) > kept + 1


def _separation(codes: np.ndarray, old_base: np.ndarray, new_base: np.ndarray) -> tuple[float, float]:
    """A lower estimate of the total variation distance that needs no common labels, and its p-value.

    Each row is assigned to the table in which the *other* rows have its label more often. Chance gets half right.
    """
    base, own_table = np.append(old_base, new_base), np.repeat([0, 1], [len(old_base), len(new_base)])
    other_table = 1 - own_table

    def lead_over_chance(labels: np.ndarray) -> float:
        shares = np.stack([np.bincount(labels, np.where(own_table == table, base, 0.0)) for table in (0, 1)])
        own = np.maximum(shares[own_table, labels] - base, 0.0) / np.maximum(1 - base, 1e-12)
        return float(base @ np.sign((own - shares[other_table, labels]).round(12))) / 2

    rng = np.random.default_rng(0)
    shuffled = np.array([lead_over_chance(rng.permutation(codes)) for _ in range(_SHUFFLES)])
    lead = lead_over_chance(codes)
    spread = math.hypot(shuffled.std(ddof=1), base.max())  # one row's worth, since a few repeats decide in steps
    return lead, float(student.sf((lead - shuffled.mean()) / spread, _SHUFFLES - 1))
