"""A stored model's intervals, its sets of classes, and the losses that it expects."""

from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.estimators.deployed import Errors, Spread
from seawall.storage._stages import StoredModel


class Coverage:
    """It refuses a level that the model's held-out rows cannot give, before any table is read."""

    def __init__(self, model: StoredModel, level: float, risk: Any) -> None:
        if not (found := model.every(Errors)):
            raise InputError(
                "This model was saved without the held-out errors that intervals need. Refit it with this version of "
                "seawall, or adapt it to some labelled rows first."
            )
        self._model, self._errors, self._thresholds = model, found[0], found[0].thresholds(level, risk)

    def of(self, frame: pl.DataFrame, outputs: np.ndarray) -> np.ndarray:
        """From the model's outputs: each row's low and high end, or whether each class is possible."""
        model, errors = self._model, self._errors
        inputs = model.inputs(frame, errors.grouping.attributes if errors.grouping else {})
        limits = errors.for_rows(self._thresholds, model.target, model.classes, inputs, frame.height)
        if model.classes is not None:
            chances = model.ordinary().outputs(frame)
            return np.asarray((1 - chances <= limits) | (chances == chances.max(1, keepdims=True)))
        ends = outputs + limits * spreads(model, errors.spread, frame, outputs)[:, None] * [-1, 1]
        return np.asarray(ends.clip(0) if model.objective.never_negative else ends)


def spreads(model: StoredModel, spread: Spread, frame: pl.DataFrame, outputs: np.ndarray) -> np.ndarray:
    return spread.of(np.empty(0) if spread.trees is None else model.encoder.for_trees(frame), outputs)


def conformal_scores(
    model: StoredModel, spread: Spread, frame: pl.DataFrame, y: np.ndarray, outputs: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """``chances`` are the calibrated outputs."""
    if model.classes is not None:
        return np.asarray(1 - chances[np.arange(len(y)), y])
    return np.asarray(np.abs(y - outputs[:, 0]) / spreads(model, spread, frame, outputs))


def modelled_losses(
    model: StoredModel, spread: Spread, frame: pl.DataFrame, outputs: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """Up to one factor, each row's expected loss if y depends on X as it did. No label is read."""
    if model.classes is not None:
        return np.asarray(-(chances * np.log(np.maximum(outputs, 1e-16))).sum(1))
    return model.objective.typical_losses(outputs[:, 0], spreads(model, spread, frame, outputs))
