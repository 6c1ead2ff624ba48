"""The audit of arrays."""

import warnings
from typing import Any

import numpy as np
import polars as pl
import torch

from seawall._core import InputError, check_integer, check_share, check_unmasked, is_frame
from seawall.evaluation import Outcomes, Sample
from seawall.models.base import check_finite, check_targets
from seawall.report import Audit
from seawall.subgroups import Membership
from seawall.tables import read_table
from seawall.workflow.audit._predictions import outcomes_of
from seawall.workflow.rows import MAX_SUBGROUPS, Notes, subgroup_names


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
    groups: Any = None,
    protect: float = 0.1,
    seed: int = 0,
) -> Audit:
    """Where any model fails, from rows that it was not trained on.

    Args:
        losses: One loss for each row. Or give ``targets`` and ``predictions``.
        sample_weight: Sampling weights. Their scale does not matter, and 0 leaves a row out.
        subgroups: One label for each row, or a data frame whose columns are crossed.
        features: A data frame or a matrix, to describe who is in the tail.
        targets, predictions: Predictions are numbers (for the squared error), labels (the error rate), the
            probability of one of two classes, or one probability for each sorted class (the cross-entropy).
        task: "classification" or "regression", where the values leave that open.
        positive: The class that a single probability is for. None is the later one in sorted order.
        groups: One label for each row. Rows that share one, such as a customer's, are not taken as independent.
        protect: The share of the rows that counts as the tail.
        seed: Chooses the rows on which the tail's description is found.
    """
    protect, seed, notes = check_share("protect", protect), check_integer("seed", seed, at_least=0), Notes(None)
    if (losses is None) == (targets is None) or (targets is None) != (predictions is None):
        raise InputError("audit takes either losses, or both targets= and predictions=.")
    if losses is not None:
        if task != "auto" or positive is not None:
            raise InputError("task and positive apply only to targets= and predictions=. Leave them out.")
        outcomes = Outcomes(_numbers("losses", losses, None))
    else:
        check_targets(_column("targets", targets, None))
        target = _series("targets", _column("targets", targets, None))
        outcomes = outcomes_of(
            target, _prediction_frame(predictions, len(target)), task=task, positive=positive, log=notes
        )
    rows = len(outcomes.losses)
    if is_frame(subgroups):
        frame = read_table(subgroups).frame
        subgroups = subgroup_names(frame, frame.columns)
    labels = None if subgroups is None else Membership.of(_column("subgroups", subgroups, rows))
    ids = None if groups is None else _column("groups", groups, rows)
    weights = None if sample_weight is None else _numbers("sample_weight", sample_weight, rows)
    report = make_audit(outcomes, weights, labels, ids, _feature_frame(features, rows), protect=protect, seed=seed)
    report.notes = notes.lines
    for line in notes.lines:
        if line.startswith("Warning: "):
            warnings.warn(line.removeprefix("Warning: "), stacklevel=2)
    return report


def make_audit(
    outcomes: Outcomes,
    weights: np.ndarray | None,
    labels: Membership | None,
    ids: np.ndarray | None,
    features: pl.DataFrame | None,
    *,
    protect: float,
    seed: int,
) -> Audit:
    if weights is not None:
        check_finite("sample_weight", weights)
        if weights.min() < 0 or weights.max() == 0:
            raise InputError("sample_weight must not be negative, nor zero everywhere.")
    check_finite("losses", outcomes.losses if weights is None else np.where(weights > 0, outcomes.losses, 0.0))
    if weights is not None and weights.min() == 0:
        kept = np.flatnonzero(weights)
        outcomes, weights = outcomes.take(kept), weights[kept]
        labels, ids = None if labels is None else labels[kept], None if ids is None else ids[kept]
        features = None if features is None else features[kept]
    if labels is not None and (count := np.count_nonzero(labels.sizes)) > MAX_SUBGROUPS:
        raise InputError(f"There are {count:,} subgroups, and the limit is {MAX_SUBGROUPS:,}. Merge rare ones.")
    sample = Sample(outcomes.losses, weights, labels, None if ids is None else Membership.of(ids).codes)
    return Audit(sample, outcomes, features=features, protect=protect, seed=seed)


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


def _prediction_frame(predictions: Any, rows: int) -> pl.DataFrame:
    array = _array("predictions", predictions)
    if array.ndim != 2 or array.shape[1] < 2:
        return _series("predictions", _column("predictions", array, rows)).to_frame()
    names = predictions.columns if is_frame(predictions) else [f"predictions[:, {j}]" for j in range(array.shape[1])]
    return pl.DataFrame(
        [_series(str(name), _column("predictions", column, rows)) for name, column in zip(names, array.T, strict=True)]
    )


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
    # The reader drops empty rows, and this column keeps every row in its place.
    marker = "row of the audit"
    numbered = (
        features.with_row_index(marker)
        if isinstance(features, pl.DataFrame)
        else features.assign(**{marker: range(rows)})
    )
    return read_table(numbered).frame.drop(marker)
