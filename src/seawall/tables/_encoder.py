"""From typed columns to the numbers that a model takes."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse

_SPARSE_BELOW = 0.25


@dataclass(frozen=True)
class Number:
    """Standardised. A missing cell takes the median, and sets a flag if training had such cells."""

    name: str
    fill: float
    centre: float
    scale: float
    flagged: bool

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        values = column.drop_nulls().cast(pl.Float64).to_numpy()
        values = values if len(values) else np.zeros(1)
        fill, centre, scale = float(np.median(values)), float(values.mean()), float(values.std())
        return cls(column.name, fill, centre, scale or 1.0, column.null_count() > 0)

    @property
    def width(self) -> int:
        return 1 + self.flagged

    def for_linear(self, column: pl.Series) -> Any:
        values = (column.cast(pl.Float64).fill_null(self.fill).to_numpy() - self.centre) / self.scale
        return np.column_stack([values, column.is_null().to_numpy()][: self.width])

    def for_trees(self, column: pl.Series) -> np.ndarray:
        return column.cast(pl.Float64).to_numpy()


@dataclass(frozen=True)
class Category:
    """One indicator for each level. A missing cell is a level, and an unseen level sets none."""

    name: str
    levels: list[str | None]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        return cls(column.name, column.unique(maintain_order=True).to_list())

    @property
    def width(self) -> int:
        return len(self.levels)

    def for_linear(self, column: pl.Series) -> Any:
        codes = self.for_trees(column)
        rows = np.flatnonzero(~np.isnan(codes))
        return scipy.sparse.csr_array((np.ones(len(rows)), (rows, codes[rows].astype(int))), (len(codes), self.width))

    def for_trees(self, column: pl.Series) -> np.ndarray:
        codes = column.replace_strict(self.levels, list(range(self.width)), default=None, return_dtype=pl.Float64)
        return codes.to_numpy()


@dataclass(frozen=True)
class Encoder:
    """Everything that is learnt from the training rows' features."""

    columns: list[Number | Category]

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> Self:
        return cls([Number.fit(column) if column.dtype.is_numeric() else Category.fit(column) for column in frame])

    @property
    def types(self) -> dict[str, str]:
        """How to read each column of a later table."""
        return {column.name: "number" if isinstance(column, Number) else "text" for column in self.columns}

    @property
    def linear_width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def categorical_for_trees(self) -> list[bool]:
        """For each column of `for_trees`, whether it holds codes of levels."""
        return [isinstance(column, Category) for column in self.columns]

    def for_linear(self, frame: pl.DataFrame) -> Any:
        """Standardised numbers and indicators; sparse if it is mostly indicators."""
        blocks = [column.for_linear(frame[column.name]) for column in self.columns]
        if len(self.columns) < _SPARSE_BELOW * self.linear_width:
            return scipy.sparse.hstack([scipy.sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([block.toarray() if scipy.sparse.issparse(block) else block for block in blocks])

    def for_trees(self, frame: pl.DataFrame) -> np.ndarray:
        """Plain numbers and codes of levels, with NaN for what is missing or unseen."""
        return np.column_stack([column.for_trees(frame[column.name]) for column in self.columns])

    def to_json(self) -> list[dict[str, Any]]:
        return [{"kind": type(column).__name__, **asdict(column)} for column in self.columns]

    @classmethod
    def from_json(cls, entries: list[dict[str, Any]]) -> Self:
        kinds: dict[str, Any] = {"Number": Number, "Category": Category}
        return cls([kinds[entry["kind"]](**{key: entry[key] for key in entry if key != "kind"}) for entry in entries])
