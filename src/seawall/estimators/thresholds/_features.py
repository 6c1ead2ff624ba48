"""The columns and features of any X that scikit-learn takes, for a decision rule."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.preprocessing import StandardScaler

from seawall._core import is_frame
from seawall.subgroups import as_labels
from seawall.tables import Encoder, plain_frame


def with_names(attributes: Any, names: list[str]) -> Any:
    """With each position turned into its column's name."""
    if isinstance(attributes, list | tuple):
        return [with_names(each, names) for each in attributes]
    if isinstance(attributes, Integral) and str(attributes) not in names and 0 <= int(attributes) < len(names):
        return names[int(attributes)]
    return attributes


def column_of(X: Any, name: str, position: int) -> Any:
    """By its name if X has that, and otherwise by its position in training."""
    if scipy.sparse.issparse(X):
        return scipy.sparse.csc_array(X)[:, [position]].toarray().ravel()
    if not is_frame(X):
        return as_labels(X)[:, position]
    names = list(map(str, X.columns))
    position = names.index(name) if name in names else position
    return X.iloc[:, position] if hasattr(X, "iloc") else X[:, position]


def standardiser_for(X: Any) -> Callable[[Any], Any] | None:
    """From X to standardised features. None if it is no table, such as a list of texts."""
    if scipy.sparse.issparse(X):
        return partial(_scaled, StandardScaler(with_mean=False).fit(X))
    if is_frame(X) or np.ndim(X) == 2:
        return partial(_encoded, Encoder.fit(_as_frame(X)))
    return None


def _scaled(scaler: Any, X: Any) -> Any:
    return scaler.transform(scipy.sparse.csr_array(X))


def _encoded(encoder: Encoder, X: Any) -> Any:
    frame = _as_frame(X)
    if not set(encoder.features) <= set(frame.columns):
        frame = pl.DataFrame(dict(zip(encoder.features, frame, strict=True)))
    return encoder.for_linear(frame)


def _as_frame(X: Any) -> pl.DataFrame:
    if not is_frame(X):
        X = pl.DataFrame(
            [pl.Series(str(at), column.tolist(), strict=False) for at, column in enumerate(as_labels(X).T)]
        )
    return plain_frame(X)
