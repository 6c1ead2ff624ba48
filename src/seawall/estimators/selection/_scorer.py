"""A risk as a scikit-learn scorer."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from seawall._core import InputError, check_choice
from seawall.estimators.base import ROW_LOSSES, check_finite, default_loss
from seawall.risks import Risk, check_risk, worst_case_among
from seawall.subgroups import read_membership

RowLoss = Callable[[Any, Any], Any]


def risk_scorer(risk: Risk, *, loss: str | RowLoss | None = None) -> "RiskScorer":
    """A scorer for any scikit-learn model: minus the risk of its losses, so that greater is better.

    Args:
        risk: Any risk. With `WorstSubgroup`, turn on scikit-learn's metadata routing and pass ``subgroups=`` to the
            search or to the cross-validation.
        loss: "cross_entropy" (the default for classifiers), "error", "squared" (the default for regressors),
            "absolute", or a function of ``(y, model.predict(X))`` that returns one loss for each row.

    Returns:
        A scorer to pass as ``scoring=``.

    Examples:
        >>> from sklearn.dummy import DummyRegressor
        >>> X, y = np.zeros((4, 1)), [0.0, 0.0, 0.0, 4.0]
        >>> risk_scorer(CVaR(tail=0.25))(DummyRegressor().fit(X, y), X, y)
        -9.0
    """
    if loss is not None and not callable(loss):
        check_choice("loss", loss, ROW_LOSSES)
    return RiskScorer(check_risk(risk), loss)


class RiskScorer:
    """Asks scikit-learn's routing for sample weights, and for subgroups if the risk uses them."""

    # With _score_func, what TunedThresholdClassifierCV reads from a scorer.
    _sign = 1
    _kwargs: ClassVar[dict[str, Any]] = {}

    def __init__(self, risk: Risk, loss: str | RowLoss | None) -> None:
        self._risk, self._loss = risk, loss
        self._requests: dict[str, bool | str | None] = {"sample_weight": True}
        if risk._takes_subgroups:
            self._requests["subgroups"] = True

    def __call__(self, estimator: Any, X: Any, y: Any, *, sample_weight: Any = None, subgroups: Any = None) -> float:
        if callable(self._loss):
            return self._score_func(y, estimator.predict(X), sample_weight=sample_weight, subgroups=subgroups)
        return self._score(
            ROW_LOSSES[self._loss or default_loss(estimator)](estimator, X, y), y, sample_weight, subgroups
        )

    def _score_func(self, y: Any, predictions: Any, *, sample_weight: Any = None, subgroups: Any = None) -> float:
        """The score of predicted labels."""
        if not callable(self._loss) and self._loss not in (None, "error"):
            raise InputError(f'A threshold has no effect on loss={self._loss!r}. Use loss="error".')
        losses = self._loss(y, predictions) if callable(self._loss) else np.ravel(y) != np.ravel(predictions)
        return self._score(np.asarray(losses, dtype=np.float64), y, sample_weight, subgroups)

    def _score(self, losses: np.ndarray, y: Any, sample_weight: Any, subgroups: Any) -> float:
        if self._risk._uses_subgroups and subgroups is None:
            raise InputError(
                f"The scorer of {self._risk!r} got no subgroups. scikit-learn hands them to a scorer only after "
                "sklearn.set_config(enable_metadata_routing=True): set that, and pass subgroups= to the search's fit."
            )
        if losses.shape != (len(y),):
            raise InputError(f"loss must return one loss for each of the {len(y)} rows, got shape {losses.shape}.")
        check_finite("The loss", losses)
        self._risk._check_subgroups(given=subgroups is not None)
        membership = None if subgroups is None else read_membership(subgroups, len(y))
        return -float(worst_case_among(self._risk, losses, sample_weight, membership).value)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Change what is asked for, as with scikit-learn's own scorers."""
        for name in requests:
            check_choice("A request", name, self._requests)
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """What a search asks of each of several scorers when routing is off."""
        return True

    def __repr__(self) -> str:
        return f"risk_scorer({self._risk!r}{'' if self._loss is None else f', loss={self._loss!r}'})"
