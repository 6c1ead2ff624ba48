"""A long table that is read a part at a time, as often as needed."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl


class Parts(NamedTuple):
    schema: pl.Schema
    read: Callable[[Sequence[str]], Iterator[pl.DataFrame]]  # the named columns of every row, in order
