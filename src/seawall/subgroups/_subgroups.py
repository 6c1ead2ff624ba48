"""Subgroups as users give them."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from seawall._core import (
    InputError,
    check_integer,
    check_same_order,
    check_unmasked,
    is_frame,
    is_missing,
    listed,
    refuse,
    suggestion,
)
from seawall.subgroups._grouping import MIN_ROWS, Grouping
from seawall.subgroups._membership import Membership, as_labels


class Subgroups:
    """Subgroups that may overlap. It serves wherever ``subgroups=`` does, and slices by row as an array does.

    Args:
        membership: Booleans shaped (rows, subgroups). A row that is in none counts for nothing, and an empty subgroup
            is passed over.
        names: One for each subgroup. By default a data frame's columns, or the subgroups' numbers.

    Attributes:
        notes: What `of` banded and pooled, in sentences.

    Examples:
        >>> import seawall as sw
        >>> overlapping = Subgroups([[True, False], [True, True], [False, True]], names=["young", "urban"])
        >>> sw.WorstSubgroup()([1.0, 2.0, 4.0], subgroups=overlapping).item()
        3.0
    """

    notes: Sequence[str] = ()

    def __init__(self, membership: Any, *, names: Sequence[str] | None = None) -> None:
        check_unmasked("membership", membership)
        matrix = np.asarray(membership.toarray() if hasattr(membership, "toarray") else membership)
        if matrix.ndim != 2 or not all(not is_missing(each) and each in (0, 1) for each in _distinct(matrix)):
            raise InputError(
                f"membership must hold True or False, shaped (rows, subgroups), got {matrix.dtype} {matrix.shape}. "
                "Pass labels as subgroups= directly, or columns to Subgroups.of."
            )
        default_names = membership.columns if is_frame(membership) else range(matrix.shape[1])
        listed_names = [str(name) for name in (default_names if names is None else names)]
        if isinstance(names, str) or not len(listed_names) == len(set(listed_names)) == matrix.shape[1]:
            refuse("names", f"{matrix.shape[1]} distinct names, one for each column of membership", names)
        if not matrix.any():
            raise InputError("membership puts no row in any subgroup. Give at least one subgroup a row.")
        self._membership = Membership.of_matrix(matrix.astype(bool), listed_names)

    @classmethod
    def of(cls, frame: Any, families: Sequence[Sequence[str]], *, min_rows: int = MIN_ROWS) -> Self:
        """From columns. Within a family they are crossed, and the families overlap.

        A number or a date with more than 24 values is cut at its quartiles, and a missing value is a level.

        Args:
            frame: A pandas or polars frame, or a dict of arrays.
            families: Lists of names, such as ``[["sex", "income"], ["race", "income"]]``.
            min_rows: A family's smaller cells are pooled, with the next smallest too if they are still fewer.

        Returns:
            One subgroup for each cell or pool of cells, of every family.
        """
        table = columns_of(frame)
        if table is None:
            refuse("frame", "a pandas or polars frame, or a dict of arrays", type(frame).__name__)
        min_rows = check_integer("min_rows", min_rows, at_least=0, advice="Use 0 to pool nothing.")
        grouping = Grouping.fit(table, families_among(families, table, "families"), min_rows=min_rows)
        bands = [
            f"Put {each.name!r} into {len(each.cuts) + 1} bands. To keep its values apart, give them as text."
            for each in grouping.attributes
            if each.cuts
        ]
        return cls._around(grouping.membership(table), bands + grouping.pooling_notes(min_rows))

    @classmethod
    def _around(cls, membership: Membership, notes: Sequence[str]) -> Self:
        subgroups = cls.__new__(cls)
        subgroups._membership, subgroups.notes = membership, notes
        return subgroups

    @property
    def names(self) -> list[str]:
        """In the order of the columns of `membership`."""
        return list(self._membership.names)

    @property
    def membership(self) -> np.ndarray:
        """Booleans shaped (rows, subgroups)."""
        return self._membership.matrix()

    @property
    def sizes(self) -> np.ndarray:
        """Each subgroup's number of rows."""
        return self._membership.totals().astype(np.int64)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of subgroups."""
        return len(self), len(self._membership.names)

    def __len__(self) -> int:
        return len(self._membership)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, tuple) and len(rows) == 2 and (rows[1] is Ellipsis or rows[1] == slice(None)):
            rows = rows[0]  # as scikit-learn asks
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.asarray(rows, None if np.size(rows) else int))
        return self._around(self._membership[rows], self.notes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.membership, dtype)

    def __repr__(self) -> str:
        return " ".join([f"<{len(self.names):,} subgroups of {len(self):,} rows: {listed(self.names)}>", *self.notes])


def columns_of(table: Any) -> dict[str, Any] | None:
    """A frame's or a dict's columns, by name."""
    if is_frame(table):
        table = dict(table.items() if hasattr(table, "iloc") else table.to_dict())
    elif hasattr(table, "to_pydict"):  # Arrow's
        table = table.to_pydict()
    if not isinstance(table, Mapping):
        return None
    for name, column in table.items():
        check_unmasked(f"The column {name!r}", column)
    check_same_order(**{repr(name): column for name, column in table.items()})
    shapes = {np.shape(column) for column in table.values()}
    if len(shapes) != 1 or len(min(shapes)) != 1:
        raise InputError(f"The columns must each hold one value for each row, got shapes {shapes}.")
    return {str(name): column for name, column in table.items()}


def families_among(families: Any, columns: Collection[str], argument: str) -> list[list[str]]:
    """Lists of names. Names that are in no inner list make one family."""
    is_nested = isinstance(families, list | tuple) and any(isinstance(each, list | tuple) for each in families)
    given = families if is_nested else [families]
    lists = [list(map(str, each)) if isinstance(each, list | tuple) else [str(each)] for each in given]
    if not all(lists):
        refuse(argument, 'lists of names, such as [["sex"], ["race", "age"]]', families)
    for name in itertools.chain(*lists):
        if name not in columns:
            advice = suggestion(name, columns) or f"There are {listed(columns, 30)}."
            refuse(f"Each name in {argument}", "a column", name, advice)
    return lists


def as_membership(subgroups: Any) -> Membership | None:
    """That of a `Subgroups`, or of named columns, which are crossed. None for plain labels."""
    if isinstance(subgroups, Subgroups | Membership):
        return subgroups._membership if isinstance(subgroups, Subgroups) else subgroups
    table = columns_of(subgroups)
    return None if table is None else Grouping.fit(table, [list(table)], min_rows=0, banded=False).membership(table)


def read_membership(subgroups: Any, rows: int) -> Membership:
    """From anything that ``subgroups=`` takes for the rows of a table."""
    check_unmasked("subgroups", subgroups)
    membership = as_membership(subgroups)
    if membership is None:
        subgroups = subgroups.cpu() if hasattr(subgroups, "cpu") else subgroups
        array = as_labels(subgroups)
        if array.ndim == 2 and array.shape[1] > 1:
            membership = as_membership({f"column {at}": column for at, column in enumerate(array.T)})
        elif array.ndim in (1, 2):
            membership = Membership.of(array)
    if membership is None or len(membership) != rows:
        got = type(subgroups).__name__ if membership is None else len(membership)
        raise InputError(f"subgroups must hold one label for each of the {rows} rows, got {got}.")
    return membership


def _distinct(matrix: np.ndarray) -> Iterable[Any]:
    return () if matrix.dtype == bool else dict.fromkeys(matrix.ravel().tolist())
