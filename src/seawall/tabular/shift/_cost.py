"""What a shift costs a model."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.estimators.deployed import Errors
from seawall.evaluation import Z95, Estimate, Sample, estimate, mean_estimate
from seawall.evaluation.shift import Overlap, is_covered
from seawall.report import Cost, LossParts
from seawall.risks import Chi2, Mean
from seawall.storage import StoredModel, modelled_losses
from seawall.tabular.notes import Log
from seawall.tabular.rows import Rows, warn_if_flattered

_FEWEST_COVERED = 10


def cost_of(
    model: StoredModel,
    old: pl.DataFrame,
    new: pl.DataFrame,
    overlap: Overlap | None,
    labelled: tuple[Rows, np.ndarray] | None,
    log: Log,
) -> Cost:
    """``labelled`` comes with its rows' log-odds of being new. There is no ``overlap`` if the tables have next to none.

    The reference's labels are never read, since the model may have been trained on them. The losses there are modelled
    ones, scaled to the loss on the model's own held-out rows.
    """
    name = "cross-entropy" if model.classes is not None else model.objective.loss_name
    errors, losses, loss = next(iter(model.every(Errors)), None), None, None
    if labelled is not None:
        losses = _finite(labelled[0].outcomes(model.outputs(labelled[0].features)).losses)
        warn_if_flattered(model, loss := estimate(Sample(losses), Mean()), log)
    if errors is None:
        log("This model was saved without the held-out errors that a forecast needs. Refit it, or adapt it first.")
        return Cost(name, _held_out_loss(model), loss=loss)
    before = _expected(model, errors, old)
    cost = Cost(name, float(before.mean()), loss=loss)
    if overlap is not None:
        forecast, radius = _with_doubt(_expected(model, errors, new), errors), overlap.radius
        worst = float(Sample(before).worst_case(Chi2(radius=max(radius, 1e-12))).value)
        cost = replace(cost, forecast=forecast, worst_case=max(worst, forecast.value), radius=radius)
    if labelled is None or losses is None or loss is None:
        return cost
    covered = is_covered(labelled[1]) & (overlap is not None)
    for column in (each for each in labelled[0].features if each.dtype.is_numeric() and old[each.name].count()):
        covered &= column.is_between(old[column.name].min(), old[column.name].max()).fill_null(True).to_numpy()
    if covered.sum() < min(_FEWEST_COVERED, len(covered)):
        return replace(cost, parts=LossParts(None, None, loss.value - float(before.mean())))
    expected = _expected(model, errors, labelled[0].features.filter(covered))
    surprise = _with_doubt(losses[covered] - expected, errors)
    new_regions = 0.0 if covered.all() else loss.value - float(losses[covered].mean())
    return replace(cost, parts=LossParts(float(expected.mean() - before.mean()), surprise, new_regions))


def _expected(model: StoredModel, errors: Errors, frame: pl.DataFrame) -> np.ndarray:
    outputs, chances = model.both_outputs(frame)
    with np.errstate(all="ignore"):
        modelled = modelled_losses(model, errors.spread, frame, outputs, chances)
        return _finite(
            errors.loss / errors.modelled_loss * modelled if errors.modelled_loss else modelled + errors.loss
        )


def _with_doubt(values: np.ndarray, errors: Errors) -> Estimate:
    """Their mean, with an interval that also allows for the noise of the held-out loss."""
    own = mean_estimate(Sample(values))
    assert own is not None
    reach = math.hypot(own.high - own.value, Z95 * errors.loss_error)
    return replace(own, low=own.value - reach, high=own.value + reach)


def _finite(losses: np.ndarray) -> np.ndarray:
    if not np.isfinite(losses).all():
        raise InputError("The model's loss overflows on these rows. Look for extreme values.")
    return losses


def _held_out_loss(model: StoredModel) -> float | None:
    figures = model.summary.get("robust")
    return loss if isinstance(figures, dict) and isinstance(loss := figures.get("mean_loss"), float) else None
