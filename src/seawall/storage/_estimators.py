"""The closed list of estimators that a model file can hold, as JSON and arrays."""

from typing import Any

import numpy as np

from seawall.models import DROLinearClassifier, DROLinearRegressor
from seawall.tables import Encoder


def pack_estimator(estimator: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What prediction needs. The risk is not needed, so a user's own divergence is no obstacle."""
    arrays = {"coef": np.atleast_2d(estimator.coef_), "intercept": np.atleast_1d(estimator.intercept_)}
    return {"kind": "linear"}, {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def unpack_estimator(
    entry: dict[str, Any], arrays: dict[str, np.ndarray], encoder: Encoder, classes: int | None
) -> Any:
    """An estimator that is ready to predict. Raises ValueError if the parts do not fit together."""
    if entry["kind"] != "linear":
        raise ValueError(f"unknown kind of model {entry['kind']!r}")
    outputs = 1 if classes is None or classes == 2 else classes
    coef, intercept = (
        _checked(arrays, "coef", (outputs, encoder.linear_width)),
        _checked(arrays, "intercept", (outputs,)),
    )
    estimator: Any = DROLinearRegressor() if classes is None else DROLinearClassifier()
    estimator.n_features_in_ = encoder.linear_width
    if classes is None:
        estimator.coef_, estimator.intercept_ = coef[0], float(intercept[0])
    else:
        estimator.coef_, estimator.intercept_, estimator.classes_ = coef, intercept, np.arange(classes)
    return estimator


def _checked(arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite doubles in the shape {shape}")
    return array
