"""Reading a second table the way a first was read."""

from collections.abc import Sequence
from typing import Any

from seawall.tables._read import read_table
from seawall.tables._reading import Reading
from seawall.tables._table import Table


def read_like(
    source: Any, first: Table, reading: Reading | None = None, *, columns: Sequence[str], target: str
) -> Table:
    """``columns`` and ``target`` of a second table, under the first table's names and types."""
    second = read_table(source, reading, types=first.types)
    found = {name: second.find(name, f"{first.name} has it") for name in [*columns, target]}
    frame = second.frame.select(second.frame[own].alias(name) for name, own in found.items())
    return Table(frame, second.name, second.notes)
