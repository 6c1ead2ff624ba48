"""A stored model's outputs for a table, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.storage import StoredModel
from seawall.tables import Profile, ReadOptions, Strays, UnfamiliarLabels, read_parts_for_model, source_name
from seawall.tabular.notes import Log

_BATCH_ROWS = 100_000
_BATCH_CELLS = 10_000_000

_Rows = tuple[pl.DataFrame, pl.DataFrame]  # the features, and the kept columns


def predicted(
    stored: StoredModel, source: Any, keep: Sequence[str], reading: dict[str, Any], log: Log
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, np.ndarray]]:
    """The features and the kept columns of each batch, and its rows' class probabilities or values."""
    size = min(_BATCH_ROWS, _BATCH_CELLS // max(len(stored.encoder.features), len(stored.classes or ())))
    rows = 0
    for features, kept in _batches(_parts(stored, source, keep, ReadOptions.of(**reading), log), size):
        outputs = stored.outputs(features)
        if not np.isfinite(outputs).all():
            row = rows + int(np.argwhere(~np.isfinite(outputs))[0, 0]) + 1
            raise InputError(f"{source_name(source)}: row {row:,} has numbers too large to predict from. Correct them.")
        yield features, kept, outputs
        rows += features.height


def labels_of(stored: StoredModel) -> list[Any] | None:
    return stored.read_options.classes_as_given(stored.classes)


def prediction_column(stored: StoredModel, outputs: np.ndarray) -> pl.Series:
    if stored.classes is None:
        return pl.Series("prediction", outputs[:, 0])
    return pl.Series("prediction", labels_of(stored)).gather(outputs.argmax(1))


def _parts(stored: StoredModel, source: Any, keep: Sequence[str], reading: ReadOptions, log: Log) -> Iterator[_Rows]:
    watchers: list[UnfamiliarLabels | Strays] = [UnfamiliarLabels(stored.encoder), *map(Strays, stored.every(Profile))]
    has_rows = False
    for table, kept in read_parts_for_model(
        source,
        reading,
        types=stored.encoder.types,
        trained=stored.read_options,
        target=stored.target,
        keep=keep,
        is_quantity=stored.classes is None,
    ):
        if table.frame.height:
            has_rows = True
            for watcher in watchers:
                watcher.add(table.frame)
            yield table.frame, kept
    if not has_rows:
        raise InputError(f"{table.name} has no rows to predict. Give a table with at least one.")
    for note in (*table.notes, *(note for watcher in watchers for note in watcher.notes())):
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
