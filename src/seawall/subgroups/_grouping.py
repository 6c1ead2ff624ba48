"""Subgroups from families of columns, as a rule that can be applied to other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from seawall._core import InputError, counted, expect, expect_list, listed
from seawall.subgroups._attribute import Attribute
from seawall.subgroups._membership import Membership, numbered, strata_of

Columns = Mapping[str, Any]
Levels = dict[str, np.ndarray]  # by column

MIN_ROWS = 30
MAX_SUBGROUPS = 10_000


class Family(NamedTuple):
    columns: tuple[str, ...]
    subgroups: dict[tuple[int, ...], int]  # for each crossing of the columns' levels


@dataclass(frozen=True)
class Grouping:
    attributes: dict[str, Attribute]
    families: Sequence[Family]
    names: Sequence[str]
    notes: Sequence[str] = ()

    @classmethod
    def fit(
        cls,
        table: Columns,
        families: Sequence[Sequence[str]],
        *,
        min_rows: int = MIN_ROWS,
        banded: bool = True,
        classes: str | None = None,
        known: Mapping[str, Attribute] | None = None,
    ) -> Self:
        """``classes`` names a column that is never banded, and whose levels are never pooled with each other."""
        used = dict.fromkeys(name for family in families for name in family)
        attributes = {
            name: known[name] if known else Attribute.fit(name, table[name], banded=banded and name != classes)
            for name in used
        }
        levels = {name: attribute.levels(table[name]) for name, attribute in attributes.items()}
        notes = [
            f"Put {name!r} into {len(each.cuts) + 1} bands. To keep its values apart, give them as text."
            for name, each in attributes.items()
            if each.cuts
        ]
        names: list[str] = []
        found = []
        for columns in {frozenset(family): tuple(dict.fromkeys(family)) for family in families}.values():
            codes, cells = _crossed([levels[name] for name in columns])
            labels = [
                ", ".join(f"{name}: {attributes[name].level_names[at]}" for name, at in zip(columns, cell, strict=True))
                for cell in cells
            ]
            sides = [cell[columns.index(classes)] if classes in columns else 0 for cell in cells]
            subgroups, sizes = dict[tuple[int, ...], int](), np.bincount(codes)
            for members in _pooled(sizes, np.array(sides), min_rows):
                subgroups |= {cells[cell]: len(names) for cell in members}
                rest = labels[members[-1]] if len(members) == 2 else counted(len(members) - 1, "small cell")
                names.append(labels[members[0]] + f" (and {rest})" * (len(members) > 1))
                if len(members) > 1:
                    others = listed([labels[cell] for cell in members[1:]], 10)
                    notes.append(f"Pooled {others} with {labels[members[0]]!r}, for having under {min_rows:,} rows.")
            found.append(Family(columns, subgroups))
        if len(names) > MAX_SUBGROUPS:
            raise too_many_subgroups(len(names))
        return cls(attributes, found, names, notes)

    def levels(self, table: Columns, without: str | None = None) -> Levels:
        return {name: each.levels(table[name]) for name, each in self.attributes.items() if name != without}

    def assign(self, levels: Levels) -> np.ndarray:
        """Each row's subgroup in each family, or -1 where that crossing was not seen."""
        crossings = ((family, *_crossed([levels[name] for name in family.columns])) for family in self.families)
        return np.column_stack(
            [
                np.array([family.subgroups.get(cell, -1) for cell in cells], int)[codes]
                for family, codes, cells in crossings
            ]
        )

    def membership(self, table: Columns) -> Membership:
        return Membership.of_families(self.assign(self.levels(table)), self.names)

    def to_json(self) -> dict[str, Any]:
        families = [
            {"columns": list(columns), "cells": [[*cell, subgroup] for cell, subgroup in subgroups.items()]}
            for columns, subgroups in self.families
        ]
        return {"attributes": list(map(asdict, self.attributes.values())), "families": families, "names": self.names}

    @classmethod
    def from_json(cls, entry: Any) -> Self:
        """Raises KeyError or ValueError if ``entry`` is not what `to_json` gives."""
        attributes = {each.name: each for each in map(Attribute.from_json, expect(entry, dict)["attributes"])}
        names, families = expect_list(entry["names"], str, distinct=False), []
        for family in expect_list(entry["families"], dict, distinct=False):
            columns = tuple(attributes[name].name for name in expect_list(family["columns"], str))
            cells = [expect_list(cell, int, distinct=False) for cell in expect(family["cells"], list)]
            if not columns or any(len(cell) != len(columns) + 1 or not 0 <= cell[-1] < len(names) for cell in cells):
                raise ValueError("a cell of the subgroups is invalid")
            families.append(Family(columns, {tuple(cell[:-1]): cell[-1] for cell in cells}))
        if not families:
            raise ValueError("there are no subgroups")
        return cls(attributes, families, names)


def too_many_subgroups(count: int) -> InputError:
    return InputError(
        f"There are {count:,} subgroups, and the limit is {MAX_SUBGROUPS:,}. Cross fewer columns, or merge rare labels."
    )


def _crossed(levels: Sequence[np.ndarray]) -> tuple[np.ndarray, list[tuple[int, ...]]]:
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
        kept -= bool(kept and 0 < sizes[cells[kept:]].sum() < min_rows)
        pools += [[cell] for cell in cells[:kept]] + [cells[kept:]]
    return sorted(filter(None, pools))
