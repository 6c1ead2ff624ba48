"""A model that takes tables."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core._errors import InputError
from seawall._core._files import write_atomically
from seawall.storage import StoredModel, from_file, to_bytes
from seawall.tables import Encoder, Reading, read_for_model

_BATCH_ROWS = 100_000


class Predictions(NamedTuple):
    kept: pl.DataFrame
    values: pl.Series
    probabilities: np.ndarray  # without columns for regression
    notes: list[str]


class TableModel:
    """A fitted model with its encoders. `fit_table` and `load` return one."""

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored

    @property
    def summary(self) -> dict[str, Any]:
        """The held-out figures, as `seawall fit --json` prints them."""
        return self._stored.summary

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        return [False, True] if self._stored.classes == ["false", "true"] else self._stored.classes

    def predict(self, table: Any, **reading: Any) -> np.ndarray:
        """One prediction for each row of a file or frame. Columns are matched by name.

        ``reading`` overrides the reader's guesses, as in `fit_table`.
        """
        return self._predict(table, reading).values.to_numpy(writable=True)

    def predict_proba(self, table: Any, **reading: Any) -> np.ndarray:
        """Each row's class probabilities."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no class probabilities. Use predict.")
        return self._predict(table, reading).probabilities

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A failure leaves an earlier file whole."""
        write_atomically({Path(path): to_bytes(self._stored)})

    def _predict(self, source: Any, reading: dict[str, Any], keep: Sequence[str] = ()) -> Predictions:
        stored = self._stored
        table, kept = read_for_model(
            source,
            Reading.of(**reading),
            types=stored.encoder.types,
            habits=stored.habits,
            target=stored.target,
            keep=keep,
        )
        if table.frame.is_empty():
            raise InputError(f"{table.name} has no rows to predict. Give a table with at least one.")
        outputs = np.concatenate([self._outputs(batch) for batch in table.frame.iter_slices(_BATCH_ROWS)])
        if not np.isfinite(outputs).all():
            row = int(np.argwhere(~np.isfinite(outputs))[0, 0])
            raise InputError(f"{table.name}: row {row + 1:,} has numbers too large to predict from. Correct them.")
        notes = [*table.notes, *stored.encoder.unfamiliar(table.frame)]
        if self.classes is None:
            return Predictions(kept, pl.Series("prediction", outputs[:, 0]), outputs[:, :0], notes)
        return Predictions(kept, pl.Series("prediction", self.classes).gather(outputs.argmax(1)), outputs, notes)

    def _outputs(self, frame: pl.DataFrame) -> np.ndarray:
        """A row of probabilities, or of one value, for each row; NaN where the arithmetic overflows."""
        estimator, kind = self._stored.estimator, self.summary["model"]
        features = estimator_features(self._stored.encoder, kind, frame)
        with np.errstate(all="ignore"):
            usable = np.isfinite(abs(features).sum(axis=1)) if kind == "linear" else np.ones(len(frame), bool)
            outputs = np.full((len(frame), 1 if self.classes is None else len(self.classes)), np.nan)
            if usable.any():
                rows = features if usable.all() else features[usable]
                outputs[usable] = estimator.predict_proba(rows) if self.classes else estimator.predict(rows)[:, None]
        return outputs

    def __repr__(self) -> str:
        return f"<TableModel: {self.summary['model']} for {self._stored.target!r}, under {self.summary['risk']}>"


def estimator_features(encoder: Encoder, kind: str, frame: pl.DataFrame) -> Any:
    """The features as a model of this kind takes them."""
    return encoder.for_linear(frame) if kind == "linear" else encoder.for_trees(frame)


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model file. No code in it is run, and a damaged one is refused."""
    return TableModel(from_file(Path(path)))
