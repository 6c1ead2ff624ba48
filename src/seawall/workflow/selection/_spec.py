"""What goes into training on a table, and what comes out, whether the table is in memory or streamed."""

from typing import Any, NamedTuple

from seawall.risks import Risk
from seawall.tables import Reading, Table
from seawall.workflow.rows import Roles, Rows
from seawall.workflow.selection._select import Selection


class Request(NamedTuple):
    roles: dict[str, Any]  # the columns as the user named them
    reading: Reading
    test: Any
    task: str
    risk: Risk | None
    settings: dict[str, Any]  # of the search
    seed: int


class Trained(NamedTuple):
    source: Table  # or its sample
    roles: Roles
    selection: Selection
    held: Rows
    rows: int
    training_rows: int
