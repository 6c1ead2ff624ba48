"""The figures of one subgroup, or of all rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from seawall.evaluation import Estimate, Outcomes, Sample, estimate, mean_estimate
from seawall.risks import Mean

_RATES = ("true_positive_rate", "false_positive_rate", "precision", "selection_rate", "base_rate")


@dataclass(frozen=True)
class Subgroup:
    """A figure is None where it does not apply, or has no rows.

    Attributes:
        true_positive_rate, false_positive_rate, precision: Of the decisions for the positive class.
        selection_rate, base_rate: How often that class is predicted, and how often it occurs.
        calibration_bias: Its mean stated probability less its frequency. With no positive class, the predicted one's.
        rmse, mae, r2, bias: Of a quantity. The bias is the mean prediction less the mean target.
        skill: The share of the loss that is saved on predicting the subgroup's own class frequencies.
    """

    name: str
    rows: int
    loss: Estimate
    error_rate: Estimate | None
    true_positive_rate: Estimate | None = None
    false_positive_rate: Estimate | None = None
    precision: Estimate | None = None
    selection_rate: Estimate | None = None
    base_rate: Estimate | None = None
    calibration_bias: Estimate | None = None
    rmse: Estimate | None = None
    mae: Estimate | None = None
    r2: Estimate | None = None
    bias: Estimate | None = None
    skill: Estimate | None = None


def measure_subgroup(name: str, sample: Sample, outcomes: Outcomes, *, binary: bool) -> Subgroup:
    loss, errors = estimate(sample, Mean(), binary=binary), outcomes.errors
    if outcomes.targets is None:
        figures = {}
    elif errors is None:
        figures = _residuals(sample, outcomes, loss)
    else:
        figures = _rates(sample, outcomes)
    error_rate = None if errors is None else mean_estimate(sample.with_losses(errors), rate=True)
    return Subgroup(name, len(sample.losses), loss, error_rate, **figures)


def _rates(sample: Sample, outcomes: Outcomes) -> dict[str, Estimate | None]:
    targets, predictions = outcomes.targets, outcomes.predictions
    probabilities, positive = outcomes.probabilities, outcomes.positive
    assert targets is not None
    assert predictions is not None
    frequencies = np.bincount(targets, sample.base)
    constant = targets != frequencies.argmax() if probabilities is None else -np.log(frequencies[targets])
    figures = {"skill": _saving(sample, constant.astype(float)) if np.ptp(targets) else None}
    if probabilities is not None:
        claimed = predictions if positive is None else np.full(len(targets), positive)
        stated = probabilities[np.arange(len(targets)), claimed]
        figures["calibration_bias"] = mean_estimate(sample.with_losses(stated - (targets == claimed)))
    if positive is None:
        return figures
    actual, selected, every = targets == positive, predictions == positive, np.ones(len(targets), bool)
    events = ((selected, actual), (selected, ~actual), (actual, selected), (selected, every), (actual, every))
    for key, (event, among) in zip(_RATES, events, strict=True):
        figures[key] = mean_estimate(sample.with_losses(event.astype(float)).take(np.flatnonzero(among)), rate=True)
    return figures


def _residuals(sample: Sample, outcomes: Outcomes, loss: Estimate) -> dict[str, Estimate | None]:
    assert outcomes.targets is not None
    assert outcomes.predictions is not None
    targets, residuals = outcomes.targets, outcomes.predictions - outcomes.targets
    if outcomes.loss_name != "squared error":
        sample = sample.with_losses(residuals**2)
        loss = estimate(sample, Mean(), binary=False)
    return {
        "rmse": Estimate(math.sqrt(loss.value), math.sqrt(loss.low), math.sqrt(loss.high), loss.rows),
        "mae": estimate(sample.with_losses(np.abs(residuals)), Mean(), binary=False),
        "r2": _saving(sample, (targets - sample.base @ targets) ** 2) if np.ptp(targets) else None,
        "bias": mean_estimate(sample.with_losses(residuals)),
    }


def _saving(sample: Sample, reference: np.ndarray) -> Estimate | None:
    """1 - mean loss / mean reference, with the delta method's interval."""
    scale = float(sample.base @ reference)
    if not 0 < scale < math.inf:
        return None
    ratio = sample.mean / scale
    saving = mean_estimate(sample.with_losses(1 - ratio - (sample.losses - ratio * reference) / scale))
    assert saving is not None
    return replace(saving, high=min(saving.high, 1.0))
