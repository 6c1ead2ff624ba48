"""Subgroups from families of columns, as a rule that can be applied to other rows."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from seawall._core import InputError, counted, listed
from seawall.subgroups._attribute import Attribute, Privacy
from seawall.subgroups._membership import Membership, numbered, strata_of

Columns = Mapping[str, Any]
Levels = dict[str, np.ndarray]  # by column
Cell = tuple[int, ...]  # one level of each of a family's columns

MIN_ROWS = 30  # on fewer, a subgroup's figures are mostly noise
MAX_SUBGROUPS = 10_000


@dataclass(frozen=True)
class Family:
    """Columns whose levels are crossed."""

    columns: list[str]
    cells: list[list[int]]  # each cell's levels, and then its subgroup; a subgroup's largest cell comes first

    @cached_property
    def subgroups(self) -> dict[Cell, int]:
        return {tuple(cell[:-1]): cell[-1] for cell in self.cells}


@dataclass(frozen=True)
class Grouping:
    """The fields are its form in a model file."""

    attributes: list[Attribute]
    families: list[Family]
    names: list[str]

    def __post_init__(self) -> None:
        if not self.families:
            raise ValueError("there are no subgroups")
        for family in self.families:
            is_known = family.columns and set(family.columns) <= self.by_name.keys()
            cells_fit = all(len(c) == len(family.columns) + 1 and 0 <= c[-1] < len(self.names) for c in family.cells)
            if not (is_known and cells_fit):
                raise ValueError("a cell of the subgroups is invalid")

    @classmethod
    def fit(
        cls,
        table: Columns,
        families: Sequence[Sequence[str]],
        *,
        min_rows: int = MIN_ROWS,
        banded: bool = True,
        privacy: Privacy = "none",
        classes: str | None = None,
        known: Mapping[str, Attribute] | None = None,
    ) -> Self:
        """Cross each family's columns, and pool the cells of under ``min_rows``.

        Args:
            banded: Whether numbers and dates with many values are cut into bands.
            privacy: What becomes of values that few rows share. A model file needs "values".
            classes: A column whose values are always named, and never banded or pooled with each other.
            known: Attributes to use as they are.
        """
        attributes = {}
        for name in dict.fromkeys(itertools.chain(*families)):
            if known:
                attributes[name] = known[name]
            elif name == classes:
                attributes[name] = Attribute.fit(name, table[name], banded=False)
            else:
                attributes[name] = Attribute.fit(name, table[name], banded=banded, privacy=privacy)
        levels = {name: attribute.levels(table[name]) for name, attribute in attributes.items()}
        distinct = {frozenset(family): list(dict.fromkeys(family)) for family in families}
        # Counted before any are pooled, so that a fit and an audit have the same limit.
        unpooled = levels | {name: Membership.of(table[name]).codes for name in levels if attributes[name].pools_rare}
        check_subgroup_count(sum(len(_crossed([unpooled[name] for name in each])[1]) for each in distinct.values()))
        found, names = [], list[str]()
        for columns in distinct.values():
            codes, cells = _crossed([levels[name] for name in columns])
            sides = [cell[columns.index(classes)] if classes in columns else 0 for cell in cells]
            stored_cells = []
            for pool in _pooled(np.bincount(codes), np.array(sides), min_rows):
                stored_cells += [[*cells[cell], len(names)] for cell in pool]
                names.append(_pool_name([_cell_name(attributes, columns, cells[cell]) for cell in pool]))
            found.append(Family(columns, stored_cells))
        return cls(list(attributes.values()), found, names)

    @cached_property
    def by_name(self) -> dict[str, Attribute]:
        return {attribute.name: attribute for attribute in self.attributes}

    def pooling_notes(self, min_rows: int) -> list[str]:
        pools: dict[int, list[str]] = defaultdict(list)
        for family in self.families:
            for cell, subgroup in family.subgroups.items():
                pools[subgroup].append(_cell_name(self.by_name, family.columns, cell))
        return [
            f"Pooled {listed(others, 10)} with {largest!r}, for having under {min_rows:,} rows."
            for largest, *others in pools.values()
            if others
        ]

    def levels(self, table: Columns, without: str | None = None) -> Levels:
        return {name: each.levels(table[name]) for name, each in self.by_name.items() if name != without}

    def assign(self, levels: Levels) -> np.ndarray:
        """Each row's subgroup in each family, or -1 where that crossing was not seen."""
        assigned = []
        for family in self.families:
            codes, cells = _crossed([levels[name] for name in family.columns])
            assigned.append(np.array([family.subgroups.get(cell, -1) for cell in cells], int)[codes])
        return np.column_stack(assigned)

    def assign_by_class(self, table: Columns, target: str, class_levels: Sequence[int], rows: int) -> np.ndarray:
        """The subgroups that each row would be in under each class, shaped (rows, classes, families)."""
        levels = self.levels(table, without=target)
        return np.stack([self.assign(levels | {target: np.full(rows, level)}) for level in class_levels], axis=1)

    def class_levels(self, target: str, classes: Sequence[Any]) -> list[int]:
        """Each class's level of the attribute ``target``; 0 if no family is split by class."""
        if target not in self.by_name:
            return [0] * len(classes)
        return list(map(int, self.by_name[target].levels(classes)))

    def membership(self, table: Columns) -> Membership:
        return Membership.of_families(self.assign(self.levels(table)), self.names)


def check_subgroup_count(count: int) -> None:
    if count > MAX_SUBGROUPS:
        raise InputError(
            f"There are {count:,} subgroups, and the limit is {MAX_SUBGROUPS:,}. Cross fewer columns, or merge rare "
            "labels."
        )


def _cell_name(attributes: Mapping[str, Attribute], columns: Sequence[str], cell: Cell) -> str:
    return ", ".join(f"{name}: {attributes[name].level_names[at]}" for name, at in zip(columns, cell, strict=True))


def _pool_name(cell_names: Sequence[str]) -> str:
    largest, *others = cell_names
    if not others:
        return largest
    return f"{largest} (and {others[0] if len(others) == 1 else counted(len(others), 'small cell')})"


def _crossed(levels: Sequence[np.ndarray]) -> tuple[np.ndarray, list[Cell]]:
    """Each row's cell, and each cell's levels."""
    if len(levels[0]) == 1:
        return np.zeros(1, np.int64), [tuple(each.item() for each in levels)]
    codes, firsts = numbered(strata_of(len(levels[0]), *levels))
    return codes, list(zip(*(each[firsts].tolist() for each in levels), strict=True))


def _pooled(sizes: np.ndarray, sides: np.ndarray, min_rows: int) -> list[list[int]]:
    """Each subgroup's cells, the largest first. A side's small cells make one, with its next cell if still too few."""
    pools = []
    for side in np.unique(sides):
        cells = sorted(np.flatnonzero(sides == side).tolist(), key=lambda cell: -sizes[cell])
        kept = int((sizes[cells] >= min_rows).sum())
        if kept and 0 < sizes[cells[kept:]].sum() < min_rows:
            kept -= 1
        pools += [[cell] for cell in cells[:kept]] + [cells[kept:]]
    return sorted(filter(None, pools))
