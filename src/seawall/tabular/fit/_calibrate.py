"""Calibrate: the model's errors on rows that it has not seen, for intervals, sets and forecasts."""

import warnings

import numpy as np

from seawall._core.trees import StoredForest
from seawall.estimators.boosting import DROBoostingRegressor
from seawall.risks import Mean
from seawall.tabular.fit._select import Selection
from seawall.tabular.fit._trials import Trials
from seawall.tabular.model import Model
from seawall.tabular.rows import Rows
from seawall.tabular.stages import (
    ConformalCalibration,
    Encoding,
    ErrorSizes,
    Features,
    OrdinaryPredictor,
    Predictions,
    Predictor,
    Protection,
    ScoredRows,
    Spread,
    apply_stages,
)

_FEWEST_FOR_TREES = 200  # on fewer rows, every interval has the same width
_CAPPED_AT = 0.995  # the quantile of the errors, so that a few wild ones do not decide every split
# Small trees, since the size of a single error is mostly noise. The Poisson deviance keeps their values positive.
_SIZE_TREES = {"loss": "poisson", "num_leaves": 8, "n_estimators": 150, "min_child_samples": 30, "n_iter_no_change": 10}


def calibrate(model: Model, selection: Selection, trials: Trials) -> ConformalCalibration | None:
    """Some rows teach how large an error to expect, and others give the conformal scores.

    Those are the folds and the held-out rows. A table to test on may be shifted, so then they are the folds' halves.
    Another model's predictions have seen no row, so there they are the halves of both. A subgroup's loss needs all.
    """
    rows, predictions = trials.rows, _out_of_fold(model, selection, trials)
    if trials.spec.test is None:
        parts = zip(predictions, model.predict(trials.training.held.features), strict=True)
        rows, predictions = rows.followed_by(trials.training.held), Predictions(*map(np.vstack, parts))
    teaches_sizes = np.arange(len(rows)) < len(trials.rows)
    if trials.spec.test is not None or model.encoder.model_outputs:
        halves = np.random.default_rng(trials.spec.seed).permutation(np.arange(len(rows)) % 2 == 0)
        teaches_sizes = halves & (model.classes is None and len(rows) >= 2 * _FEWEST_FOR_TREES)
    sizes = _error_sizes(model, rows.take(np.flatnonzero(teaches_sizes)), predictions.outputs[teaches_sizes])
    others = rows.take(np.flatnonzero(~teaches_sizes))
    features, grouping = Features(others.features, model.encoder), trials.training.table.grouping
    own = Predictions(*(each[~teaches_sizes] for each in predictions))
    calibration = ConformalCalibration.measure(others, features, own, sizes, grouping)
    return calibration and calibration.with_subgroup_losses(rows, predictions)


def _out_of_fold(model: Model, selection: Selection, trials: Trials) -> Predictions:
    """The candidates' scores have their exposure, and have passed the predictors and any protection."""
    scored = ScoredRows(
        Features(trials.rows.features, model.encoder), selection.chosen.scores, selection.ordinary.scores
    )
    others = [
        each for each in model.stages if not isinstance(each, Encoding | Predictor | OrdinaryPredictor | Protection)
    ]
    return model.predictions_of(apply_stages(others, scored))


def _error_sizes(model: Model, rows: Rows, outputs: np.ndarray) -> ErrorSizes:
    # A new row may have any exposure, and a count's variance grows as its mean to the objective's power.
    power = model.objective.power if model.objective and model.encoder.exposure else None
    spread = Spread(growth=(power or 0) / 2)
    if model.classes is not None or len(rows) < _FEWEST_FOR_TREES:
        return ErrorSizes(spread)
    sizes = np.abs(rows.y - outputs[:, 0]) / spread.units(outputs)
    sizes = np.minimum(sizes, np.quantile(sizes, _CAPPED_AT))
    mean = float(sizes.mean())
    if not 0 < mean < np.inf:
        return ErrorSizes(spread)
    X = np.hstack([model.encoder.for_trees(rows.features), outputs])
    trees = DROBoostingRegressor(Mean(), categorical_features=[*model.encoder.categorical_for_trees, False])
    with warnings.catch_warnings(action="ignore"):  # errors of one size are no fault
        trees.set_params(**_SIZE_TREES).fit(X, sizes / mean, rows.weights)
    return ErrorSizes(spread._replace(mean=mean), StoredForest.of(trees._forest) if trees.n_iter_ else None)
