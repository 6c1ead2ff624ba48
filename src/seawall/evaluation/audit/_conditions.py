"""Readable conditions on one column."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

_CUTS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_MOST_LEVELS = 50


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
    def of(cls, column: pl.Series) -> "Binned":
        values, name = column.drop_nulls(), column.name
        if column.dtype == pl.String:
            counts = values.to_frame("level").group_by("level", maintain_order=True).len()
            marks = counts.sort("len", descending=True, maintain_order=True)["level"].head(_MOST_LEVELS)
            codes = column.replace_strict(marks, list(range(len(marks))), default=len(marks), return_dtype=pl.Int64)
            meets, operators = np.eye(len(marks), len(marks) + 2), ("=", "!=")
        else:
            marks = _cuts(values)
            codes = marks.search_sorted(column, side="left").cast(pl.Int64)
            meets, operators = np.tri(len(marks), len(marks) + 2), ("<=", ">")
        missing = np.eye(1, len(marks) + 2, len(marks) + 1)
        others = 1 - meets - (0 if column.dtype == pl.String else missing)
        conditions = [Condition(name, operator, mark) for operator in operators for mark in marks.to_list()]
        positions = np.where(column.is_null().to_numpy(), len(marks) + 1, codes.fill_null(0).to_numpy())
        return cls(positions, [*conditions, Condition(name, "is missing")], np.vstack([meets, others, missing]))

    def totals(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each condition, the sum of ``values`` over those of ``rows`` that meet it."""
        return np.asarray((self.bins * np.bincount(self.codes[rows], values, self.bins.shape[1])).sum(1))


def _cuts(values: pl.Series) -> pl.Series:
    if values.is_empty():
        return values
    ordered = values.sort()
    cuts = ordered.gather([int(share * len(ordered)) for share in _CUTS]).unique().sort()
    if cuts.dtype.is_float():  # as few digits as keep the cuts apart
        for digits in range(3, 15):
            rounded = pl.Series([float(f"{cut:.{digits}g}") for cut in cuts])
            if rounded.n_unique() == len(cuts):
                return rounded
    return cuts
