"""The table that `seawall predict` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from seawall._core._errors import InputError
from seawall.storage import StoredModel
from seawall.tables import Reading, UnfamiliarLabels, read_parts_for_model, safe_csv, safe_rows
from seawall.tables._read import source_name
from seawall.workflow._model import TableModel
from seawall.workflow._rows import Log

_BATCH_ROWS = 100_000
_BATCH_CELLS = 10_000_000

_Rows = tuple[pl.DataFrame, pl.DataFrame]  # the features, and the kept columns


def prediction_csv(
    model: TableModel, source: Any, keep: Sequence[str], reading: dict[str, Any], log: Log
) -> Iterator[bytes]:
    """The kept columns, the prediction and any class probabilities: one row for each input row, in order.

    It comes in pieces. The reader's notes come once, before the last piece.
    """
    stored, name = model._stored, source_name(source)
    size = min(_BATCH_ROWS, _BATCH_CELLS // max(len(stored.encoder.features), len(stored.classes or ())))
    rows = 0
    for features, kept in _batches(_parts(stored, source, keep, Reading.of(**reading), log), size):
        outputs = _output_columns(model, features, name, rows)
        renamed = _free_names(kept.columns, [column.name for column in outputs])
        for old, new in () if rows else renamed.items():
            log(f"Kept {old!r} as {new!r}, since the output has a column of that name.")
        yield (safe_rows if rows else safe_csv)(pl.DataFrame([*kept.rename(renamed), *outputs]))
        rows += features.height


def _parts(stored: StoredModel, source: Any, keep: Sequence[str], reading: Reading, log: Log) -> Iterator[_Rows]:
    unfamiliar, has_rows = UnfamiliarLabels(stored.encoder), False
    for table, kept in read_parts_for_model(
        source, reading, types=stored.encoder.types, habits=stored.habits, target=stored.target, keep=keep
    ):
        if table.frame.height:
            has_rows = True
            unfamiliar.add(table.frame)
            yield table.frame, kept
    if not has_rows:
        raise InputError(f"{table.name} has no rows to predict. Give a table with at least one.")
    for note in (*table.notes, *unfamiliar.notes()):
        log(note)


def _batches(parts: Iterator[_Rows], size: int) -> Iterator[_Rows]:
    """Rounding depends on a row's place in its batch, so the batches must not depend on where the file was cut."""
    held: _Rows | None = None
    for part in parts:
        features, kept = part if held is None else map(_joined, held, part)
        while features.height > size:
            yield features[:size], kept[:size]
            features, kept = features[size:], kept[size:]
        held = features, kept
    if held is not None:
        yield held


def _joined(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """A column may hold integers or days in one part, and fractions or times in the next."""
    return pl.concat([first, second], how="vertical_relaxed")


def _output_columns(model: TableModel, features: pl.DataFrame, table: str, rows_before: int) -> list[pl.Series]:
    outputs = model._outputs(features)
    if not np.isfinite(outputs).all():
        row = rows_before + int(np.argwhere(~np.isfinite(outputs))[0, 0])
        raise InputError(f"{table}: row {row + 1:,} has numbers too large to predict from. Correct them.")
    if model.classes is None:
        return [pl.Series("prediction", outputs[:, 0])]
    labels = enumerate(model._stored.classes or ())
    probabilities = (pl.Series(f"probability_{label}", outputs[:, at]) for at, label in labels)
    return [pl.Series("prediction", model.classes).gather(outputs.argmax(1)), *probabilities]


def _free_names(kept: list[str], outputs: list[str]) -> dict[str, str]:
    """Another name for each kept column that is called as an output is."""
    renamed: dict[str, str] = {}
    for name in (name for name in kept if name in outputs):
        free = name
        while free in (*outputs, *kept, *renamed.values()):
            free = f"input_{free}"
        renamed[name] = free
    return renamed
