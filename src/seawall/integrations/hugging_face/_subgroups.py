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
        """Collate the other columns as usual. Collators drop text, or try to pad it."""
        present = [isinstance(row, Mapping) and self.key in row for row in rows]
        if not any(present):
            return collator(rows)
        if not all(present):
            raise InputError(f"Some rows lack the column {self.key!r}. Give every row a subgroup.")
        batch = collator([{key: value for key, value in row.items() if key != self.key} for row in rows])
        batch[self.key] = torch.tensor([self._number(_plain(row[self.key])) for row in rows])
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


def _plain(name: Any) -> Any:
    """A Python value in place of a tensor's or NumPy's."""
    return name.tolist() if hasattr(name, "tolist") else name
