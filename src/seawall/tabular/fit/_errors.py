"""What a model will need once it is deployed: its errors on unseen rows, and the look of its training columns."""

import warnings

import numpy as np

from seawall.estimators.boosting import DROBoostingRegressor
from seawall.estimators.deployed import Spread
from seawall.estimators.scores import SideTrees
from seawall.risks import Mean
from seawall.storage import StoredModel
from seawall.tables import Profile
from seawall.tabular.rows import Rows, sampled, with_errors
from seawall.tabular.selection import Choice, OutOfFold, Training, fold_scores, random_folds

_MOST_ROWS = 20_000
_FEWEST_FOR_A_SPREAD = 200
_SPREAD_TREES = {
    "loss": "poisson",
    "num_leaves": 8,
    "n_estimators": 150,
    "min_child_samples": 30,
    "n_iter_no_change": 10,
}


def for_deployment(model: StoredModel, training: Training, choice: Choice, held: Rows | None, seed: int) -> StoredModel:
    """Without ``held`` rows, as when the test rows may be shifted, the folds' slightly larger errors serve."""
    train = training.sample
    rates = np.bincount(train.y, train.weights) if train.classes else np.empty(0)
    model = model.with_stages(Profile.of(train.features, (rates / rates.sum()).tolist()))
    seen = choice.out_of_fold
    if seen is None and (held is None or model.classes is None):
        seen = _out_of_fold(training, choice, seed)
    if held is None:
        assert seen is not None
        rows, outputs, chances = seen.rows, model.outputs_of(seen.chosen), model.outputs_of(seen.ordinary)
        is_spent = np.zeros(len(rows), bool)
        if model.classes is None and len(rows) >= 2 * _FEWEST_FOR_A_SPREAD:
            is_spent = np.arange(len(rows)) % 2 == 0
            np.random.default_rng(seed).shuffle(is_spent)
        spread = _spread(model, rows.take(np.flatnonzero(is_spent)), outputs[is_spent])
        rows, outputs, chances = rows.take(np.flatnonzero(~is_spent)), outputs[~is_spent], chances[~is_spent]
    else:
        spread = Spread() if seen is None else _spread(model, seen.rows, model.outputs_of(seen.chosen))
        rows, (outputs, chances) = held, model.both_outputs(held.features)
    return with_errors(model, spread, rows, outputs, chances, training.prepared.grouping)


def _out_of_fold(training: Training, choice: Choice, seed: int) -> OutOfFold:
    rows = sampled(training.sample, _MOST_ROWS, seed)
    plans = [choice.ordinary, *[choice.robust] * (choice.robust is not choice.ordinary)]
    scores = [fold_scores(plan.kind, plan.params, rows, training.encoder, random_folds(rows, seed)) for plan in plans]
    known = np.flatnonzero(np.isfinite(scores[0] + scores[-1]).all(1))
    return OutOfFold(rows.take(known), scores[0][known], scores[-1][known])


def _spread(model: StoredModel, rows: Rows, outputs: np.ndarray) -> Spread:
    if model.classes is not None or len(rows) < _FEWEST_FOR_A_SPREAD:
        return Spread()
    sizes = np.abs(rows.y - outputs[:, 0])
    sizes = np.minimum(sizes, np.quantile(sizes, 0.995))
    if not 0 < (mean := float(sizes.mean())) < np.inf:
        return Spread()
    X = np.hstack([model.encoder.for_trees(rows.features), outputs])
    trees = DROBoostingRegressor(Mean(), categorical_features=[*model.encoder.categorical_for_trees, False])
    with warnings.catch_warnings(action="ignore"):  # errors of one size are no fault
        trees.set_params(**_SPREAD_TREES).fit(X, sizes / mean, rows.weights)
    return Spread(mean, SideTrees.of(trees._forest, X.shape[1]) if trees.n_iter_ else None)
