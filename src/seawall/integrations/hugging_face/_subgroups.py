"""A dataset's column of subgroup names, on its way into batches."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from seawall._core import InputError, refuse, suggestion

Collator = Callable[[list[Any]], Any]


@dataclass(frozen=True)
class SubgroupColumn:
    """Numbers each row's subgroup by its place among ``names``."""

    key: str
    names: tuple[Hashable, ...]

    @classmethod
    def read(cls, key: str | None, names: Iterable[Hashable] | None) -> "SubgroupColumn | None":
        if key is None and names is None:
            return None
        if not isinstance(key, str):
            refuse("subgroup_column", "the name of a column of the datasets", key, "Give it with subgroup_names.")
        listed = tuple(map(_plain, names)) if isinstance(names, Iterable) and not isinstance(names, str) else ()
        # A set's order changes between processes, and the order is what ranks and checkpoints share.
        if not listed or isinstance(names, set | frozenset) or len(set(map(str, listed))) < len(listed):
            refuse("subgroup_names", f"a list of the distinct values of {key!r}", names, "Use sorted(set(...)).")
        return cls(key, listed)

    def collate(self, collator: Collator, rows: list[Any]) -> Any:
        batch, names = collate_without(self.key, collator, rows)
        if names is not None:
            batch[self.key] = torch.tensor([self._number(_plain(name)) for name in names])
        return batch

    def numbers(self, inputs: Mapping[str, Any], rows: int) -> torch.Tensor:
        """The subgroup of each of a batch's rows."""
        if self.key not in inputs:
            raise InputError(f"The dataset has no column {self.key!r}. Add it, or correct subgroup_column.")
        numbers: torch.Tensor = inputs[self.key]
        if numbers.shape != (rows,):
            raise InputError(
                f"The collator made {rows} rows of {len(numbers)}, so a row has no one subgroup. "
                "Use a collator that pads, or pack each subgroup's texts beforehand."
            )
        return numbers

    def _number(self, name: Any) -> int:
        if name not in self.names:
            advice = suggestion(str(name), map(str, self.names)) or "Add it to subgroup_names."
            refuse(f"A value of {self.key!r}", f"one of {list(self.names)}", name, advice)
        return self.names.index(name)


def collate_without(key: str, collator: Collator, rows: list[Any]) -> tuple[Any, list[Any] | None]:
    """The other columns collated as usual, and this one's cells. Collators drop text, or try to pad it."""
    present = [isinstance(row, Mapping) and key in row for row in rows]
    if not any(present):
        return collator(rows), None
    if not all(present):
        raise InputError(f"Some rows lack the column {key!r}. Give every row a value in it.")
    others = [{name: cell for name, cell in row.items() if name != key} for row in rows]
    return collator(others), [row[key] for row in rows]


def _plain(name: Any) -> Any:
    """A Python value in place of a tensor's or NumPy's."""
    return name.tolist() if hasattr(name, "tolist") else name
