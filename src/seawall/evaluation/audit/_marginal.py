"""The worst subpopulation that the features can pick out, in two stages (Subbaswamy et al., 2021)."""

from dataclasses import replace

import numpy as np
import polars as pl

from seawall._core import load_lightgbm
from seawall.evaluation import ENOUGH_ROWS, Estimate, Sample, estimate
from seawall.evaluation.audit._conditions import Binned
from seawall.risks import CVaR, Mean, Risk

_FOLDS, _MOST_ROWS = 3, 50_000
_TREES = {"num_leaves": 8, "learning_rate": 0.15, "min_data_in_leaf": ENOUGH_ROWS, "verbose": -1, "num_threads": 1}
_ROUNDS = 30


def marginal_tail(sample: Sample, features: pl.DataFrame, protect: float, seed: int) -> Estimate | None:
    """Trees rank the rows by expected loss, and the real losses of the top ones are measured. None on few rows."""
    rng, rows = np.random.default_rng(seed), len(sample.losses)
    units = np.arange(rows) if sample.clusters is None else sample.clusters
    folds = rng.integers(_FOLDS, size=int(units.max()) + 1)[units]
    if np.bincount(folds, minlength=_FOLDS).min() < 2 * ENOUGH_ROWS or not features.width:
        return None
    if rows > _MOST_ROWS:
        drawn = rng.choice(rows, _MOST_ROWS, replace=False)
        sample, features, folds = sample.take(drawn), features[drawn], folds[drawn]
    lightgbm, masses = load_lightgbm(), np.zeros(len(folds))
    X = np.column_stack([Binned.of(column).codes.astype(np.float32) for column in features])
    levels = [at for at, column in enumerate(features) if column.dtype == pl.String]
    # Capped, so that a few huge losses do not decide every split.
    targets = np.minimum(sample.losses, np.quantile(sample.losses, 0.999))
    targets = (targets - targets.mean()) / (targets.std() or 1.0)
    for fold in np.unique(folds):
        held = folds == fold
        seen = lightgbm.Dataset(
            X[~held], targets[~held], weight=sample.base[~held] * len(folds), categorical_feature=levels
        )
        modelled = lightgbm.train(_TREES, seen, _ROUNDS).predict(X[held], num_threads=1)
        # Fold by fold: a fold with high losses has a model that was fitted to low ones.
        masses[held] = sample.base[held].sum() * ranked_masses(sample.take(held), modelled, CVaR(tail=protect))
    return estimate(replace(sample, weights=masses).take(masses > 0), Mean(), binary=sample.is_binary)


def ranked_masses(sample: Sample, modelled: np.ndarray, risk: Risk) -> np.ndarray:
    """The worst case of the modelled losses. Its own value would count their noise as a finding."""
    return sample.with_losses(modelled).worst_case(risk).probabilities.numpy()
