"""Checks of the arrays and devices that estimators are given."""

from typing import Any

import numpy as np
import scipy.sparse
import torch

from seawall._core import InputError, check_unmasked, is_missing, refuse

# Squares of larger numbers, summed over rows and multiplied by squared residuals, leave float64's range.
_LARGEST = 1e70


def check_finite(name: str, values: Any, columns: Any = None) -> None:
    """Refuse a NaN, an infinity or a number too large to square, and say where the first one is."""
    stored = values.data if scipy.sparse.issparse(values) else values
    if stored.size == 0 or max(-float(stored.min()), float(stored.max())) <= _LARGEST:
        return
    bad = ~(np.abs(stored) <= _LARGEST)
    if scipy.sparse.issparse(values):
        place = tuple(axis[bad][0] for axis in values.tocoo().coords)
    else:
        place = np.unravel_index(bad.argmax(), bad.shape)
    where = f"row {place[0]}"
    if len(place) == 2:
        where += f", column {place[1] if columns is None else repr(columns[place[1]])}"
    value = float(values[place])
    if np.isfinite(value):
        raise InputError(f"{name} contains {value:g} at {where}, which is too large to fit. Rescale it.")
    advice = "Fill such cells in (SimpleImputer and seawall.fit_table do)" if name == "X" else "Correct it"
    raise InputError(
        f"{name} contains {'NaN' if np.isnan(value) else 'infinity'} at {where} (counting from 0; "
        f"{int(bad.sum())} in all). {advice}, or leave those rows out."
    )


def check_targets(y: Any) -> None:
    """Refuse a missing target by its row, which scikit-learn's own check does not give."""
    check_unmasked("y", y)
    values = np.asarray(y)
    if values.ndim == 0 or values.size != len(values):
        return  # scikit-learn names a wrong shape
    if values.dtype.kind == "f":
        check_finite("y", values.ravel())
    elif values.dtype.kind == "O":
        labels = values.ravel().tolist()
        if any(map(is_missing, set(labels))):
            row = next(row for row, label in enumerate(labels) if is_missing(label))
            raise InputError(f"y has no label at row {row} (counting from 0), only {labels[row]}. Leave such rows out.")


def check_device(device: Any) -> torch.device:
    """The device, if it exists here and has float64."""
    try:
        float(torch.zeros((), dtype=torch.float64, device=device))
        return torch.device(device)
    except (AssertionError, ImportError, RuntimeError, TypeError):
        refuse("device", "a torch device of this machine that has float64", device, 'Use device="cpu".')


def as_tensor(array: Any, device: torch.device | None = None) -> torch.Tensor:
    """A tensor of its own, whatever the array's strides and flags."""
    return torch.from_numpy(np.array(array, order="C")).to(device)
