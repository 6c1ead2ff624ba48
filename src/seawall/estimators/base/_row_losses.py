"""Each row's loss under any fitted scikit-learn model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import column_or_1d

from seawall._core import InputError, check_unmasked
from seawall.estimators.base._arrays import check_finite
from seawall.evaluation import of_labels, of_numbers, of_probabilities


def class_codes(classes: np.ndarray, y: Any, rows: int) -> np.ndarray:
    """Each label's position among ``classes``."""
    labels, codes = np.unique(_one_per_row(y, rows), return_inverse=True)
    position = {label: index for index, label in enumerate(classes.tolist())}
    for label in labels.tolist():
        if label not in position:
            raise InputError(
                f"y holds the class {label!r}, which the model was not fitted on, so its loss is infinite. "
                "Leave those rows out, or split the data so that every class is in the training part."
            )
    return np.asarray(np.take([position[label] for label in labels.tolist()], codes))


def numeric_targets(y: Any, rows: int) -> np.ndarray:
    """Finite float64 targets."""
    y = _one_per_row(y, rows)
    try:
        targets: np.ndarray = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}). For labels, use a classifier.") from error
    check_finite("y", targets)
    return targets


def _one_per_row(y: Any, rows: int) -> np.ndarray:
    check_unmasked("y", y)
    column: np.ndarray = column_or_1d(y)
    if len(column) != rows:
        raise InputError(f"y must hold one target for each of the {rows} rows of X, got {len(column)}.")
    return column


def _cross_entropy(model: Any, X: Any, y: Any) -> np.ndarray:
    if not hasattr(model, "predict_proba"):
        raise InputError(f'{type(model).__name__} has no predict_proba for the cross-entropy. Use loss="error".')
    probabilities = model.predict_proba(X)
    return of_probabilities(class_codes(model.classes_, y, len(probabilities)), probabilities).losses


def _error(model: Any, X: Any, y: Any) -> np.ndarray:
    predictions = model.predict(X)
    return of_labels(_one_per_row(y, len(predictions)), predictions).losses


def _squared(model: Any, X: Any, y: Any) -> np.ndarray:
    predictions = column_or_1d(model.predict(X))
    return of_numbers(numeric_targets(y, len(predictions)), predictions).losses


def _absolute(model: Any, X: Any, y: Any) -> np.ndarray:
    return np.asarray(np.sqrt(_squared(model, X, y)))


ROW_LOSSES: dict[str, Callable[[Any, Any, Any], np.ndarray]] = {
    "cross_entropy": _cross_entropy,
    "error": _error,
    "squared": _squared,
    "absolute": _absolute,
}


def default_loss(model: Any) -> str:
    return "cross_entropy" if is_classifier(model) else "squared"
