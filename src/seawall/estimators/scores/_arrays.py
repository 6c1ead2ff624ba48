"""The arrays that a model file holds for one stage."""

import numpy as np

Arrays = dict[str, np.ndarray]


def checked_array(arrays: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite doubles in the shape {shape}")
    return array
