"""The table that `seawall predict` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from seawall.storage import StoredModel
from seawall.tables import safe_csv, safe_rows
from seawall.workflow.predict._outputs import predicted, prediction_column
from seawall.workflow.rows import Log


def prediction_csv(
    stored: StoredModel, source: Any, keep: Sequence[str], reading: dict[str, Any], log: Log
) -> Iterator[bytes]:
    """The kept columns, the prediction and any class probabilities: one row for each input row, in order.

    It comes in pieces. The reader's notes come once, before the last piece.
    """
    for piece, (kept, outputs) in enumerate(predicted(stored, source, keep, reading, log)):
        chances = (pl.Series(f"probability_{label}", outputs[:, at]) for at, label in enumerate(stored.classes or ()))
        columns = [prediction_column(stored, outputs), *chances]
        renamed = _free_names(kept.columns, [column.name for column in columns])
        for old, new in () if piece else renamed.items():
            log(f"Kept {old!r} as {new!r}, since the output has a column of that name.")
        yield (safe_rows if piece else safe_csv)(pl.DataFrame([*kept.rename(renamed), *columns]))


def _free_names(kept: list[str], outputs: list[str]) -> dict[str, str]:
    """Another name for each kept column that is called as an output is."""
    renamed: dict[str, str] = {}
    for name in (name for name in kept if name in outputs):
        free = name
        while free in (*outputs, *kept, *renamed.values()):
            free = f"input_{free}"
        renamed[name] = free
    return renamed
