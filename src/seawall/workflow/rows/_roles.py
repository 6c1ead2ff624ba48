"""The parts that columns play."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from seawall._core import InputError
from seawall.tables import Table

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    target: str
    subgroups: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    weight: str | None = None
    time: str | None = None
    id: str | None = None

    @classmethod
    def named(cls, target: str, subgroups: Names, drop: Names, **single: str | None) -> Self:
        def listed(names: Names) -> tuple[str, ...]:
            return (names,) if isinstance(names, str) else tuple(names or ())

        return cls(target, listed(subgroups), listed(drop), **single)

    def found_in(self, table: Table) -> Self:
        """As the table spells them."""

        def find_all(names: Sequence[str], role: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(table.find(name, role) for name in names))

        target, dropped = table.find(self.target, "--target"), find_all(self.drop, "--drop")
        single = {"weight": self.weight, "time": self.time, "id": self.id}
        found = {role: table.find(name, f"--{role}") for role, name in single.items() if name is not None}
        for role in [role for role, name in found.items() if name == target] + ["drop"] * (target in dropped):
            raise InputError(f"{target!r} is the target, so it cannot also be given to --{role}.")
        return type(self)(target, find_all(self.subgroups, "--subgroups"), dropped, **found)

    def features(self, table: Table) -> list[str]:
        """Subgroups and time stay among the features unless they are dropped."""
        others = {self.target, self.weight, self.id, *self.drop}
        return [name for name in table.frame.columns if name not in others]

    def needed(self, features: Sequence[str]) -> list[str]:
        """Every column that is used."""
        named = [self.target, *self.subgroups, self.weight, self.time, self.id, *features]
        return [name for name in dict.fromkeys(named) if name is not None]
