"""Readable conditions on one column."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall.subgroups import FEWEST_SHARING_ROWS, private_point

_CUTS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_MOST_LEVELS = 50  # rarer ones seldom have the rows for a segment


class Condition(NamedTuple):
    column: str
    operator: str
    value: Any = None

    def holds(self, frame: pl.DataFrame) -> np.ndarray:
        column = frame[self.column]
        if self.operator == "is missing":
            return column.is_null().to_numpy()
        compare = {"<=": column.le, ">": column.gt, "=": column.eq, "!=": column.ne_missing}[self.operator]
        return np.asarray(compare(self.value).fill_null(False).to_numpy())

    def __str__(self) -> str:
        return " ".join(str(part) for part in self if part is not None)


class Binned(NamedTuple):
    """A column in a few bins, so that one pass over the rows scores all its conditions."""

    codes: np.ndarray
    conditions: list[Condition]
    bins: np.ndarray  # (conditions, bins): which bins meet each condition

    @classmethod
    def of(cls, column: pl.Series, whole: pl.Series | None = None) -> "Binned":
        """``whole`` is the column of all rows, if these are a sample."""
        values, name = column.drop_nulls(), column.name
        if column.dtype == pl.String:
            counts = values.to_frame("level").group_by("level", maintain_order=True).len()
            counts = counts.filter(pl.col("len") >= FEWEST_SHARING_ROWS)
            marks = counts.sort("len", descending=True, maintain_order=True)["level"].head(_MOST_LEVELS)
            codes = column.replace_strict(marks, list(range(len(marks))), default=len(marks), return_dtype=pl.Int64)
            meets, operators = np.eye(len(marks), len(marks) + 2), ("=", "!=")
        else:
            marks = _cuts(values, values if whole is None else whole.drop_nulls())
            codes = marks.search_sorted(column.cast(marks.dtype), side="left").cast(pl.Int64)
            meets, operators = np.tri(len(marks), len(marks) + 2), ("<=", ">")
        missing = np.eye(1, len(marks) + 2, len(marks) + 1)
        others = 1 - meets - (0 if column.dtype == pl.String else missing)
        conditions = [Condition(name, operator, mark) for operator in operators for mark in marks.to_list()]
        positions = np.where(column.is_null().to_numpy(), len(marks) + 1, codes.fill_null(0).to_numpy())
        return cls(positions, [*conditions, Condition(name, "is missing")], np.vstack([meets, others, missing]))

    def totals(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each condition, the sum of ``values`` over those of ``rows`` that meet it."""
        return np.asarray((self.bins * np.bincount(self.codes[rows], values, self.bins.shape[1])).sum(1))


def _cuts(values: pl.Series, whole: pl.Series) -> pl.Series:
    """A report quotes them, so none is a value that few rows of the ``whole`` column share."""
    if values.is_empty():
        return values
    ordered = values.sort()
    cuts = ordered.gather([int(share * len(ordered)) for share in _CUTS]).unique().sort()
    if values.dtype.is_temporal():
        seconds, at = (each.cast(pl.Datetime("us")).dt.epoch("us").to_numpy() / 1e6 for each in (whole, cuts))
        moved = np.array([private_point(seconds, cut, above=True) for cut in at])
        return cuts if (moved == at).all() else pl.Series((moved * 1e6).round().astype("M8[us]"))
    numbers = whole.cast(pl.Float64).to_numpy()
    private = [private_point(numbers, cut, above=True) for cut in _with_few_digits(cuts)]
    return cuts if private == cuts.to_list() else pl.Series(private).unique().sort()


def _with_few_digits(cuts: pl.Series) -> list[float]:
    """As few as keep the cuts apart."""
    if cuts.dtype.is_float():
        for digits in range(3, 15):
            rounded = [float(f"{cut:.{digits}g}") for cut in cuts]
            if len(set(rounded)) == len(cuts):
                return rounded
    return cuts.to_list()
