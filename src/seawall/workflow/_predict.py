"""The table that `seawall predict` writes."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from seawall._core._errors import InputError
from seawall.tables import read_table
from seawall.workflow._model import TableModel


def prediction_csv(model: TableModel, source: Any, keep: Sequence[str]) -> bytes:
    """The kept columns, the prediction and any class probabilities: one row for each input row, in order."""
    result = model._predictions(model._read(source))
    if keep:
        table = read_table(source, types=dict.fromkeys(keep, "text"))
        kept = list(dict.fromkeys(table.find(name, "--keep") for name in keep))
        for name in set(kept) & set(result.columns):
            raise InputError(f"--keep {name!r} clashes with a column of the output. Rename it in the input.")
        result = table.frame.select(kept).hstack(result)
    # A spreadsheet would run text that starts like a formula.
    return result.with_columns(pl.col(pl.String).str.replace(r"^([=+@\t\r]|-[^0-9.])", "'$1")).write_csv().encode()
