"""The table that `seawall predict` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from seawall.estimators.deployed import Correction
from seawall.storage import Coverage, StoredModel
from seawall.tabular.notes import Log
from seawall.tabular.predict._outputs import predicted, prediction_column

_REASONS = 3
_EXPLAINED_CELLS = 5_000_000  # at a time


def prediction_frames(
    stored: StoredModel,
    source: Any,
    keep: Sequence[str],
    reading: dict[str, Any],
    log: Log,
    *,
    calibrated: bool,
    explain: bool,
    coverage: Coverage | None,
) -> Iterator[pl.DataFrame]:
    """The kept columns, the prediction, any class probabilities and any reasons: one row for each input row, in order.

    It comes in pieces. The reader's notes come once, before the last piece.
    """
    frequencies = stored.calibrated() if calibrated else None
    for piece, (features, kept, outputs) in enumerate(predicted(stored, source, keep, reading, log)):
        shown = outputs if frequencies is None else frequencies.outputs(features)
        chances = (pl.Series(f"probability_{label}", shown[:, at]) for at, label in enumerate(stored.classes or ()))
        columns = [prediction_column(stored, outputs), *chances]
        if coverage is not None:
            names = ["low", "high"] if stored.classes is None else [f"possible_{label}" for label in stored.classes]
            columns += map(pl.Series, names, coverage.of(features, outputs).T)
        if explain:
            step = max(_EXPLAINED_CELLS // (stored.encoder.linear_width * outputs.shape[1]), 1)
            starts = range(0, len(outputs), step)
            parts = (_reasons(stored, features[at : at + step], outputs[at : at + step]) for at in starts)
            columns += pl.concat(parts).get_columns()
        renamed = _free_names(kept.columns, [column.name for column in columns])
        for old, new in () if piece else renamed.items():
            log(f"Kept {old!r} as {new!r}, since the output has a column of that name.")
        yield pl.DataFrame([*kept.rename(renamed), *columns])


def _reasons(stored: StoredModel, features: pl.DataFrame, outputs: np.ndarray) -> pl.DataFrame:
    """The largest contributions to the one raw score or, of many classes, to the predicted one's."""
    rows = np.arange(len(outputs))
    chosen = outputs.argmax(1) if outputs.shape[1] > 2 else np.zeros(len(outputs), int)
    values, names = stored.contributions(features, chosen), list(stored.encoder.features)
    steps = (
        ("(adaptation)", stored.every(Correction), stored.corrected),
        ("(protection of subgroups)", stored.layers, stored.adjusted),
    )
    scores = stored.scores(features)
    for name, _, step in (each for each in steps if each[1]):
        before, scores = scores, step(scores, features)
        shifts = scores - before
        shifts -= shifts.mean(1, keepdims=True) if shifts.shape[1] > 1 else 0.0
        values, names = np.column_stack([values, shifts[rows, chosen]]), [*names, name]
    order, columns = np.argsort(-np.abs(values), axis=1, kind="stable"), {}
    for rank in range(_REASONS):
        exists = rank < len(names)
        columns[f"reason_{rank + 1}"] = pl.Series(names).gather(order[:, rank]) if exists else pl.lit(None, pl.String)
        columns[f"contribution_{rank + 1}"] = (
            pl.Series(values[rows, order[:, rank]]) if exists else pl.lit(None, pl.Float64)
        )
    return pl.select([column.alias(name) for name, column in columns.items()])


def _free_names(kept: list[str], outputs: list[str]) -> dict[str, str]:
    """Another name for each kept column that is called as an output is."""
    renamed: dict[str, str] = {}
    for name in (name for name in kept if name in outputs):
        free = name
        while free in (*outputs, *kept, *renamed.values()):
            free = f"input_{free}"
        renamed[name] = free
    return renamed
