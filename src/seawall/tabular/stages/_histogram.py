"""A column's training distribution in a few bins, so that drift shows without the training table."""

import math
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from seawall.subgroups import FEWEST_SHARING_ROWS, private_point
from seawall.tables import Category, Encoder, FreeText, word_counts

_BINS, _MOST_LEVELS = 10, 20
_NOTABLE_DRIFT, _FALSE_DRIFT = 0.05, 0.005  # a distance; and the chance that any column of a table is marked


class Histogram(NamedTuple):
    """Numbers are cut at their deciles, and free text by its length. The commonest labels have a bin each."""

    cuts: list[float]  # none for labels
    shares: list[float]  # the last is that of the blanks
    rows: int

    @classmethod
    def of(cls, column: pl.Series, encoder: Encoder) -> Self:
        cuts: list[float] = []
        if not isinstance(encoder.features[column.name], Category):
            values = _numbers(column, encoder)
            values = values[~np.isnan(values)]
            if len(values) >= _BINS * FEWEST_SHARING_ROWS:
                deciles = np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))
                cuts = sorted({private_point(values, each, above=True) for each in deciles})
        counts = np.bincount(cls(cuts, [], 0).bins(column, encoder), minlength=bin_count(cuts, column.name, encoder))
        return cls(cuts, (counts / len(column)).round(5).tolist(), len(column))

    def bins(self, column: pl.Series, encoder: Encoder) -> np.ndarray:
        feature, last = encoder.features[column.name], bin_count(self.cuts, column.name, encoder) - 1
        if isinstance(feature, Category):
            codes = feature.own_codes(column).fill_null(last).to_numpy().clip(0, last - 1).astype(int)
        else:
            codes = np.searchsorted(self.cuts, _numbers(column, encoder))
        return np.where(column.is_null().to_numpy(), last, codes)

    def distance(self, counts: np.ndarray) -> float:
        """The largest change in the share of the rows below a value, or within a set of labels."""
        changes = counts / counts.sum() - self.shares
        return float(np.abs(changes.cumsum()).max() if self.cuts else np.abs(changes).sum() / 2)

    def has_drifted(self, counts: np.ndarray, columns: int) -> bool:
        """Notably, and further than two samples of one population do, by the DKW or McDiarmid's inequality."""
        variance = 1 / counts.sum() + 1 / self.rows
        usual = 0.0 if self.cuts else np.sqrt(np.abs(self.shares)).sum() * math.sqrt(variance / 2 / math.pi)
        by_chance = usual + math.sqrt(variance * math.log(2 * columns / _FALSE_DRIFT) / 2)
        return bool(self.distance(counts) > max(by_chance, _NOTABLE_DRIFT))


def bin_count(cuts: list[float], name: str, encoder: Encoder) -> int:
    feature = encoder.features[name]
    return 2 + (min(len(feature.levels), _MOST_LEVELS) if isinstance(feature, Category) else len(cuts))


def _numbers(column: pl.Series, encoder: Encoder) -> np.ndarray:
    is_text = isinstance(encoder.features[column.name], FreeText)
    return (word_counts(column) if is_text else column).cast(pl.Float64).to_numpy()
