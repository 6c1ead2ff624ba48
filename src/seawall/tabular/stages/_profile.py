"""Summaries of the training columns, against which a new table is checked."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from seawall.subgroups import FEWEST_SHARING_ROWS, private_bounds
from seawall.tables import Encoder, tamed
from seawall.tabular.stages._histogram import Histogram, bin_count
from seawall.tabular.stages._stage import FitContext, Layout, Stage

_FAR = 0.5  # beyond the training range, as a share of it


class ColumnProfile(NamedTuple):
    blank: float  # a share
    low: float = 0.0  # this and the rest are of numbers
    high: float = 0.0
    log_size: float = 0.0  # the mean logarithm of those that are not 0
    log_spread: float = -1.0  # negative if there were too few

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        blank, values = column.null_count() / len(column), numbers_of(column)
        sizes = log_sizes(tamed(values))
        if len(sizes) < FEWEST_SHARING_ROWS:
            return cls(blank)
        return cls(blank, *private_bounds(values), float(sizes.mean()), float(sizes.std()))

    @property
    def has_numbers(self) -> bool:
        return self.log_spread >= 0

    def is_far(self, values: Any) -> Any:
        reach = _FAR * self.high - _FAR * self.low
        return (values < self.low - reach) | (values > self.high + reach)

    def joined(self, new: "ColumnProfile") -> "ColumnProfile":
        blank = max(self.blank, new.blank)
        if not (self.has_numbers and new.has_numbers):
            return self._replace(blank=blank)
        low, high = min(self.low, new.low), max(self.high, new.high)
        return ColumnProfile(blank, low, high, new.log_size, max(self.log_spread, new.log_spread))


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile(Stage):
    key = "profile"
    columns: dict[str, ColumnProfile]
    base_rates: list[float]  # of the classes
    histograms: dict[str, Histogram] = field(default_factory=dict)  # of all but dates; older files have none

    @classmethod
    def fit(cls, context: FitContext) -> Self:
        rows = context.training
        totals = np.bincount(rows.y, rows.weights) if rows.classes else np.empty(0)
        columns = {column.name: ColumnProfile.of(column) for column in rows.features}
        undated = (column for column in rows.features if not column.dtype.is_temporal())
        histograms = {column.name: Histogram.of(column, context.encoder) for column in undated}
        return cls(columns=columns, base_rates=(totals / totals.sum()).tolist(), histograms=histograms)

    def has_far_cell(self, frame: pl.DataFrame) -> np.ndarray:
        """For each row."""
        found = np.zeros(frame.height, bool)
        for name, profile in self.columns.items():
            if profile.has_numbers:
                found |= profile.is_far(frame[name].cast(pl.Float64).to_numpy())
        return found

    def has_drifted(self, frame: pl.DataFrame, encoder: Encoder) -> bool:
        """Whether any of its columns differs from the training rows'."""
        for name, histogram in self.histograms.items():
            counts = np.bincount(histogram.bins(frame[name], encoder), minlength=len(histogram.shares))
            if histogram.has_drifted(counts, len(self.histograms)):
                return True
        return False

    def widened(self, frame: pl.DataFrame) -> Self:
        """To hold these rows too, once the model has learnt from them."""
        return replace(
            self, columns={name: old.joined(ColumnProfile.of(frame[name])) for name, old in self.columns.items()}
        )

    def check(self, layout: Layout) -> None:
        if self.columns.keys() != layout.encoder.features.keys() or len(self.base_rates) != layout.classes:
            raise ValueError("the profile is of another table")
        if any(each.has_numbers and layout.encoder.types[name] != "number" for name, each in self.columns.items()):
            raise ValueError("the profile has numbers for a column of another type")
        for name, (cuts, shares, rows) in self.histograms.items():
            if layout.encoder.types[name] == "date" or len(shares) != bin_count(cuts, name, layout.encoder) or rows < 1:
                raise ValueError("a histogram does not fit its column")
        blanks = (each.blank for each in self.columns.values())
        if not (all(0 < rate <= 1 for rate in self.base_rates) and all(0 <= blank <= 1 for blank in blanks)):
            raise ValueError("a share in the profile is out of range")


def numbers_of(column: pl.Series) -> np.ndarray:
    return column.drop_nulls().cast(pl.Float64).to_numpy() if column.dtype.is_numeric() else np.empty(0)


def log_sizes(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.abs(values[values != 0])))
