"""Robust decisions on any classifier's probabilities."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, column_or_1d, has_fit_parameter

from seawall._core import InputError, check_integer, is_frame, refuse
from seawall.estimators.base import check_targets, class_codes, stratified_folds
from seawall.estimators.layers import LEAST_LOG_PROBABILITY, Inputs
from seawall.estimators.layers.fitting._fitters import Scored, aware_thresholds, blind_thresholds
from seawall.estimators.layers.fitting._scaling import Scaling
from seawall.estimators.scores import log_probabilities_of, raw_scores_of
from seawall.subgroups import Grouping, Membership, as_labels, families_among, read_membership, strata_of
from seawall.tables import Encoder, plain_frame

_CLASS = "\0class"


class RobustThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Keep a classifier's probabilities, and decide so that the worst subgroup's error rate is least.

    Each class's probability is multiplied by what an error on it would cost in the row's subgroups. So, as with
    scikit-learn's threshold classifiers, `predict` may give a class that is not the likeliest. The costs are learnt
    from out-of-fold probabilities, which are first scaled in case the estimator is too timid or too bold.

    Args:
        estimator: Any classifier with ``predict_proba``. A ``FrozenEstimator`` is not refitted: give `fit` rows that
            it was not trained on.
        attributes: Families of columns of X, by name or position, as in `Subgroups.of`. Decisions then depend on them,
            which may be unlawful. With None, `fit` takes ``subgroups`` and learns to decide *blind*, from X alone; with
            neither, the classes are the subgroups.
        by_class: Whether each subgroup is split by class, so that misses and false alarms both count.
        cv: A number of folds, or a scikit-learn splitter.

    Attributes:
        estimator_: The estimator, fitted on all rows.
        classes_: The sorted labels.

    Examples:
        >>> from sklearn.linear_model import LogisticRegression
        >>> X = np.linspace(-1, 1, 200)[:, None]
        >>> model = RobustThresholdClassifier(LogisticRegression()).fit(X, X[:, 0] > 0.8)
        >>> model.estimator_.predict([[0.85]]).item(), model.predict([[0.85]]).item()  # the rare class is found
        (False, True)
    """

    def __init__(self, estimator: Any, *, attributes: Any = None, by_class: bool = True, cv: Any = 5) -> None:
        self.estimator = estimator
        self.attributes = attributes
        self.by_class = by_class
        self.cv = cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None) -> Self:
        """Fit the estimator, and the costs to its out-of-fold probabilities."""
        if not hasattr(self.estimator, "predict_proba"):
            refuse("estimator", "a classifier with predict_proba", self.estimator, "CalibratedClassifierCV adds one.")
        if self.attributes is not None and subgroups is not None:
            raise InputError(
                "Give attributes, for decisions that read them, or subgroups, for blind ones, but not both."
            )
        if not isinstance(self.by_class, bool | np.bool_):
            refuse("by_class", "True or False", self.by_class)
        check_targets(y)
        X, y = indexable(X, column_or_1d(y, warn=True))
        check_classification_targets(y)
        given = (
            None
            if sample_weight is None
            else _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
        )
        self.__dict__.pop("_layer", None)
        self.estimator_ = self._fitted(X, y, given)
        self.classes_ = np.asarray(self.estimator_.classes_)
        codes, weights = class_codes(self.classes_, y, len(y)), np.ones(len(y)) if given is None else given
        grouping, members = self._subgroups(X, codes, subgroups)
        scores, weights = self._out_of_fold(X, y, given, weights)
        self._encode = None if grouping is not None or subgroups is None else _encoding(X)
        self._scaling = Scaling.fit(scores, codes, weights)
        rows = Scored(self._scaling.apply(scores), codes, weights, members, self._inputs(X, len(y)))
        fitter = (
            blind_thresholds(rows)
            if grouping is None
            else aware_thresholds(rows, grouping, _CLASS, range(len(self.classes_)))
        )
        self._layer = fitter(weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class whose probability times its cost is largest."""
        scores = _scores(self.predict_proba(X))
        scores = self._scaling.apply(scores)
        return np.asarray(
            self.classes_[log_probabilities_of(self._layer.apply(scores, self._inputs(X, len(scores)))).argmax(1)]
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The estimator's own probabilities."""
        check_is_fitted(self, "_layer")
        return np.asarray(self.estimator_.predict_proba(X))

    @property
    def n_features_in_(self) -> Any:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_layer")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _fitted(self, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
        """An estimator that takes no weights is fitted without, and they count in the decisions alone."""
        takes_weights = weights is not None and has_fit_parameter(self.estimator, "sample_weight")
        return clone(self.estimator).fit(X, y, **({"sample_weight": weights} if takes_weights else {}))

    def _subgroups(self, X: Any, codes: np.ndarray, subgroups: Any) -> tuple[Grouping | None, Membership]:
        self._names: list[str] = []
        if subgroups is not None:
            members = read_membership(subgroups, len(codes))
            if (members.codes == members.missing).any():
                raise InputError("subgroups has missing labels. Give those samples a label of their own.")
            return None, members.split_by(codes) if self.by_class else members
        families: list[list[str]] = [[]]
        if self.attributes is not None:
            names = self._names = [str(name) for name in (X.columns if is_frame(X) else range(np.shape(X)[-1]))]
            families = families_among(_by_name(self.attributes, names), names, "attributes")
        self._places = {name: self._names.index(name) for family in families for name in family}
        columns = {**self._inputs(X, len(codes)).columns, _CLASS: codes}
        families = [[*family, _CLASS] if self.by_class or not family else family for family in families]
        grouping = Grouping.fit(columns, families, classes=_CLASS)
        return grouping, grouping.membership(columns)

    def _inputs(self, X: Any, rows: int) -> Inputs:
        names = list(map(str, X.columns)) if is_frame(X) else []
        places = (
            {name: names.index(name) if name in names else at for name, at in self._places.items()}
            if self._names
            else {}
        )
        return Inputs(
            {name: _column(X, at) for name, at in places.items()},
            lambda: self._encode(X) if self._encode else np.empty((rows, 0)),
        )

    def _out_of_fold(
        self, X: Any, y: np.ndarray, given: np.ndarray | None, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and weights that are 0 for a row that no fold held out."""
        if isinstance(self.estimator, FrozenEstimator):
            return _scores(self.estimator_.predict_proba(X)), weights
        if isinstance(self.cv, Integral):
            folds = stratified_folds(
                strata_of(len(y), y), check_integer("cv", self.cv, at_least=2), np.random.default_rng(0)
            )
        else:
            folds = list(check_cv(self.cv, y, classifier=True).split(X, y))
        totals, counts = np.zeros((len(y), len(self.classes_))), np.zeros(len(y))
        for train, held in folds:
            if len(held) and len(np.unique(y[train][weights[train] > 0])) > 1:
                model = self._fitted(_safe_indexing(X, train), y[train], None if given is None else given[train])
                places = np.ix_(held, class_codes(self.classes_, model.classes_, len(model.classes_)))
                totals[places] += model.predict_proba(_safe_indexing(X, held))
                counts[held] += 1
        if not (weights * counts).any():
            raise InputError(f"With n_samples={len(y)}, no fold has more than one class to learn from. Give more rows.")
        return _scores(totals / np.maximum(counts, 1)[:, None]), weights * (counts > 0)


def _scores(probabilities: np.ndarray) -> np.ndarray:
    return raw_scores_of(np.log(np.maximum(probabilities, math.exp(LEAST_LOG_PROBABILITY), dtype=np.float64)))


def _by_name(attributes: Any, names: list[str]) -> Any:
    """With each position turned into its column's name."""
    if isinstance(attributes, list | tuple):
        return [_by_name(each, names) for each in attributes]
    is_position = (
        isinstance(attributes, Integral) and str(attributes) not in names and 0 <= int(attributes) < len(names)
    )
    return names[attributes] if is_position else attributes


def _column(X: Any, position: int) -> Any:
    if scipy.sparse.issparse(X):
        return scipy.sparse.csc_array(X)[:, [position]].toarray().ravel()
    return X.iloc[:, position] if hasattr(X, "iloc") else X[:, position] if is_frame(X) else as_labels(X)[:, position]


def _encoding(X: Any) -> Callable[[Any], Any] | None:
    """From X to standardised features. None if it is no table, such as a list of texts."""
    if scipy.sparse.issparse(X):
        return partial(_scaled, StandardScaler(with_mean=False).fit(X))
    return partial(_encoded, Encoder.fit(_as_frame(X))) if is_frame(X) or np.ndim(X) == 2 else None


def _scaled(scaler: Any, X: Any) -> Any:
    return scaler.transform(scipy.sparse.csr_array(X))


def _encoded(encoder: Encoder, X: Any) -> Any:
    frame = _as_frame(X)
    return encoder.for_linear(
        frame
        if set(encoder.features) <= set(frame.columns)
        else pl.DataFrame(dict(zip(encoder.features, frame, strict=True)))
    )


def _as_frame(X: Any) -> pl.DataFrame:
    if not is_frame(X):
        X = pl.DataFrame(
            [pl.Series(str(at), column.tolist(), strict=False) for at, column in enumerate(as_labels(X).T)]
        )
    return plain_frame(X)
