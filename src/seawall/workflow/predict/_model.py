"""A model that takes tables."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from seawall._core import InputError, write_atomically
from seawall.storage import StoredModel, from_file, to_bytes
from seawall.workflow.predict._outputs import labels_of, predicted, prediction_column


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
        return labels_of(self._stored)

    def predict(self, table: Any, **reading: Any) -> np.ndarray:
        """One prediction for each row of a file or frame. Columns are matched by name.

        ``reading`` overrides the reader's guesses, as in `fit_table`.
        """
        return prediction_column(self._stored, self._outputs(table, reading)).to_numpy(writable=True)

    def predict_proba(self, table: Any, **reading: Any) -> np.ndarray:
        """Each row's class probabilities."""
        if self.classes is None:
            raise InputError("This is a regression model, which has no class probabilities. Use predict.")
        return self._outputs(table, reading)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A failure leaves an earlier file whole."""
        write_atomically({Path(path): to_bytes(self._stored)})

    def _outputs(self, source: Any, reading: dict[str, Any]) -> np.ndarray:
        return np.concatenate([each for _, each in predicted(self._stored, source, (), reading, lambda _: None)])

    def __repr__(self) -> str:
        return f"<TableModel: {self.summary['model']} for {self._stored.target!r}, under {self.summary['risk']}>"


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model file. No code in it is run, and a damaged one is refused."""
    return TableModel(from_file(Path(path)))
