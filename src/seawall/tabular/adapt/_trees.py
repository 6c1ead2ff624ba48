"""A few small trees on what the model gets wrong of the new labels."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core import load_lightgbm, safe_threads
from seawall.estimators.scores import Arrays, arrays_of
from seawall.tables import Encoder
from seawall.tabular.adapt._residuals import Residuals
from seawall.tabular.rows import Rows

_FOLDS, _ROUNDS = 5, 60
_NEW_WEIGHT = 5.0  # of a new row, beside one of the reference
_SETTINGS = {"objective": "none", "extra_trees": True, "min_data_in_bin": 1, "min_data_per_group": 5, "verbosity": -1}
_ALONE = {"num_leaves": 10, "min_data_in_leaf": 4, "learning_rate": 0.07, "lambda_l2": 5}
_POOLED = {"num_leaves": 16, "min_data_in_leaf": 10, "learning_rate": 0.08, "lambda_l2": 15}


class TreeChange(NamedTuple):
    arrays: Arrays  # they read the features, the scores, and a 1 that marks new rows
    left_out: np.ndarray


def tree_change(new: Residuals, old: Residuals | None, encoder: Encoder) -> TreeChange:
    """With ``old`` rows, which a flag tells apart, the trees can find where the two tables agree."""
    count, both = len(new.rows), new if old is None else _joined(new, old)
    is_new = np.arange(len(both.rows)) < count
    X = np.column_stack([encoder.for_trees(both.rows.features), both.scores, is_new])
    scale = float(np.abs(new.derivatives(0.0)[0]).mean()) if new.rows.objective is not None else 1.0
    outputs, weights = new.scores.shape[1], np.where(is_new & (old is not None), _NEW_WEIGHT, 1.0)[:, None]
    settings = _SETTINGS | (_ALONE if old is None else _POOLED) | {"num_class": outputs, "feature_pre_filter": False}
    settings |= {"num_threads": safe_threads(1), "deterministic": True, "force_row_wise": True}
    lightgbm, levels = load_lightgbm(), np.flatnonzero(encoder.categorical_for_trees).tolist()

    def grown(rows: np.ndarray) -> Any:
        part, own = both.take(rows), weights[rows]
        dataset = lightgbm.Dataset(
            X[rows], np.zeros(len(rows)), categorical_feature=levels, params=settings
        ).construct()
        if not scale or all(dataset.feature_num_bin(column) < 2 for column in range(X.shape[1])):
            return None

        def derivatives(raw: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            slopes, bends = part.derivatives(scale * raw.reshape(len(rows), outputs))
            return (own * slopes / scale).reshape(raw.shape), (own * bends).reshape(raw.shape)

        booster = lightgbm.Booster(settings, dataset)
        for _ in range(_ROUNDS):
            booster.update(fobj=derivatives)
        return booster

    folds, left_out = np.random.default_rng(0).permutation(count) % _FOLDS, np.zeros(new.scores.shape)
    for held in (np.flatnonzero(folds == fold) for fold in range(_FOLDS)):
        if (booster := grown(np.setdiff1d(np.arange(len(X)), held))) is not None:
            left_out[held] = scale * booster.predict(X[held], raw_score=True, num_threads=1).reshape(len(held), outputs)
    arrays = arrays_of("" if (booster := grown(np.arange(len(X)))) is None else booster.model_to_string())
    return TreeChange(arrays | {"leaf_value": scale * arrays["leaf_value"]}, left_out)


def averaged(changes: list[TreeChange], shares: np.ndarray, outputs: int) -> Arrays:
    """Trees add up, so an average is all of them with smaller leaves."""
    parts = [
        each.arrays | {"leaf_value": share * each.arrays["leaf_value"]}
        for each, share in zip(changes, shares, strict=True)
    ]
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]} | {
        "offset": np.zeros(outputs),
        "scale": np.ones(1),
    }


def _joined(first: Residuals, second: Residuals) -> Residuals:
    features = pl.concat([first.rows.features, second.rows.features], how="vertical_relaxed")
    rows = Rows(features, np.append(first.rows.y, second.rows.y), first.rows.classes, objective=first.rows.objective)
    return Residuals(rows, np.vstack([first.scores, second.scores]))
