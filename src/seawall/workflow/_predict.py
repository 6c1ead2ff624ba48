"""The table that `seawall predict` writes."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from seawall.tables import safe_csv
from seawall.workflow._model import TableModel


def prediction_csv(
    model: TableModel, source: Any, keep: Sequence[str], reading: dict[str, Any], log: Callable[[str], None]
) -> bytes:
    """The kept columns, the prediction and any class probabilities: one row for each input row, in order."""
    kept, values, probabilities, notes = model._predict(source, reading, keep)
    for note in notes:
        log(note)
    labels = model._stored.classes or []
    outputs = [values, *(pl.Series(f"probability_{label}", probabilities[:, at]) for at, label in enumerate(labels))]
    own = {column.name for column in outputs}
    taken = own.union(kept.columns)
    for name in [name for name in kept.columns if name in own]:
        renamed = f"input_{name}"
        while renamed in taken:
            renamed = f"input_{renamed}"
        kept = kept.rename({name: renamed})
        log(f"Kept {name!r} as {renamed!r}, since the output has a column of that name.")
    return safe_csv(pl.DataFrame([*kept, *outputs]))
