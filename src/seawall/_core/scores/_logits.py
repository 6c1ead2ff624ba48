"""A network's outputs as they come: tensors or arrays, on any device and in any precision."""

from typing import Any

import numpy as np

from seawall._core import InputError, check_unmasked
from seawall._core.scores._probabilities import log_probabilities_of

IGNORED_TARGET = -100  # torch's default ignore_index


def as_array(name: str, values: Any) -> np.ndarray:
    check_unmasked(name, values)
    if hasattr(values, "detach"):  # a tensor, which is known without importing torch
        values = values.detach().cpu()
        return np.asarray((values.double() if values.is_floating_point() else values).numpy())
    return np.asarray(values)


def read_logits(name: str, logits: np.ndarray) -> np.ndarray:
    """Each class's log-probability, from one logit for each class or from that of the second of two classes."""
    if logits.ndim not in (1, 2) or logits.dtype.kind not in "iuf" or not logits.size:
        raise InputError(
            f"{name} must hold numbers shaped (rows, classes) or (rows,), got shape {logits.shape}. For sequences, "
            "give the positions that count, as logits[mask]."
        )
    scores = logits.astype(np.float64).reshape(len(logits), -1)
    with np.errstate(invalid="ignore"):
        log_p = log_probabilities_of(scores)
    if np.isnan(log_p).any():
        row = int(np.isnan(log_p).any(1).argmax())
        raise InputError(f"{name} is not finite at row {row} (counting from 0). Leave such rows out.")
    return log_p


def read_class_numbers(targets: np.ndarray, rows: int, classes: int) -> np.ndarray:
    """Targets as ``cross_entropy`` takes them. Some classes may not occur."""
    if targets.shape != (rows,):
        raise InputError(
            f"targets must hold one class for each of the {rows} rows of logits, got shape {targets.shape}."
        )
    if targets.dtype.kind not in "biuf" or not np.isin(targets, np.arange(classes)).all():
        raise InputError(
            f"With logits, targets must be the classes' numbers from 0 to {classes - 1}, as cross_entropy takes them. "
            "Check that the classes are on the logits' last axis."
        )
    return targets.astype(np.int64)
