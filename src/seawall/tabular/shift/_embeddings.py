"""Arrays and tensors of embeddings, as tables."""

from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall._core.scores import as_array
from seawall.estimators.base import check_finite


def is_matrix(source: Any) -> bool:
    return isinstance(source, np.ndarray) or hasattr(source, "detach")


def embedding_tables(reference: Any, new: Any, *, has_model: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """With the columns x0, x1 and so on."""
    if has_model or not (is_matrix(reference) and is_matrix(new)):
        raise InputError(
            "An array or a tensor has no names of columns, so it can be compared only with another, and without a "
            "model. Give two of them, or two tables."
        )
    matrices = [_matrix(name, values) for name, values in (("reference", reference), ("new", new))]
    if matrices[0].shape[1] != matrices[1].shape[1]:
        raise InputError(
            f"reference has {matrices[0].shape[1]} columns and new {matrices[1].shape[1]}. Embed both with one model."
        )
    old_table, new_table = (pl.DataFrame({f"x{at}": column for at, column in enumerate(each.T)}) for each in matrices)
    return old_table, new_table


def _matrix(name: str, values: Any) -> np.ndarray:
    array = as_array(name, values)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise InputError(
            f"{name} must hold numbers shaped (rows, columns), got {array.dtype} {array.shape}. Pool or flatten each "
            "row's other axes."
        )
    matrix = array.astype(np.float64).reshape(len(array), -1)
    check_finite(name, matrix)
    return matrix
