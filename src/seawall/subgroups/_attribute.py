"""One column that subgroups are made from."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Number
from typing import Any, Self

import numpy as np

from seawall._core import expect, expect_list, is_missing
from seawall.subgroups._membership import MISSING, Membership, as_labels, names_of

_MOST_UNBANDED = 24  # distinct numbers; more are a quantity, and fewer may be codes or hours
_BAND_SHARES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Attribute:
    """Its levels are its values or, given ``cuts``, the bands between those and a last one for a missing value."""

    name: str
    values: list[Any]
    cuts: list[float] | None = None
    is_date: bool = False

    @classmethod
    def fit(cls, name: str, column: Any, *, banded: bool) -> Self:
        column = _with_plain_times(column)
        labels = Membership.of(column).labels
        assert labels is not None
        is_date = labels.dtype.kind == "M"
        if not banded or len(labels) <= _MOST_UNBANDED or not (is_date or all(map(_is_quantity, labels))):
            return cls(name, list(dict.fromkeys(map(_plain, labels))))
        numbers = np.sort(_numbers(column))
        numbers = numbers[np.isfinite(numbers)]
        cuts = np.unique(np.quantile(numbers, _BAND_SHARES, method="higher"))
        cuts = cuts[cuts > numbers[0]]
        return cls(name, [], (cuts if len(cuts) else np.unique(numbers)[1:2]).tolist(), is_date)

    @cached_property
    def level_names(self) -> list[str]:
        if self.cuts is None:
            return names_of(self.values)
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
        return position.get(label, alike.get(_loosely(label), -1))

    @cached_property
    def _positions(self) -> tuple[dict[Any, int], dict[str | None, int]]:
        position = {value: level for level, value in enumerate(self.values)}
        return position, {_loosely(value): level for value, level in position.items()}

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        cuts = None if expect(entry, dict)["cuts"] is None else sorted(expect_list(entry["cuts"], float))
        values = expect_list(entry["values"], str, int, float, type(None))
        return cls(expect(entry["name"], str), values, cuts, expect(entry["is_date"], bool))


def _loosely(value: Any) -> str | None:
    return None if value is None else {"true": "1", "false": "0"}.get(str(value), str(value))


def _with_plain_times(column: Any) -> Any:
    """Dates of any type as NumPy's, in UTC, and durations as seconds."""
    array = as_labels(column)
    if array.dtype == object and isinstance(
        next((each for each in array if not is_missing(each)), None), datetime.date
    ):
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
        return int(label) if math.isfinite(label) and label == int(label) else float(label)
    return str(label)
