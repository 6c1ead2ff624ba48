"""From typed columns to the numbers that a model takes."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse

from seawall._core import counted, expect, expect_list, listed, quoted
from seawall.tables.cells import MOST_LABELS, type_name
from seawall.tables.features._features import Category, Moment, Number, Typed

_SPARSE_BELOW = 0.25
_FEATURES: dict[str, type[Number | Category | Moment]] = {kind.TYPE: kind for kind in (Number, Category, Moment)}


@dataclass(frozen=True)
class Encoder:
    """Everything that is learnt from the training rows' features."""

    features: dict[str, Number | Category | Moment]

    @classmethod
    def fit(cls, frame: pl.DataFrame) -> Self:
        return cls({column.name: _FEATURES[type_name(column.dtype)].fit(column) for column in frame})

    def exact_in(self, names: Collection[str]) -> Self:
        """With the labels of these columns matched only as they are spelled, as verbatim columns ask."""
        labelled = ((name, each) for name, each in self.features.items() if isinstance(each, Category))
        exact = {name: replace(each, exact=True) for name, each in labelled if name in names}
        return replace(self, features=self.features | exact)

    @property
    def types(self) -> dict[str, str]:
        """How to read each column of a later table."""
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
            return np.array(
                [[each for name, one in self.features.items() for each in one.cell_for_linear(frame[name])]], float
            )
        blocks = [block for name, feature in self.features.items() for block in feature.for_linear(frame[name])]
        if len(blocks) < _SPARSE_BELOW * self.linear_width:
            return scipy.sparse.hstack([scipy.sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([block.toarray() if scipy.sparse.issparse(block) else block for block in blocks])

    def for_trees(self, frame: Typed) -> np.ndarray:
        """Plain numbers and codes of levels, with NaN for what is missing or unseen."""
        if isinstance(frame, dict):
            return np.array(
                [[each for name, one in self.features.items() for each in one.cell_for_trees(frame[name])]], float
            )
        return np.column_stack([each for name, one in self.features.items() for each in one.for_trees(frame[name])])

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": name, "type": feature.TYPE, **asdict(feature)} for name, feature in self.features.items()]

    @classmethod
    def from_json(cls, entries: Any) -> Self:
        """Raises KeyError or ValueError if ``entries`` is not what `to_json` gives."""
        names = expect_list([entry["name"] for entry in expect_list(entries, dict, distinct=False)], str)
        if not names:
            raise ValueError("there are no features")
        return cls({entry["name"]: _FEATURES[expect(entry["type"], str)].from_json(entry) for entry in entries})


class UnfamiliarLabels:
    """Counts the labels that training did not have, over any number of parts of a table."""

    def __init__(self, encoder: Encoder) -> None:
        self._features = {name: each for name, each in encoder.features.items() if isinstance(each, Category)}
        self._cells = dict.fromkeys(self._features, 0)
        self._labels: dict[str, dict[str, None]] = {name: {} for name in self._features}

    def add(self, frame: pl.DataFrame) -> None:
        for name, feature in self._features.items():
            labels = frame[name].filter(feature.own_codes(frame[name]).is_null()).drop_nulls()
            self._cells[name] += len(labels)
            if len(self._labels[name]) <= MOST_LABELS:
                self._labels[name] |= dict.fromkeys(labels.unique(maintain_order=True).head(MOST_LABELS + 1))

    def notes(self) -> list[str]:
        notes = []
        for name, labels in self._labels.items():
            if labels:
                first = list(labels)[:3]
                examples = f"{listed(first)} and thousands more" if len(labels) > MOST_LABELS else listed(labels, 3)
                notes.append(
                    f"{quoted(name)} has {counted(self._cells[name], 'cell')} with labels that training "
                    f"{'had rarely or never' if self._features[name].pooled else 'did not have'}: {examples}."
                )
        return notes
