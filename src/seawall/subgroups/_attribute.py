"""One column that subgroups are made from."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Number
from typing import Any, Literal, Self

import numpy as np

from seawall._core import is_missing
from seawall.subgroups._membership import MISSING, Membership, as_labels, names_of
from seawall.subgroups._privacy import FEWEST_SHARING_ROWS, private_point

_MOST_UNBANDED = 24  # distinct numbers; more are a quantity, and fewer may be codes or hours
_BAND_SHARES = (0.25, 0.5, 0.75)
RARE_VALUES = "(rare values)"

# What becomes of a value that few rows share: it may be anything, it is no cut of a band, or it is not named either.
Privacy = Literal["none", "cuts", "values"]


@dataclass(frozen=True)
class Attribute:
    """Its levels are its values or, given ``cuts``, the bands between those and a last one for a missing value."""

    name: str
    values: list[str | int | float | None]
    cuts: list[float] | None = None
    is_date: bool = False
    pools_rare: bool = False  # whether a last level holds every value that is not listed

    def __post_init__(self) -> None:
        if len(set(self.values)) < len(self.values) or (self.cuts and self.cuts != sorted(set(self.cuts))):
            raise ValueError("an attribute's levels repeat or are out of order")

    @classmethod
    def fit(cls, name: str, column: Any, *, banded: bool, privacy: Privacy = "none") -> Self:
        column = _with_plain_times(column)
        membership = Membership.of(column)
        labels = membership.labels
        assert labels is not None
        is_date = labels.dtype.kind == "M"
        if banded and len(labels) > _MOST_UNBANDED and (is_date or all(map(_is_quantity, labels))):
            return cls(name, [], _quartile_cuts(_numbers(column), privacy), is_date)
        is_listed = membership.totals() >= (FEWEST_SHARING_ROWS if privacy == "values" else 0)
        return cls(name, list(dict.fromkeys(map(_plain, labels[is_listed]))), pools_rare=not is_listed.all())

    @cached_property
    def level_names(self) -> list[str]:
        if self.cuts is None:
            return [*names_of(self.values), RARE_VALUES]
        ends = [str(_plain(np.datetime64(round(cut), "s") if self.is_date else cut)) for cut in self.cuts]
        inner = [f"{low} to under {high}" for low, high in pairwise(ends)]
        return [f"under {ends[0]}", *inner, f"{ends[-1]} and over", MISSING]

    def levels(self, column: Any) -> np.ndarray:
        """Each row's level, or -1 for one that was not seen. True is 1, and a code may be text or a number."""
        column = _with_plain_times(column)
        if self.cuts is not None:
            numbers = _numbers(column)
            return np.where(np.isnan(numbers), len(self.cuts) + 1, np.searchsorted(self.cuts, numbers, side="right"))
        if len(column) == 1:
            return np.array([self._level_of(column[0])])
        own = Membership.of(column)
        assert own.labels is not None
        return np.take(np.array(list(map(self._level_of, own.labels)), dtype=np.int64), own.codes)

    def _level_of(self, label: Any) -> int:
        position, alike = self._positions
        label = _plain(label)
        unlisted = len(self.values) if self.pools_rare else -1
        return position.get(label, alike.get(_loosely(label), unlisted))

    @cached_property
    def _positions(self) -> tuple[dict[Any, int], dict[str | None, int]]:
        position = {value: level for level, value in enumerate(self.values)}
        return position, {_loosely(value): level for value, level in position.items()}


def _quartile_cuts(numbers: np.ndarray, privacy: Privacy) -> list[float]:
    numbers = numbers[np.isfinite(numbers)]
    cuts = np.unique(np.quantile(numbers, _BAND_SHARES, method="higher"))
    cuts = cuts[cuts > numbers.min()]
    if not len(cuts):
        cuts = np.unique(numbers)[1:2]
    return [float(cut) if privacy == "none" else private_point(numbers, cut, above=False) for cut in cuts]


def _loosely(value: Any) -> str | None:
    if isinstance(value, float) and abs(value) < np.finfo(np.float32).max:
        return str(np.float32(value))  # the same number may come in either precision
    return None if value is None else {"true": "1", "false": "0"}.get(str(value), str(value))


def _with_plain_times(column: Any) -> Any:
    """Dates of any type as NumPy's, in UTC, and durations as seconds."""
    array = as_labels(column)
    if array.dtype == object:
        first = next((each for each in array if not is_missing(each)), None)
        if isinstance(first, datetime.date):
            return np.array([None if is_missing(each) else _without_zone(each) for each in array], "M8[us]")
    return array / np.timedelta64(1, "s") if array.dtype.kind == "m" else array


def _without_zone(day: Any) -> Any:
    return day.replace(tzinfo=None) - day.utcoffset() if getattr(day, "tzinfo", None) else day


def _is_quantity(label: Any) -> bool:
    return is_missing(label) or (isinstance(label, Number) and not isinstance(label, bool))


def _numbers(column: Any) -> np.ndarray:
    """Dates count seconds. NaN is missing."""
    array = np.asarray(column)
    if array.dtype.kind == "M":
        return np.asarray((array - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return np.array([np.nan if is_missing(each) else each for each in array] if array.dtype == object else array, float)


def _plain(label: Any) -> Any:
    """A label as JSON holds it, whatever container it came in."""
    if is_missing(label):
        return None
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    if isinstance(label, bool | np.bool_):
        return str(label).lower()
    if _is_quantity(label):
        is_whole = math.isfinite(label) and label == int(label)
        return int(label) if is_whole else float(label)
    return str(label)
