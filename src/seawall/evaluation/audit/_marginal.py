"""The worst subpopulation that the features can pick out, in two stages (Subbaswamy et al., 2021)."""

from dataclasses import replace

import numpy as np
import polars as pl

from seawall._core.trees import boost
from seawall.evaluation import ENOUGH_ROWS, FOLDS, Estimate, Fold, Sample, cross_fit, estimate, make_folds
from seawall.evaluation.audit._conditions import Binned
from seawall.risks import CVaR, Mean, Risk
from seawall.subgroups import strata_of

_MOST_ROWS = 50_000  # more would hardly narrow the interval
# Few small trees, since single losses are mostly noise.
_TREES = {"num_leaves": 8, "learning_rate": 0.15, "min_data_in_leaf": ENOUGH_ROWS}
_ROUNDS = 30
_CAPPED_AT = 0.999  # the quantile, so that a few huge losses do not decide every split


def marginal_tail(sample: Sample, features: pl.DataFrame, protect: float, seed: int) -> Estimate | None:
    """Trees rank the rows by expected loss, and the real losses of the top ones are measured. None on few rows."""
    rng = np.random.default_rng(seed)
    if len(sample.losses) > _MOST_ROWS:
        drawn = rng.choice(len(sample.losses), _MOST_ROWS, replace=False)
        sample, features = sample.take(drawn), features[drawn]
    rows = len(sample.losses)
    folds = make_folds(strata_of(rows), rng, entities=sample.clusters)
    if len(folds) < FOLDS or min(len(fold.held) for fold in folds) < 2 * ENOUGH_ROWS or not features.width:
        return None
    X = np.column_stack([Binned.of(column).codes.astype(np.float32) for column in features])
    levels = [at for at, column in enumerate(features) if column.dtype == pl.String]
    targets = np.minimum(sample.losses, np.quantile(sample.losses, _CAPPED_AT))
    targets = (targets - targets.mean()) / (targets.std() or 1.0)

    def tail_masses(fold: Fold) -> np.ndarray:
        """Within each fold, since one with high losses has a model that was fitted to low ones."""
        y, weights = targets[fold.train, None], rows * sample.base[fold.train, None]
        boosted = boost(
            X[fold.train],
            lambda raw: (weights * (raw - y), weights),
            settings=_TREES,
            rounds=_ROUNDS,
            categorical=levels,
        )
        modelled = boosted.forest.scores(X[fold.held], threads=1)[:, 0]
        masses = ranked_masses(sample.take(fold.held), modelled, CVaR(tail=protect))
        return np.asarray(sample.base[fold.held].sum() * masses[:, None])

    masses = cross_fit(tail_masses, folds).by_row(rows)[:, 0]
    return estimate(replace(sample, weights=masses).take(masses > 0), Mean(), binary=sample.is_binary)


def ranked_masses(sample: Sample, modelled: np.ndarray, risk: Risk) -> np.ndarray:
    """The worst case of the modelled losses. Its own value would count their noise as a finding."""
    return sample.with_losses(modelled).worst_case(risk).probabilities.numpy()
