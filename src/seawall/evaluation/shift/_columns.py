"""How far one column has moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import chi2_contingency, ks_2samp

_MOST_LEVELS = 20
_FEWEST_EXPECTED = 5  # rows of a level in the smaller table, for the chi-squared test


@dataclass(frozen=True)
class ColumnShift:
    """Attributes:
    distance: From 0 to 1, the largest change in the share of rows below a value, or within a set of labels.
    shifted: Whether that is beyond chance, allowing for the number of columns.
    reference, new: The median, or the label whose share changed most and that share.
    """

    name: str
    distance: float
    shifted: bool
    reference: str
    new: str


def column_shift(old: pl.Series, new: pl.Series, significance: float) -> ColumnShift:
    distance, chance, words = (_of_labels if old.dtype == pl.String else _of_quantities)(old, new)
    return ColumnShift(old.name, float(distance), bool(chance < significance), *words)


def _of_quantities(*columns: pl.Series) -> tuple[float, float, list[str]]:
    """A blank counts as the lowest value."""
    numbers = [
        (each.cast(pl.Datetime("us")) if each.dtype.is_temporal() else each).cast(pl.Float64) for each in columns
    ]
    test = ks_2samp(*(each.fill_null(-np.inf).to_numpy() for each in numbers), method="asymp")
    return test.statistic, test.pvalue, list(map(_typical, columns))


def _typical(column: pl.Series) -> str:
    median: Any = column.median()
    words = (
        "" if median is None else f"median {median:.4g}" if column.dtype.is_numeric() else f"median {median:%Y-%m-%d}"
    )
    return ", ".join(filter(None, [words, f"{column.null_count() / len(column):.0%} blank" * column.has_nulls()]))


def _of_labels(old: pl.Series, new: pl.Series) -> tuple[float, float, list[str]]:
    """Rare labels are pooled, or their noise would pass for a distance."""
    both = pl.DataFrame({"label": pl.concat([old, new]), "is_new": np.arange(len(old) + len(new)) >= len(old)})
    levels = (
        both.group_by("label", maintain_order=True)
        .agg(rows=pl.len(), new=pl.sum("is_new"))
        .sort("rows", descending=True, maintain_order=True)
    )
    sizes = np.array([[len(old)], [len(new)]])
    counts = np.stack([(levels["rows"] - levels["new"]).to_numpy(), levels["new"].to_numpy()]).astype(np.float64)
    kept = min(int((counts.sum(0) * sizes.min() / sizes.sum() >= _FEWEST_EXPECTED).sum()), _MOST_LEVELS)
    pooled = np.column_stack([counts[:, :kept], counts[:, kept:].sum(1)])
    pooled = pooled[:, pooled.any(0)]
    most = int(np.abs(np.diff(counts / sizes, axis=0)).argmax())
    words = [f"{share:.0%} {levels['label'][most] or '(missing)'}" for share in (counts / sizes)[:, most]]
    return np.abs(np.diff(pooled / sizes, axis=0)).sum() / 2, chi2_contingency(pooled).pvalue, words
