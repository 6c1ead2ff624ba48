"""What a job learnt about its data: told as it happens, and kept for the report."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from seawall._core import Message, for_caller, for_report
from seawall.tables import Table

Log = Callable[[str], None]


class Notes:
    def __init__(self, log: Log | None) -> None:
        self.lines: list[str] = []
        self._log = log

    def __call__(self, line: str) -> None:
        line = for_caller(line)
        self.lines.append(for_report(line) if isinstance(line, Message) else line)
        if self._log is not None:
            self._log(line)

    def read(self, table: Table) -> Table:
        """Note a table's size and the reader's guesses."""
        self(f"Read {table.frame.height:,} rows and {table.frame.width:,} columns.")
        for line in table.notes:
            self(line)
        return table

    @contextmanager
    def of_warnings(self) -> Iterator[None]:
        """Keep the warnings of the final fits for the report, and still raise them."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
        for each in caught:
            self.lines.append(f"Warning: {each.message}")
            warnings.warn(each.message, stacklevel=6)
