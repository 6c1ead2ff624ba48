"""Summaries of the training columns, and notes on a later table that strays from them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from seawall._core import expect, expect_list, quoted

Cut = TypeVar("Cut", pl.DataFrame, dict[str, Any])

_FAR = 0.5  # beyond the training range, as a share of it
_NOTABLE_SHARE = 0.01
_BLANKER = 0.2  # the rise in the share of blanks that counts, where training had some
_OTHER_SCALE = 5.0
_FEWEST_FOR_A_SCALE = 3


class _Summary(NamedTuple):
    blank: float  # a share
    low: float = 0.0  # this and the rest are of numbers
    high: float = 0.0
    log_size: float = 0.0  # the mean logarithm of those that are not 0
    log_spread: float = -1.0


@dataclass(frozen=True)
class Profile:
    columns: dict[str, _Summary]
    base_rates: list[float]  # of the classes

    @classmethod
    def of(cls, frame: pl.DataFrame, base_rates: list[float]) -> Self:
        columns = {}
        for column in frame:
            summary, values = _Summary(column.null_count() / len(column)), _numbers(column)
            if len(sizes := _log_sizes(values)):
                summary = _Summary(summary.blank, *map(float, (values.min(), values.max(), sizes.mean(), sizes.std())))
            columns[column.name] = summary
        return cls(columns, base_rates)

    def widened(self, frame: pl.DataFrame) -> Self:
        """To hold these rows too, once the model has learnt from them."""
        columns = dict(self.columns)
        for name, new in self.of(frame, []).columns.items():
            old = columns[name]
            columns[name] = old._replace(blank=max(old.blank, new.blank))
            if min(old.log_spread, new.log_spread) >= 0:
                columns[name] = new._replace(
                    blank=columns[name].blank,
                    low=min(old.low, new.low),
                    high=max(old.high, new.high),
                    log_spread=max(old.log_spread, new.log_spread),
                )
        return type(self)(columns, self.base_rates)

    def to_json(self) -> dict[str, Any]:
        return {"columns": {name: list(each) for name, each in self.columns.items()}, "base_rates": self.base_rates}

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        columns, rates = (
            expect(expect(entry, dict)["columns"], dict),
            expect_list(entry["base_rates"], float, distinct=False),
        )
        if not all(0 < rate <= 1 for rate in rates):
            raise ValueError("a base rate is no share")
        return cls({name: _Summary(*expect_list(each, float, distinct=False)) for name, each in columns.items()}, rates)


class Strays:
    """Counts how a table differs from a profile, over any number of parts."""

    def __init__(self, profile: Profile) -> None:
        self._columns, self._rows = profile.columns, 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._log_sizes: dict[str, float] = defaultdict(float)

    def add(self, frame: pl.DataFrame) -> None:
        self._rows += frame.height
        for name, known in self._columns.items():
            self._counts[name]["blank"] += frame[name].null_count()
            if known.log_spread >= 0:
                values, reach = _numbers(frame[name]), _FAR * known.high - _FAR * known.low
                sizes = _log_sizes(values)
                far = (values < known.low - reach) | (values > known.high + reach)
                self._counts[name].update(far=int(far.sum()), sized=len(sizes))
                self._log_sizes[name] += float(sizes.sum())

    def notes(self) -> list[str]:
        """At most one for each kind of difference."""
        rescaled, far, blank = [], [], []
        for name, known in self._columns.items():
            counts = self._counts[name]
            change = self._log_sizes[name] / max(counts["sized"], 1) - known.log_size
            least = max(np.log(_OTHER_SCALE), known.log_spread * max(1.5, 4 / max(counts["sized"], 1) ** 0.5))
            if counts["sized"] >= _FEWEST_FOR_A_SCALE and abs(change) > least:
                factor = np.exp(min(abs(change), 700))
                rescaled.append(f"{quoted(name)} (about {factor:,.0f} times {'larger' if change > 0 else 'smaller'})")
            elif counts["far"] >= _NOTABLE_SHARE * self._rows:
                far.append(f"{quoted(name)} ({self._share(counts['far'])}; it was {known.low:.4g} to {known.high:.4g})")
            usual = known.blank + (_BLANKER + 1 / self._rows if known.blank else _NOTABLE_SHARE)
            if counts["blank"] >= usual * self._rows:
                blank.append(f"{quoted(name)} ({self._share(counts['blank'])}; it was {known.blank:.0%})")
        sentences = (
            (rescaled, "Numbers are on another scale than in training: {}. Check their units."),
            (far, "Numbers lie far outside their training range: {}. Predictions there are guesses."),
            (blank, "Cells are blank more often than in training: {}. Check how the table was exported."),
        )
        return [
            text.format("; ".join(found[:8]) + f"; and {len(found) - 8:,} more" * (len(found) > 8))
            for found, text in sentences
            if found
        ]

    def _share(self, count: int) -> str:
        return f"{count:,} of {self._rows:,} rows"


def clipped(frame: Cut, bounds: dict[str, list[float]]) -> Cut:
    if isinstance(frame, dict):
        return frame | {
            name: min(max(frame[name], low), high) for name, (low, high) in bounds.items() if frame[name] is not None
        }
    return frame.with_columns(frame[name].cast(pl.Float64).clip(low, high) for name, (low, high) in bounds.items())


def _numbers(column: pl.Series) -> np.ndarray:
    return column.drop_nulls().cast(pl.Float64).to_numpy() if column.dtype.is_numeric() else np.empty(0)


def _log_sizes(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(np.abs(values[values != 0])))
