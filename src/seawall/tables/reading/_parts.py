"""A long table that is read a part at a time, as often as needed."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl


class Parts(NamedTuple):
    schema: pl.Schema  # of the cells
    stored: Callable[[Sequence[str]], Iterator[pl.DataFrame]]  # the named columns of every row, in the file's types
    as_cells: Callable[[pl.Series], pl.Series] = lambda column: column

    def read(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return (pl.DataFrame(list(map(self.as_cells, part))) for part in self.stored(names))
