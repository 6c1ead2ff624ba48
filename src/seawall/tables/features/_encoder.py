"""From typed columns to the numbers that a model takes."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
import scipy.sparse

from seawall.tables.cells import type_name
from seawall.tables.features._features import Category, Date, Number, Typed

_SPARSE_BELOW = 0.25  # the share of cells that are not 0, below which a sparse matrix is smaller and quicker
_FEATURES: dict[str, type[Number | Category | Date]] = {kind.TYPE: kind for kind in (Number, Category, Date)}


@dataclass(frozen=True)
class Encoder:
    """Everything that is learnt from the training rows' features."""

    features: dict[str, Number | Category | Date]

    @classmethod
    def fit(
        cls,
        frame: pl.DataFrame,
        weights: np.ndarray | None = None,
        *,
        verbatim: Collection[str] = (),
        time: str | None = None,
    ) -> Self:
        """Labels of the ``verbatim`` columns match only as they are spelled. ``time`` may name a column of numbers."""

        def feature_of(column: pl.Series) -> Number | Category | Date:
            kind = type_name(column.dtype)
            if kind == Category.TYPE:
                return Category.fit(column, is_verbatim=column.name in verbatim)
            if kind == Date.TYPE:
                return Date.fit(column, weights)
            return Number.fit(column, weights, is_time=column.name == time)

        return cls({column.name: feature_of(column) for column in frame})

    @property
    def types(self) -> dict[str, str]:
        """How to read each column of a new table."""
        return {name: feature.TYPE for name, feature in self.features.items()}

    @property
    def linear_width(self) -> int:
        return sum(feature.width for feature in self.features.values())

    @property
    def categorical_for_trees(self) -> list[bool]:
        """For each column of `for_trees`, whether it holds codes of levels."""
        return [each for feature in self.features.values() for each in feature.categorical]

    def for_linear(self, frame: Typed) -> Any:
        """Standardised numbers and indicators; sparse if it is mostly indicators."""
        if isinstance(frame, dict):
            return _one_row(feature.cell_for_linear(frame[name]) for name, feature in self.features.items())
        blocks = [block for name, feature in self.features.items() for block in feature.for_linear(frame[name])]
        if len(blocks) < _SPARSE_BELOW * self.linear_width:
            return scipy.sparse.hstack([scipy.sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([block.toarray() if scipy.sparse.issparse(block) else block for block in blocks])

    def for_trees(self, frame: Typed) -> np.ndarray:
        """Plain numbers and codes of levels, with NaN for what is missing or unseen."""
        if isinstance(frame, dict):
            return _one_row(feature.cell_for_trees(frame[name]) for name, feature in self.features.items())
        return np.column_stack([each for name, one in self.features.items() for each in one.for_trees(frame[name])])

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": name, "type": feature.TYPE, **asdict(feature)} for name, feature in self.features.items()]

    @classmethod
    def from_json(cls, entries: Any) -> Self:
        """Raises KeyError or ValueError if ``entries`` is not what `to_json` gives."""
        heads = msgspec.convert(entries, list[_Head])
        features = {
            head.name: msgspec.convert(entry, _FEATURES[head.type]) for head, entry in zip(heads, entries, strict=True)
        }
        if not 0 < len(features) == len(heads):
            raise ValueError("there are no features, or a name repeats")
        return cls(features)


class _Head(msgspec.Struct):
    name: str
    type: str


def _one_row(parts: Iterable[list[float]]) -> np.ndarray:
    return np.array([list(itertools.chain(*parts))], float)


def clipped(frame: Typed, bounds: Mapping[str, tuple[float, float]]) -> Typed:
    """With the numbers of some columns cut to their bounds."""
    if isinstance(frame, dict):
        filled = [name for name in bounds if frame[name] is not None]
        return frame | {name: min(max(frame[name], bounds[name][0]), bounds[name][1]) for name in filled}
    return frame.with_columns(frame[name].cast(pl.Float64).clip(low, high) for name, (low, high) in bounds.items())
