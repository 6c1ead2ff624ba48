"""What the boosted classifier and regressor share."""

import warnings
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from sklearn.base import is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from seawall._core import (
    CollapseWarning,
    InputError,
    check_choice,
    check_integer,
    check_number,
    check_unmasked,
    is_frame,
    refuse,
)
from seawall._core.trees import EarlyStopping, FeatureParts, Forest, boost, is_wide
from seawall.estimators.base import FLAT, RiskEstimator, Targets, check_targets, kept_rows, read_rows
from seawall.estimators.boosting._categories import check_codes, encode, find_categorical, learn_levels, read_trends
from seawall.estimators.boosting._descent import descent_for
from seawall.estimators.boosting._objective import MANY_ROWS
from seawall.estimators.boosting._rows import BoostedRows, RowsInMemory, StreamedRows
from seawall.evaluation import stratified_sample
from seawall.risks import DividedRows, Mean, Risk
from seawall.subgroups import Membership, read_membership, strata_of

if TYPE_CHECKING:
    import lightgbm

_FEWEST_ROWS_TO_STOP_EARLY = 200  # on fewer, the held-out rows are too few to choose by, and are missed
_FEW_BINS = 47  # on a wide, short table, looking through 255 bins takes far longer than filling them
_ROWS_TO_CHECK = (20, 2000)  # for a collapse; the first few nearly always rule it out
_SAMPLING_PARAMS = ("bagging_fraction", "feature_fraction", "feature_fraction_bynode")
_WHOLE_PARAMS = ("bagging_freq", "max_cat_to_onehot", "min_data_per_group")
_LIGHTGBM_PARAMS = (*_SAMPLING_PARAMS, *_WHOLE_PARAMS, "cat_smooth", "cat_l2")
_FEATURES = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}


class BoostingEstimator(RiskEstimator):
    def __init__(
        self,
        risk: Risk | None = None,
        *,
        n_estimators: int = 500,
        learning_rate: float = 0.1,
        num_leaves: int = 31,
        min_child_samples: int = 20,
        reg_lambda: float = 1.0,
        extra_trees: bool = False,
        categorical_features: Any = None,
        monotone_constraints: Any = None,
        lightgbm_params: dict[str, float] | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.15,
        n_iter_no_change: int = 30,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.risk = risk
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.min_child_samples = min_child_samples
        self.reg_lambda = reg_lambda
        self.extra_trees = extra_trees
        self.categorical_features = categorical_features
        self.monotone_constraints = monotone_constraints
        self.lightgbm_params = lightgbm_params
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forest")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None, validation: Any = None) -> Self:
        """Grow the trees.

        Args:
            X: An array, a sparse matrix or a data frame. It may hold NaN.
            y: The targets.
            sample_weight: One weight for each row.
            subgroups: For `WorstSubgroup`: one label for each row, columns to cross, or `Subgroups`.
            validation: True for each row to stop early on, in place of a random share. Those are not trained on.

        Returns:
            The fitted estimator.
        """
        risk, settings = self._chosen_risk(), self._settings()
        self.__dict__.pop("_forest", None)
        X, y, categorical, trends = self._read_features(X, y)
        members = None if subgroups is None else read_membership(subgroups, len(y))
        rows = read_rows(risk, X, sample_weight, members)
        targets = self._read_targets(kept_rows(y, rows), rows)
        weights = None if sample_weight is None else np.full(len(y), np.asarray(sample_weight, float))
        mask = None if validation is None else self._checked_mask(validation, len(y))
        X, weights, members, mask = (
            None if each is None else kept_rows(each, rows) for each in (X, weights, members, mask)
        )
        train, held = self._split(X, targets.values, weights, members, mask)
        self._grow(train, held, targets, settings | _settings_for(train, trends), categorical)
        self._warn_if_collapsed(X, targets.scale)
        return self

    def _fit_streamed(
        self,
        X: FeatureParts,
        targets: Targets,
        rows: DividedRows,
        sample_y: np.ndarray,
        sample_weights: np.ndarray | None,
        sample_subgroups: Membership | None,
    ) -> Self:
        """Grow all ``n_estimators`` rounds on checked rows. A classifier must have its ``classes_`` already."""
        _, y, categorical, trends = self._read_features(X.sample, sample_y)
        y = y if is_classifier(self) else y - targets.centre
        weights = None if sample_weights is None else torch.tensor(sample_weights, dtype=torch.float64, device="cpu")
        sample = RowsInMemory(X.sample, y, self._loss, weights, sample_subgroups)
        train = StreamedRows(X, targets.values, rows, sample)
        self._grow(train, None, targets, self._settings() | _settings_for(train, trends), categorical)
        self._warn_if_collapsed(X.sample, targets.scale)
        return self

    def _grow(
        self,
        train: BoostedRows,
        held: RowsInMemory | None,
        targets: Targets,
        settings: dict[str, Any],
        categorical: list[int],
    ) -> None:
        risk, scale = self._chosen_risk(), targets.scale or 1.0
        descent = descent_for(risk, train, scale)
        stopping = None if held is None else EarlyStopping(held.X, descent.validation_loss(held), self.n_iter_no_change)
        boosted = boost(
            train.X,
            descent.training_loss,
            settings=settings | {"lambda_l2": descent.ridge_factor * self.reg_lambda},
            rounds=self.n_estimators,
            outputs=train.sample.loss.outputs,
            categorical=categorical,
            threads=self._threads(),
            stopping=stopping,
        )
        self._forest = Forest(boosted.forest.booster, descent.offset + targets.centre, scale)
        self.risk_, self.n_iter_ = risk, boosted.rounds
        self.validation_risks_ = descent.loss_unit * np.array(boosted.validation_losses)

    def _read_features(self, X: Any, y: Any) -> tuple[Any, np.ndarray, list[int], list[int]]:
        """X as numbers, y, the positions of the categorical columns, and each column's monotone trend."""
        check_unmasked("X", X)
        check_targets(y)
        validate_data(self, X, y, skip_check_array=True)
        categorical = find_categorical(X, self.categorical_features)
        self._levels = learn_levels(X, categorical) if is_frame(X) else {}
        trends = read_trends(X, self.monotone_constraints, categorical)
        X, y = self._numbers(X), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_codes(X, categorical)
        return X, y, categorical, trends

    def _split(
        self, X: Any, y: np.ndarray, weights: np.ndarray | None, members: Membership | None, is_held: np.ndarray | None
    ) -> tuple[RowsInMemory, RowsInMemory | None]:
        """The rows to train on, and any to stop early on."""

        def part(chosen: Any) -> RowsInMemory:
            own_weights = None if weights is None else torch.from_numpy(weights[chosen])
            own_members = None if members is None else members[chosen]
            return RowsInMemory(X[chosen], y[chosen], self._loss, own_weights, own_members)

        if is_held is None and self._stops_early(len(y)):
            strata = strata_of(len(y), y if is_classifier(self) else None, members)
            is_held = stratified_sample(strata, self.validation_fraction, check_random_state(self.random_state))
        if is_held is None or not is_held.any():
            return part(slice(None)), None
        if is_held.all():
            raise InputError("validation is True for every row of positive weight. Leave some rows to train on.")
        return part(~is_held), part(is_held)

    def _warn_if_collapsed(self, X: Any, scale: float) -> None:
        samples = (X[:: X.shape[0] // rows + 1] for rows in _ROWS_TO_CHECK)
        if all(np.ptp(self._forest.scores(rows, self._threads()), axis=0).max() < FLAT * scale for rows in samples):
            milder = "" if self.risk_ == Mean() else f"{self.risk_._milder()}. "
            warnings.warn(
                f"The fit collapsed to a constant prediction: under {self.risk_!r} no tree improved on it. {milder}"
                "On few rows, lower min_child_samples.",
                CollapseWarning,
                stacklevel=3,
            )

    @property
    def booster_(self) -> "lightgbm.Booster | None":
        """The trees, for inspection; None if there are none. Its raw scores are ours up to a shift and a scale."""
        check_is_fitted(self)
        return self._forest.booster

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of what the splits gained under the risk. All 0 if there is no tree."""
        booster = self.booster_
        gains = np.zeros(self.n_features_in_) if booster is None else booster.feature_importance("gain")
        return np.asarray(gains / (gains.sum() or 1.0))

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        check_unmasked("X", X)
        if not self._levels and not is_frame(X):
            X = check_array(X, **_FEATURES, input_name="X")  # names a wrong shape before the columns are counted
        validate_data(self, X, reset=False, skip_check_array=True)
        return self._forest.scores(self._numbers(X), self._threads())

    def _numbers(self, X: Any) -> Any:
        return check_array(
            encode(X, self._levels) if self._levels or is_frame(X) else X, **_FEATURES, input_name="X", estimator=self
        )

    def _stops_early(self, rows: int) -> bool:
        return rows >= _FEWEST_ROWS_TO_STOP_EARLY if self.early_stopping == "auto" else bool(self.early_stopping)

    def _checked_mask(self, validation: Any, rows: int) -> np.ndarray:
        mask = np.asarray(validation)
        if mask.dtype != bool or mask.shape != (rows,):
            raise InputError(
                f"validation must hold True or False for each of the {rows} rows, got {mask.dtype} {mask.shape}."
            )
        if not self.early_stopping:
            raise InputError("validation applies only with early stopping. Leave it out, or set early_stopping=True.")
        return mask

    def _threads(self) -> int:
        jobs = -1 if self.n_jobs is None else self.n_jobs
        if isinstance(jobs, bool) or not isinstance(jobs, Integral) or jobs == 0:
            refuse("n_jobs", "a whole number other than 0", jobs, "-1 is as many threads as torch uses, -2 one fewer.")
        return int(jobs) if int(jobs) > 0 else max(torch.get_num_threads() + 1 + int(jobs), 1)

    def _settings(self) -> dict[str, Any]:
        """LightGBM's settings. Checks the other options too."""
        check_integer("n_estimators", self.n_estimators, at_least=1)
        check_integer("n_iter_no_change", self.n_iter_no_change, at_least=1)
        check_number("validation_fraction", self.validation_fraction, above=0, below=1)
        if self.early_stopping not in ("auto", True, False):
            refuse("early_stopping", '"auto", True or False', self.early_stopping)
        return {
            "learning_rate": check_number("learning_rate", self.learning_rate, above=0, at_most=1),
            "num_leaves": check_integer("num_leaves", self.num_leaves, at_least=2),
            "min_data_in_leaf": check_integer("min_child_samples", self.min_child_samples, at_least=1),
            "lambda_l2": check_number("reg_lambda", self.reg_lambda, at_least=0),
            "extra_trees": bool(self.extra_trees),
        } | _checked_params(self.lightgbm_params)


def _checked_params(params: dict[str, float] | None) -> dict[str, float]:
    if not isinstance(params, dict | None):
        refuse("lightgbm_params", "a dict or None", params)
    for name, value in (params or {}).items():
        if check_choice("Each key of lightgbm_params", name, _LIGHTGBM_PARAMS) in _SAMPLING_PARAMS:
            check_number(name, value, above=0, at_most=1)
        elif name in _WHOLE_PARAMS:
            check_integer(name, value, at_least=1)
        else:
            check_number(name, value, at_least=0)
    return params or {}


def _settings_for(train: BoostedRows, trends: list[int]) -> dict[str, Any]:
    """Those of LightGBM's settings that depend on the rows."""
    settings: dict[str, Any] = {}
    outputs = train.sample.loss.outputs
    if any(trends):
        if outputs > 1:
            raise InputError("monotone_constraints need two classes or a quantity. Leave them out.")
        settings["monotone_constraints"] = trends
    if is_wide(train.X.shape[1], outputs) and train.count < MANY_ROWS:
        settings["max_bin"] = _FEW_BINS
    return settings
