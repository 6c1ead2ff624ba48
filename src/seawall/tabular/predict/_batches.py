"""A saved model's outputs for a table, a batch of rows at a time."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from seawall._core import InputError, Notes
from seawall.tables import ReadOptions, read_parts_for_model, source_name
from seawall.tabular.model import DriftNotes, Model
from seawall.tabular.stages import Predictions

# So that the memory does not grow with the table.
_BATCH_ROWS = 100_000
_BATCH_CELLS = 10_000_000

_Rows = tuple[pl.DataFrame, pl.DataFrame]  # the features, and the kept columns


class PredictedBatch(NamedTuple):
    features: pl.DataFrame
    kept: pl.DataFrame  # the columns to copy into the output
    predictions: Predictions


def predict_batches(
    model: Model, source: Any, keep: Sequence[str], reading: dict[str, Any], notes: Notes
) -> Iterator[PredictedBatch]:
    size = min(_BATCH_ROWS, _BATCH_CELLS // max(len(model.encoder.features), len(model.classes or ())))
    rows = 0
    for features, kept in _batches(_parts(model, source, keep, ReadOptions.of(**reading), notes), size):
        predictions = model.predict(features)
        if not predictions.is_finite.all():
            row = rows + int(predictions.is_finite.argmin()) + 1
            raise InputError(f"{source_name(source)}: row {row:,} has numbers too large to predict from. Correct them.")
        yield PredictedBatch(features, kept, predictions)
        rows += features.height


def labels_of(model: Model) -> list[Any] | None:
    return copy.copy(model.read_options.classes_as_given(model.classes))


def _parts(model: Model, source: Any, keep: Sequence[str], reading: ReadOptions, notes: Notes) -> Iterator[_Rows]:
    drift, has_rows = DriftNotes(model), False
    for table, kept in read_parts_for_model(
        source,
        reading,
        types=model.encoder.types,
        trained=model.read_options,
        target=model.target,
        keep=keep,
        is_quantity=model.classes is None,
    ):
        if table.frame.height:
            has_rows = True
            drift.add(table.frame)
            yield table.frame, kept
    if not has_rows:
        raise InputError(f"{table.name} has no rows to predict. Give a table with at least one.")
    notes.extend([*table.notes, *drift.notes()])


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
