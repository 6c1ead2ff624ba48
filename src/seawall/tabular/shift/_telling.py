"""A classifier that tries to tell which table a row is from."""

import numpy as np
import polars as pl

from seawall._core import load_lightgbm, safe_threads
from seawall.estimators.layers.fitting import Scaling
from seawall.evaluation.shift import Overlap
from seawall.tables import Encoder

_MOST_ROWS, _MOST_CELLS = 20_000, 4_000_000
_ROUNDS = 60
_SETTINGS = {"objective": "binary", "num_leaves": 15, "learning_rate": 0.15, "lambda_l2": 1, "max_bin": 63}
_SETTINGS |= {"deterministic": True, "force_row_wise": True, "verbosity": -1}


def told_apart(old: pl.DataFrame, new: pl.DataFrame) -> Overlap:
    """Both must be in random order. Two classifiers learn from half of the first rows each, and score the others."""
    both = pl.concat([old, new], how="vertical_relaxed")
    is_new, places = np.arange(len(both)) >= len(old), np.append(np.arange(len(old)), np.arange(len(new)))
    is_used = places < min(_MOST_ROWS, _MOST_CELLS // both.width)
    encoder, weights = Encoder.fit(both.filter(is_used)), is_used / np.bincount(is_new, is_used)[1 * is_new]
    X, scores, lightgbm = encoder.for_trees(both), np.zeros((len(both), 1)), load_lightgbm()
    settings = _SETTINGS | {
        "num_threads": safe_threads(0),
        "min_data_in_leaf": min(20, max(min(len(old), len(new)) // 8, 2)),
    }
    for half in (places % 2 == 0, places % 2 == 1):
        own, levels = half & is_used, np.flatnonzero(encoder.categorical_for_trees).tolist()
        rows = lightgbm.Dataset(
            X[own], is_new[own], weight=weights[own] / weights[own].mean(), categorical_feature=levels, params=settings
        )
        scores[~half, 0] = lightgbm.train(settings, rows, _ROUNDS).predict(
            X[~half], raw_score=True, num_threads=safe_threads(0)
        )
    log_odds = Scaling.fit(scores[is_used], 1 * is_new[is_used], weights[is_used]).apply(scores)[:, 0]
    return Overlap(log_odds[~is_new], log_odds[is_new])
