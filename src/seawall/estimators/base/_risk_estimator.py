"""What all estimators that hold a risk share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import _check_sample_weight

from seawall._core import CollapseWarning, check_unmasked
from seawall.estimators.base._arrays import as_tensor
from seawall.losses import Loss
from seawall.risks import Batch, Risk, WorstCase, check_risk, known_ambiguity, read_batch
from seawall.subgroups import read_membership

# Predictions that span less than this, in logits or in spreads of the target, count as constant.
FLAT = 2e-3
_PREFIX = "risk__"
_ROUNDING = 1e-10  # of a running sum of shares


class Targets(NamedTuple):
    """Training targets as a loss takes them: class codes, or numbers less ``centre``."""

    values: np.ndarray
    centre: float
    scale: float  # of a sizeable raw score

    @classmethod
    def of_numbers(cls, y: np.ndarray, base: Any, *, centred: bool) -> "Targets":
        # Centring keeps the digits of targets that lie far from zero, and is exact for a constant one.
        centre = y[0] + np.average(y - y[0], weights=base) if centred else 0.0
        weights = None if base is None else np.asarray(base)
        distances = np.abs(y - _median(y, weights))
        return cls(y - centre, float(centre), _median(distances, weights) or float(np.average(distances, 0, weights)))


def _median(values: np.ndarray, weights: np.ndarray | None) -> float:
    """As of repeated rows: where exactly half of the weight lies below a gap, it is the middle of that gap."""
    if weights is None:
        return float(np.median(values))
    order = values.argsort()
    shares = weights[order].cumsum() / weights.sum()
    return float(values[order[shares.searchsorted([0.5 - _ROUNDING, 0.5 + _ROUNDING])]].mean())


class RiskEstimator(BaseEstimator):
    """Lets scikit-learn reach into an immutable risk, and measures a fitted model's worst case."""

    _default_risk: ClassVar[Risk]
    risk: Risk | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with ``deep`` also a given risk's, as ``risk__radius`` and the like."""
        params: dict[str, Any] = super().get_params(deep=deep)
        if deep and isinstance(self.risk, Risk):
            params |= _flattened(self.risk)
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``risk__radius`` and the like rebuild the risk."""
        changes = _popped(params)
        if changes:
            risk = params.get("risk", self.risk)
            risk = self._default_risk if risk is None else check_risk(risk)
            changed = _replaced(risk, changes)
            params["risk"] = risk if changed == risk else changed
        super().set_params(**params)
        return self

    def losses(self, X: Any, y: Any) -> np.ndarray:
        """Each row's loss: the one that the fit minimises."""
        return self._losses_of(self._scores(X), y)

    def _losses_of(self, scores: np.ndarray, y: Any) -> np.ndarray:
        return self._loss(self._codes_or_numbers(y, len(scores))).values(as_tensor(scores.T)).numpy()

    def _codes_or_numbers(self, y: Any, rows: int) -> np.ndarray:
        """The targets of new rows, as the loss takes them."""
        raise NotImplementedError

    def worst_case(
        self, X: Any, y: Any, *, sample_weight: Any = None, subgroups: Any = None, risk: Risk | None = None
    ) -> WorstCase:
        """The fitted model's worst case on any rows. Nothing is refitted.

        Args:
            X, y, sample_weight, subgroups: The rows, as `fit` takes them.
            risk: The risk to measure. None is the one that was fitted.

        Returns:
            The risk's ``value``, and the ``probabilities`` that its worst case gives to the rows.
        """
        losses = self.losses(X, y)
        risk = self.risk_ if risk is None else check_risk(risk)
        if subgroups is not None and known_ambiguity(risk) is not None:
            subgroups = read_membership(subgroups, len(losses))
        return risk.worst_case(losses, sample_weight=sample_weight, subgroups=subgroups)

    def _scores(self, X: Any) -> np.ndarray:
        """Raw predictions, shaped (rows, outputs)."""
        raise NotImplementedError

    def _read_targets(self, y: np.ndarray, rows: Batch) -> Targets:
        raise NotImplementedError

    def _loss(self, targets: np.ndarray, device: torch.device | None = None) -> Loss:
        raise NotImplementedError

    def _chosen_risk(self) -> Risk:
        return self._default_risk if self.risk is None else check_risk(self.risk)


def _flattened(risk: Risk) -> dict[str, Any]:
    arguments = risk._arguments()
    inner = _flattened(arguments["risk"]) if isinstance(arguments.get("risk"), Risk) else {}
    return {_PREFIX + name: value for name, value in (arguments | inner).items()}


def _popped(params: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(_PREFIX): params.pop(name) for name in list(params) if name.startswith(_PREFIX)}


def _replaced(risk: Risk, changes: dict[str, Any]) -> Risk:
    inner = changes.get("risk", risk._arguments().get("risk"))
    if isinstance(inner, Risk):
        changes["risk"] = _replaced(inner, _popped(changes))
    return risk.replace(**changes)


@contextmanager
def quiet_fits() -> Iterator[None]:
    """For a candidate, which loses on its figures if it collapses or does not converge."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollapseWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def kept_rows(values: Any, rows: Batch) -> Any:
    """``values`` without the rows of weight 0."""
    return values if rows.kept is None else values[rows.kept.numpy()]


def read_rows(risk: Risk, X: Any, sample_weight: Any, subgroups: Any) -> Batch:
    """The weights and subgroups of the rows that count, and where those rows are."""
    risk._check_subgroups(given=subgroups is not None)
    check_unmasked("sample_weight", sample_weight)
    rows = X.shape[0]
    if sample_weight is not None:
        sample_weight = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    subgroups = None if subgroups is None else read_membership(subgroups, rows)
    return read_batch(torch.zeros(rows, dtype=torch.float64, device="cpu"), sample_weight, subgroups)
