"""How one column of each type becomes numbers. Each class is learnt from training rows and stored as JSON.

The methods for one cell give the same numbers, without the cost of a column.
"""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
import scipy.sparse

from seawall._core import expect, expect_list
from seawall.tables.cells import has_spelling_variants, match_labels

MAX_LEVELS = 250
_CALENDAR = ("month", "weekday", "hour")
_EPOCH = datetime.datetime(1970, 1, 1)

# A table's typed columns, or one row's typed cells.
Typed = pl.DataFrame | dict[str, Any]


def fewest_rows_for_level(rows: int) -> int:
    return min(5, 1 + rows // 100)


@dataclass(frozen=True)
class Number:
    """Standardised. A missing cell takes the median, and sets a flag if training had such cells."""

    TYPE: ClassVar[str] = "number"

    fill: float
    centre: float
    scale: float
    flagged: bool

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        values = column.drop_nulls().cast(pl.Float64).to_numpy()
        flagged = 0 < len(values) < len(column)
        if len(values) == 0 or values.min() == values.max():  # rounding would give a constant a tiny spread
            constant = float(values[0]) if len(values) else 0.0
            return cls(constant, constant, 1.0, flagged)
        size = np.ldexp(0.5, np.frexp(np.abs(values).max())[1])  # a power of two, so that squares cannot overflow
        fill, centre, scale = (float(size * statistic(values / size)) for statistic in (np.median, np.mean, np.std))
        return cls(fill, centre, scale or 1.0, flagged)

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        fill, centre, scale = (expect(entry[name], float) for name in ("fill", "centre", "scale"))
        if scale <= 0:
            raise ValueError("a scale is not positive")
        return cls(fill, centre, scale, expect(entry["flagged"], bool))

    @property
    def width(self) -> int:
        return 1 + self.flagged

    @property
    def categorical(self) -> list[bool]:
        return [False]

    def for_linear(self, column: pl.Series) -> list[Any]:
        values = self.for_trees(column)[0][:, None]
        gaps = np.isnan(values)
        with np.errstate(over="ignore"):  # a prediction that overflows is refused by its row
            return [(np.where(gaps, self.fill, values) - self.centre) / self.scale, gaps.astype(float)][: self.width]

    def for_trees(self, column: pl.Series) -> list[np.ndarray]:
        return [(column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()]

    def cell_for_linear(self, cell: float | None) -> list[float]:
        return [((self.fill if cell is None else cell) - self.centre) / self.scale, cell is None][: self.width]

    def cell_for_trees(self, cell: float | None) -> list[float]:
        return [math.nan if cell is None else cell]


@dataclass(frozen=True)
class Category:
    """One indicator for each level, of which missing is one.

    If training had rare levels, they share a last indicator, and unseen levels join them. Otherwise those set none.
    """

    TYPE: ClassVar[str] = "text"

    levels: list[str | None]
    pooled: bool
    exact: bool = False  # whether a label in another spelling is another label

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        # In order of frequency and then of appearance, so that the model does not depend on how labels are spelled.
        counts = column.cast(pl.String).to_frame("level").group_by("level", maintain_order=True).len()
        common = counts.filter(pl.col("len") >= fewest_rows_for_level(len(column)))
        levels = common.sort("len", descending=True, maintain_order=True)["level"].head(MAX_LEVELS)
        return cls(levels.to_list(), len(levels) < len(counts), has_spelling_variants(counts["level"]))

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        levels, pooled = expect_list(entry["levels"], str, type(None)), expect(entry["pooled"], bool)
        feature = cls(levels, pooled, expect(entry.get("exact", False), bool))
        if feature.width == 0:
            raise ValueError("a column of text has no levels")
        return feature

    @property
    def width(self) -> int:
        return len(self.levels) + self.pooled

    @property
    def categorical(self) -> list[bool]:
        return [True]

    @cached_property
    def _positions(self) -> dict[str | None, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @property
    def _unseen(self) -> float:
        return len(self.levels) if self.pooled else math.nan

    def own_codes(self, column: pl.Series) -> pl.Series:
        """Each cell's position among the levels, or null."""
        column = column.cast(pl.String)
        positions = self._positions
        known = [each for each in positions if each is not None]
        matches = match_labels(known if self.exact else column.drop_nulls().unique().to_list(), known)
        old = pl.Series([None, *matches], dtype=pl.String)
        new = pl.Series([positions.get(level) for level in (None, *matches.values())], dtype=pl.Float64)
        return column.replace_strict(old, new, default=None, return_dtype=pl.Float64)

    def for_linear(self, column: pl.Series) -> list[Any]:
        return [_indicators(self.for_trees(column)[0], self.width)]

    def for_trees(self, column: pl.Series) -> list[np.ndarray]:
        return [self.own_codes(column).fill_null(self._unseen).to_numpy()]

    def cell_for_linear(self, cell: str | None) -> list[float]:
        code = self.cell_for_trees(cell)[0]
        return [code == each for each in range(self.width)]

    def cell_for_trees(self, cell: str | None) -> list[float]:
        """The cell must be spelled as its level is."""
        return [self._positions.get(cell, self._unseen)]


@dataclass(frozen=True)
class Moment:
    """A trend in days, and whichever of the month, the weekday and the hour varied in training."""

    TYPE: ClassVar[str] = "date"

    trend: Number
    calendar: dict[str, list[int]]  # the values seen

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        seen = {part: _part(column, part).drop_nulls().unique().sort().to_list() for part in _CALENDAR}
        return cls(Number.fit(_days(column)), {part: values for part, values in seen.items() if len(values) > 1})

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        calendar = expect(entry["calendar"], dict)
        if calendar.keys() - _CALENDAR or not all(calendar.values()):
            raise ValueError("unknown part of a date")
        parts = {part: expect_list(calendar[part], int) for part in _CALENDAR if part in calendar}
        return cls(Number.from_json(expect(entry["trend"], dict)), parts)

    @property
    def width(self) -> int:
        return self.trend.width + sum(map(len, self.calendar.values()))

    @property
    def categorical(self) -> list[bool]:
        return [False] * (1 + len(self.calendar))

    def for_linear(self, column: pl.Series) -> list[Any]:
        blocks = self.trend.for_linear(_days(column))
        for part, seen in self.calendar.items():
            codes = _part(column, part).replace_strict(seen, range(len(seen)), default=None, return_dtype=pl.Float64)
            blocks.append(_indicators(codes.to_numpy(), len(seen)))
        return blocks

    def for_trees(self, column: pl.Series) -> list[np.ndarray]:
        return [_days(column).to_numpy(), *(_part(column, part).cast(pl.Float64).to_numpy() for part in self.calendar)]

    def cell_for_linear(self, cell: datetime.datetime | None) -> list[float]:
        days, *parts = self.cell_for_trees(cell)
        flags = (part == each for part, seen in zip(parts, self.calendar.values(), strict=True) for each in seen)
        return [*self.trend.cell_for_linear(None if cell is None else days), *flags]

    def cell_for_trees(self, cell: datetime.datetime | None) -> list[float]:
        if cell is None:
            return [math.nan] * (1 + len(self.calendar))
        parts = {"month": cell.month, "weekday": cell.isoweekday(), "hour": cell.hour}
        return [(cell - _EPOCH) / datetime.timedelta(days=1), *map(parts.__getitem__, self.calendar)]


def _days(column: pl.Series) -> pl.Series:
    return column.cast(pl.Datetime("us")).dt.epoch("us") / 86_400e6


def _part(column: pl.Series, part: str) -> pl.Series:
    values: pl.Series = getattr(column.cast(pl.Datetime("us")).dt, part)()
    return values.cast(pl.Int64)


def _indicators(codes: np.ndarray, width: int) -> Any:
    is_set = ~np.isnan(codes)
    starts = np.concatenate([[0], np.cumsum(is_set)])
    return scipy.sparse.csr_array((np.ones(starts[-1]), codes[is_set].astype(np.int32), starts), (len(codes), width))
