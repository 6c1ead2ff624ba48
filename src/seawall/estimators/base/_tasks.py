"""Classification and regression on top of any model that gives raw scores."""

from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from seawall._core import InputError, check_choice, check_number
from seawall._core.scores import OBJECTIVES, Objective, log_probabilities_of, probabilities_of
from seawall.estimators.base._arrays import as_tensor
from seawall.estimators.base._risk_estimator import RiskEstimator, Targets
from seawall.estimators.base._row_losses import class_codes, numeric_targets
from seawall.losses import Huber, Loss, cross_entropy, regression_loss
from seawall.risks import Batch, Chi2

# A fit holds about ten numbers for each row and class.
_MAX_CLASSES = 5000
# The standard deviation of a normal variable, in median absolute deviations.
_NORMAL_DEVIATION = 1.4826


def _has_probabilities(model: "Classifier") -> bool:
    if getattr(model, "loss", None) == "hinge":
        raise AttributeError('loss="hinge" gives no probabilities. Use decision_function, or loss="cross_entropy".')
    return True


class Classifier(ClassifierMixin, RiskEstimator):
    _default_risk = Chi2(penalty=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of the second class, or of each class if there are more than two."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)])

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities. Those of a robust fit are not the data's own frequencies, and are often flatter."""
        return probabilities_of(self._scores(X))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Logarithms of the class probabilities."""
        return log_probabilities_of(self._scores(X))

    def _codes_or_numbers(self, y: Any, rows: int) -> np.ndarray:
        return class_codes(self.classes_, y, rows)

    def _read_targets(self, y: np.ndarray, rows: Batch) -> Targets:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            weighted = "" if rows.kept is None else ", of positive weight"
            raise InputError(
                f"y holds only one class, {self.classes_.tolist()[0]!r}{weighted}. "
                "A classifier needs rows of at least two classes."
            )
        if len(self.classes_) > _MAX_CLASSES:
            raise InputError(
                f"y holds {len(self.classes_):,} classes, and the limit is {_MAX_CLASSES:,}. "
                "If it is a quantity, use a regressor; otherwise merge rare classes."
            )
        return Targets(codes, 0.0, 1.0)

    def _loss(self, targets: np.ndarray, device: torch.device | None = None) -> Loss:
        return cross_entropy(as_tensor(targets, device), len(self.classes_))


class Regressor(RegressorMixin, RiskEstimator):
    _default_risk = Chi2(radius=0.1)
    loss: str
    delta: float | None

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets."""
        return self._objective().predictions(self._scores(X)[:, 0])

    def _codes_or_numbers(self, y: Any, rows: int) -> np.ndarray:
        return numeric_targets(y, rows)

    def _read_targets(self, y: np.ndarray, rows: Batch) -> Targets:
        if self._objective().power is not None:
            values = numeric_targets(y, len(y))
            if not values.any():
                raise InputError(f'y is 0 in every row, so loss="{self.loss}" has no optimum. Give more rows.')
            return Targets(values, 0.0, 1.0)
        centred = getattr(self, "fit_intercept", True)
        targets = Targets.of_numbers(numeric_targets(y, len(y)), rows.base, centred=centred)
        if self.loss == "huber":
            self.delta_ = self._huber_delta(targets)
        return targets

    def _huber_delta(self, targets: Targets) -> float:
        if self.delta is None:
            return _NORMAL_DEVIATION * targets.scale or 1.0
        advice = "It is the residual at which the loss turns from a parabola into a line."
        return check_number("delta", self.delta, above=0, advice=advice)

    def _loss(self, targets: np.ndarray, device: torch.device | None = None) -> Loss:
        if check_choice("loss", self.loss, (*OBJECTIVES, "huber")) == "huber":
            self._objective()  # refuses a quantile or a power
            return Huber(as_tensor(targets, device), self.delta_)
        if self.delta is not None:
            raise InputError(f'delta={self.delta!r} applies only to loss="huber". Set that, or leave delta out.')
        self._objective().check_targets(targets)
        return regression_loss(self._objective(), as_tensor(targets, device))

    def _objective(self) -> Objective:
        name = self.loss if self.loss in OBJECTIVES else "squared"
        return Objective.of(name, getattr(self, "quantile", None), getattr(self, "power", None), argument="loss")
