"""The closed list of estimators that a model file can hold, as JSON and arrays."""

from typing import Any

import numpy as np

from seawall.models.boosting import DROBoostingClassifier, DROBoostingRegressor
from seawall.models.linear import DROLinearClassifier, DROLinearRegressor
from seawall.models.scores import arrays_of, text_of
from seawall.tables import Encoder

Arrays = dict[str, np.ndarray]


def pack_estimator(estimator: Any) -> tuple[dict[str, Any], Arrays]:
    """What prediction needs. The risk is not needed, so a user's own divergence is no obstacle."""
    if isinstance(estimator, DROLinearClassifier | DROLinearRegressor):
        coef, intercept = np.atleast_2d(estimator.coef_), np.atleast_1d(estimator.intercept_)
        return {"kind": "linear"}, {"coef": np.ascontiguousarray(coef), "intercept": np.ascontiguousarray(intercept)}
    booster, offset, scale = estimator._forest
    trees = arrays_of("" if booster is None else booster.model_to_string())
    return {"kind": "trees"}, {"offset": offset, "scale": np.array([scale], dtype=np.float64), **trees}


def unpack_estimator(entry: dict[str, Any], arrays: Arrays, encoder: Encoder, classes: int | None) -> Any:
    """An estimator that is ready to predict. Raises ValueError if the parts do not fit together."""
    outputs = 1 if classes is None or classes == 2 else classes
    estimator: Any
    if entry["kind"] == "linear":
        estimator = DROLinearRegressor() if classes is None else DROLinearClassifier()
        width = encoder.linear_width
        estimator._keep(_checked(arrays, "coef", (outputs, width)), _checked(arrays, "intercept", (outputs,)))
    elif entry["kind"] == "trees":
        estimator = DROBoostingRegressor() if classes is None else DROBoostingClassifier()
        width = len(encoder.categorical_for_trees)
        estimator._forest, estimator._levels = _forest(arrays, width, outputs), {}
    else:
        raise ValueError(f"unknown kind of model {entry['kind']!r}")
    estimator.n_features_in_ = width
    if classes is not None:
        estimator.classes_ = np.arange(classes)
    return estimator


def _forest(arrays: Arrays, width: int, outputs: int) -> Any:
    import lightgbm  # only a model of trees pays for it

    from seawall.models.boosting import Forest

    text = text_of(arrays, width, outputs)
    booster = None if text is None else lightgbm.Booster(model_str=text)
    return Forest(booster, _checked(arrays, "offset", (outputs,)), float(_checked(arrays, "scale", (1,))[0]))


def _checked(arrays: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite doubles in the shape {shape}")
    return array
