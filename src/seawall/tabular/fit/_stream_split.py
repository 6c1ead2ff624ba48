"""Which rows of a long table are held out, and which of those are measured. Each row is decided by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from seawall.tabular.fit._split import HELD_OUT, first_held_time
from seawall.tabular.fit._stream_sample import draws
from seawall.tabular.rows import Roles, joint_keys, time_ranks

MEASURED_ROWS = 250_000  # more would hardly narrow an interval
_FEWEST_STRATA = 25  # so that each of a few strata does not claim a large share of those


@dataclass(frozen=True)
class StreamedSplit:
    roles: Roles
    seed: int
    share: float  # that is held out
    first_held: Any = None  # with --time
    copy_columns: tuple[str, ...] = ()  # if rows repeat, the features by which a copy goes where its original does
    strata: tuple[str, ...] = ()  # columns
    rates: dict[str, float] | None = None  # by stratum: the chance that a held-out row is measured

    @classmethod
    def of(cls, sample: pl.DataFrame, roles: Roles, seed: int, *, has_test: bool) -> Self:
        times = time_ranks(sample, roles.time)
        if has_test or times is None:
            return cls(roles, seed, 0.0 if has_test else HELD_OUT)
        first = _instants(sample[str(roles.time)]).filter(times == first_held_time(times))[0]
        return cls(roles, seed, HELD_OUT, first)

    @property
    def how(self) -> str:
        if self.roles.time:
            return "the latest"
        return "whole entities" if self.roles.id else "at random"

    def measuring(self, held: pl.DataFrame, rows_for_each: float, most: int, strata: Sequence[str]) -> Self:
        """Measure about ``most`` rows, and at most as many again from rare subgroups or classes.

        ``held`` is a sample of the held-out rows, of which each stands for ``rows_for_each``.
        """
        if len(held) * rows_for_each <= most:
            return self
        split = replace(self, strata=tuple(strata))
        counts = dict(split._strata_of(held).value_counts().rows())
        least, common = most / max(len(counts), _FEWEST_STRATA), most / (len(held) * rows_for_each)
        rates = {name: min(max(common, least / (count * rows_for_each)), 1.0) for name, count in counts.items()}
        return replace(split, rates=rates)

    def is_held(self, frame: pl.DataFrame, positions: np.ndarray) -> np.ndarray:
        if self.first_held is not None:
            return np.asarray(_instants(frame[str(self.roles.time)]) >= self.first_held)
        keys = positions
        if self.roles.id is not None:
            keys = entity_keys(frame[self.roles.id])
        elif self.copy_columns:
            columns = frame.select(pl.selectors.by_name(self.copy_columns))
            cells = (np.where(column.is_null(), np.uint64(0), entity_keys(column)) for column in columns)
            keys = joint_keys(cells, len(frame))
        return draws(keys, self.seed, 1) < self.share

    def measuring_weights(self, held: pl.DataFrame, positions: np.ndarray) -> np.ndarray:
        """How many held-out rows each stands for; 0 if it is not measured."""
        if self.rates is None:
            return np.ones(len(held))
        rates = self._strata_of(held).replace_strict(self.rates, default=1.0, return_dtype=pl.Float64).to_numpy()
        return np.asarray((draws(positions, self.seed, 2) < rates) / rates)

    def _strata_of(self, frame: pl.DataFrame) -> pl.Series:
        labels = [pl.lit(frame[name].cast(pl.String).fill_null("\0")) for name in self.strata]
        return (
            pl.select(pl.concat_str(labels, separator="\1")).to_series()
            if labels
            else pl.repeat("", len(frame), eager=True)
        )


def entity_keys(column: pl.Series) -> np.ndarray:
    """The same for one entity in every part, whether that was read as whole numbers or not."""
    if column.dtype.is_float():
        whole = column.cast(pl.Int64, strict=False)
        return np.where((whole == column).fill_null(False), whole.hash(0), column.hash(0))
    return (_instants(column) if column.dtype.is_temporal() else column).hash(0).to_numpy()


def _instants(column: pl.Series) -> pl.Series:
    return column.cast(pl.Datetime("us") if column.dtype.is_temporal() else pl.Float64)
