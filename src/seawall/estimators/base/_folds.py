"""Folds from scikit-learn's ``cv`` argument."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from seawall._core import check_integer
from seawall.evaluation import Fold, make_folds


def folds_from_cv(
    cv: Any,
    X: Any,
    y: np.ndarray,
    strata: np.ndarray,
    rng: Any,
    *,
    is_classifier: bool,
    entities: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> list[Fold]:
    """``cv`` is a number of folds, a splitter, or pairs of positions."""
    if isinstance(cv, Integral):
        return make_folds(strata, rng, count=check_integer("cv", cv, at_least=2), entities=entities, times=times)
    splits = check_cv(cv, y, classifier=is_classifier).split(X, y, entities)
    return [Fold(np.asarray(train), np.asarray(held)) for train, held in splits]
