"""The one rule by which labels become subgroups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seawall._core import is_missing

MISSING = "(missing)"


@dataclass(frozen=True, eq=False)
class Membership:
    """Each row's subgroup, as a position among the names. It slices by row, and a slice keeps the positions."""

    codes: np.ndarray
    names: Sequence[str]
    missing: int = -1  # the subgroup of the rows that had no label

    @classmethod
    def of(cls, labels: Any) -> "Membership":
        """From one label for each row. Equal labels share a subgroup, and these are numbered as they first appear."""
        if isinstance(labels, Membership):
            return labels
        # A list keeps its objects, or NumPy would turn a NaN among strings into the text "nan".
        array = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None).ravel()
        codes, firsts = _numbered(array)
        distinct = list(array[firsts])
        gaps = [code for code, label in enumerate(distinct) if is_missing(label)]
        if len(gaps) > 1:  # None, NaN and the like are one gap
            codes, firsts = _numbered(np.where(np.isin(codes, gaps), gaps[0], codes))
            distinct = list(array[firsts])
        names = [MISSING if is_missing(label) else str(label) for label in distinct]
        uses = Counter(names)
        names = [
            repr(each) if uses[name] > 1 and isinstance(each, str) else name
            for name, each in zip(names, distinct, strict=True)
        ]
        return cls(codes, names, gaps[0] if gaps else -1)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def sizes(self) -> np.ndarray:
        """How many rows each subgroup has."""
        return np.bincount(self.codes, minlength=len(self.names))

    @property
    def present(self) -> set[str]:
        """The names of the subgroups that have a row."""
        return {self.names[code] for code in np.flatnonzero(self.sizes).tolist()}

    def members(self) -> dict[int, np.ndarray]:
        """The rows of each subgroup that has any."""
        parts = np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])
        return {code: rows for code, rows in enumerate(parts) if len(rows)}


def strata_of(rows: int, *labelings: Any) -> np.ndarray:
    """Codes of the crossed labelings, numbered by first appearance so that spelling does not matter."""
    strata = np.zeros(rows, dtype=np.int64)
    for labels in labelings:
        if labels is not None:
            codes = labels.codes if isinstance(labels, Membership) else _numbered(np.asarray(labels))[0]
            strata = _numbered(strata * (codes.max() + 1) + codes)[0]
    return strata


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's number in order of appearance, and where each number first appears."""
    if labels.dtype.kind in "OUST":
        values = labels.tolist()
        number = {label: code for code, label in enumerate(dict.fromkeys(values))}
        keys = np.fromiter(map(number.__getitem__, values), np.int64, len(values))
    elif labels.dtype.kind in "biu" and len(labels) and labels.min() >= 0 and labels.max() < 4 * len(labels):
        keys = labels.astype(np.int64)  # counting needs no sort
    else:
        keys = np.unique(labels, return_inverse=True)[1]
    firsts = np.full(keys.max(initial=0) + 1, len(keys))
    np.minimum.at(firsts, keys, np.arange(len(keys)))
    order = np.argsort(firsts)
    return np.argsort(order)[keys], firsts[order][: np.count_nonzero(firsts < len(keys))]
