"""The audit of arrays."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch

from seawall._core import InputError, check_integer, check_share, check_unmasked, errors_for_caller, is_frame
from seawall.estimators.base import check_finite, check_targets
from seawall.evaluation import Outcomes, Sample
from seawall.report import Audit
from seawall.subgroups import MAX_SUBGROUPS, Membership, columns_of, read_membership, too_many_subgroups
from seawall.tables import plain_frame
from seawall.tabular.audit._classes import UNNAMED
from seawall.tabular.audit._predictions import Question, outcomes_of
from seawall.tabular.notes import Notes


@errors_for_caller()
def audit(
    losses: Any = None,
    *,
    sample_weight: Any = None,
    subgroups: Any = None,
    features: Any = None,
    targets: Any = None,
    predictions: Any = None,
    task: str = "auto",
    positive: Any = None,
    threshold: float | None = None,
    versus: Any = None,
    groups: Any = None,
    protect: float = 0.1,
    seed: int = 0,
) -> Audit:
    """Where any model fails, from rows that it was not trained on.

    Args:
        losses: One loss for each row. Or give ``targets`` and ``predictions``.
        sample_weight: Sampling weights. Their scale does not matter, and 0 leaves a row out.
        subgroups: One label for each row, columns to cross, or `Subgroups`.
        features: A data frame or a matrix, to describe who is in the tail.
        targets, predictions: Predictions are numbers (for the squared error), labels (the error rate), the
            probability of one of two classes, or one probability for each class (the cross-entropy): in columns named
            for them, or else in sorted order.
        task: "classification" or "regression", where the values leave that open.
        positive: The class that a single probability and the rates are for. None is the later of two in sorted order.
        threshold: The probability from which the positive class is predicted. None predicts the likeliest class.
        versus: Another model's losses or predictions for the same rows, for a paired comparison.
        groups: One label for each row. Rows that share one, such as a customer's, are not taken as independent.
        protect: The share of the rows that counts as the tail.
        seed: Chooses the rows on which the tail's description is found.

    Examples:
        >>> report = audit([1.0] * 90 + [5.0] * 10, subgroups=["many"] * 90 + ["few"] * 10)
        >>> report.subgroups[0].name, round(report.worst_case(CVaR(tail=0.2)).value, 2)
        ('few', 3.0)
    """
    protect, seed, notes = check_share("protect", protect), check_integer("seed", seed, at_least=0), Notes(None)
    if (losses is None) == (targets is None) or (targets is None) != (predictions is None):
        raise InputError("audit takes either losses, or both targets= and predictions=.")
    if losses is not None:
        if task != "auto" or positive is not None or threshold is not None:
            raise InputError("task, positive and threshold apply only to targets= and predictions=. Leave them out.")
        outcomes = Outcomes(_numbers("losses", losses, None))
        other = None if versus is None else Outcomes(_numbers("versus", versus, len(outcomes.losses)))
    else:
        check_targets(_column("targets", targets, None))
        target, question = _series("targets", _column("targets", targets, None)), Question(task, positive, threshold)
        outcomes = outcomes_of(target, _prediction_frame("predictions", predictions, len(target)), question, notes)
        other = (
            None
            if versus is None
            else outcomes_of(target, _prediction_frame("versus", versus, len(target)), question, notes)
        )
    rows = len(outcomes.losses)
    sample = Sample(
        outcomes.losses,
        None if sample_weight is None else _numbers("sample_weight", sample_weight, rows),
        None if subgroups is None else read_membership(subgroups, rows),
        None if groups is None else Membership.of(_column("groups", groups, rows)).codes,
    )
    report = make_audit(sample, outcomes, _feature_frame(features, rows), protect=protect, seed=seed, versus=other)
    report.notes = notes.lines
    for line in notes.lines:
        if line.startswith("Warning: "):
            warnings.warn(line.removeprefix("Warning: "), stacklevel=3)
    return report


def make_audit(
    sample: Sample,
    outcomes: Outcomes,
    features: pl.DataFrame | None,
    *,
    protect: float,
    seed: int,
    versus: Outcomes | None = None,
) -> Audit:
    weights = sample.weights
    if weights is not None:
        check_finite("sample_weight", weights)
        if weights.min() < 0 or weights.max() == 0:
            raise InputError("sample_weight must not be negative, nor zero everywhere.")
    for name, each in (("losses", outcomes), ("versus", versus or outcomes)):
        check_finite(name, each.losses if weights is None else np.where(weights > 0, each.losses, 0.0))
    if versus is not None and versus.loss_name != outcomes.loss_name:
        raise InputError(
            f"The model's loss is the {outcomes.loss_name}, and that of --versus the {versus.loss_name}. "
            "Give both in one form."
        )
    if weights is not None and weights.min() == 0:
        kept = np.flatnonzero(weights)
        sample, outcomes, versus = sample.take(kept), outcomes.take(kept), versus and versus.take(kept)
        features = None if features is None else features[kept]
    if sample.subgroups is not None:
        sample = replace(sample, subgroups=replace(sample.subgroups, missing=-1))  # here it is a subgroup
        if sample.subgroups and (count := len(sample.subgroups.present)) > MAX_SUBGROUPS:
            raise too_many_subgroups(count)
    return Audit(sample, outcomes, features=features, protect=protect, seed=seed, versus=versus)


def _array(name: str, values: Any) -> np.ndarray:
    check_unmasked(name, values)
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
        return np.asarray(values.numpy())
    return np.asarray(values)


def _column(name: str, values: Any, rows: int | None) -> np.ndarray:
    array = _array(name, values)
    array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
    if array.ndim != 1 or not len(array) or rows not in (None, len(array)):
        advice = ' Compute them with reduction="none", and flatten them.' * (name == "losses")
        each = "each row" if rows is None else f"each of the {rows} rows"
        raise InputError(f"{name} must hold one value for {each}, got shape {array.shape}.{advice}")
    return array


def _numbers(name: str, values: Any, rows: int | None) -> np.ndarray:
    column = _column(name, values, rows)
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from error


def _series(name: str, values: np.ndarray) -> pl.Series:
    series = pl.Series(name, values.tolist() if values.dtype == object else values, strict=False)
    if series.null_count():
        raise InputError(
            f"{name} is missing at row {series.is_null().arg_true()[0]} (counting from 0). Leave such rows out."
        )
    if series.dtype.is_float():
        check_finite(name, series.to_numpy())
    return series.cast(pl.Int64) if series.dtype == pl.Boolean else series


def _prediction_frame(argument: str, predictions: Any, rows: int) -> pl.DataFrame:
    if not is_frame(predictions) and (named_columns := columns_of(predictions)) is not None:
        predictions = pl.DataFrame([_series(name, _array(argument, each)) for name, each in named_columns.items()])
    array = _array(argument, predictions)
    if array.ndim != 2 or array.shape[1] < 2:
        name = predictions.columns[0] if is_frame(predictions) else getattr(predictions, "name", None)
        named = name if isinstance(name, str) and name else argument
        return _series(argument, _column(argument, array, rows)).alias(named).to_frame()
    names = predictions.columns if is_frame(predictions) else range(array.shape[1])
    columns = [_series(str(name), _column(argument, column, rows)) for name, column in zip(names, array.T, strict=True)]
    return pl.DataFrame(columns if is_frame(predictions) else {UNNAMED + each.name: each for each in columns})


def _feature_frame(features: Any, rows: int) -> pl.DataFrame | None:
    if features is None:
        return None
    if not is_frame(features):
        array = _array("features", features)
        if array.ndim != 2 or array.dtype.kind not in "biuf":
            raise InputError(f"features must be a data frame or a dense matrix of numbers, got shape {array.shape}.")
        features = pl.DataFrame({f"x{j}": column.astype(np.float64) for j, column in enumerate(array.T)})
    if len(features) != rows:
        raise InputError(f"features must have one row for each of the {rows} losses, got {len(features)}.")
    return plain_frame(features)
