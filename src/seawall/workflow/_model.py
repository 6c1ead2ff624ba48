"""A model that takes tables."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seawall._core._errors import InputError
from seawall._core._files import write_atomically
from seawall.storage import StoredModel, from_file, to_bytes
from seawall.tables import Encoder, Table, read_table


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
        return self._stored.classes

    def predict(self, table: Any) -> np.ndarray:
        """One prediction for each row of a file or frame. Columns are matched by name."""
        return self._predictions(self._read(table))["prediction"].to_numpy()

    def predict_proba(self, table: Any) -> np.ndarray:
        """Each row's class probabilities."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no class probabilities. Use predict.")
        return self._predictions(self._read(table)).drop("prediction").to_numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A failure leaves an earlier file whole."""
        write_atomically({Path(path): to_bytes(self._stored)})

    def _read(self, source: Any) -> Table:
        return read_table(source, types=self._stored.encoder.types)

    def _predictions(self, table: Table) -> pl.DataFrame:
        encoder, estimator = self._stored.encoder, self._stored.estimator
        if table.frame.is_empty():
            raise InputError(f"{table.name} has no rows to predict.")
        columns = [pl.col(table.find(name, "the model was trained on it")).alias(name) for name in encoder.types]
        features = estimator_features(encoder, self.summary["model"], table.frame.select(columns))
        if self.classes is None:
            return pl.DataFrame({"prediction": estimator.predict(features)})
        probabilities = estimator.predict_proba(features)
        by_class = {f"probability_{label}": probabilities[:, code] for code, label in enumerate(self.classes)}
        return pl.DataFrame({"prediction": pl.Series(self.classes).gather(probabilities.argmax(1)), **by_class})

    def __repr__(self) -> str:
        return f"<TableModel: {self.summary['model']} for {self._stored.target!r}, under {self.summary['risk']}>"


def estimator_features(encoder: Encoder, kind: str, frame: pl.DataFrame) -> Any:
    """The features as a model of this kind takes them."""
    return encoder.for_linear(frame) if kind == "linear" else encoder.for_trees(frame)


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model file. No code in it is run, and a damaged one is refused."""
    return TableModel(from_file(Path(path)))
