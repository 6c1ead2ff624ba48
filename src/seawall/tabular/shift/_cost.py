"""What a shift costs a model."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from seawall._core import InputError, Notes
from seawall.evaluation import Z95, Estimate, Sample, estimate, loss_name, mean_estimate, of_numbers
from seawall.evaluation.shift import Overlap, at_common_precision, is_covered
from seawall.report import Cost, LossParts
from seawall.risks import Chi2, Mean
from seawall.tabular.model import DriftNotes, Model
from seawall.tabular.new_rows import labelled_rows, warn_if_flattered
from seawall.tabular.shift._samples import Samples, WeightedRows
from seawall.tabular.stages import (
    ConformalCalibration,
    Features,
    HeldOutLoss,
    Predictions,
    Profile,
    expected_cross_entropy,
)

_FEWEST_COVERED = 10  # labelled rows of a kind that the reference has, to say what changed on those


class _Expected(NamedTuple):
    """Each row's loss if the target follows the features as it did."""

    if_complete: np.ndarray
    for_blanks: np.ndarray  # what its newly blank cells add

    @property
    def losses(self) -> np.ndarray:
        return np.asarray(self.if_complete + self.for_blanks)


@dataclass(frozen=True)
class _Forecaster:
    model: Model
    calibration: ConformalCalibration
    reference: WeightedRows
    newly_blank: list[str]

    def expected(self, frame: pl.DataFrame) -> _Expected:
        """The model does not know what a blank hides, so its predictions are judged by those for the filled row."""
        filled = self._filled(frame)
        predictions = self.model.predict(filled)
        with np.errstate(all="ignore"):
            losses = self.calibration.expected_losses(
                Features(filled, self.model.encoder), predictions, self.model.objective
            )
        for_blanks = self._cost_of_blanks(losses, predictions, frame) if self.newly_blank else np.zeros(len(losses))
        return _Expected(_finite(losses), _finite(for_blanks))

    def mean(self, values: np.ndarray, base: np.ndarray) -> Estimate:
        """With an interval that also allows for the noise of the held-out loss."""
        own = mean_estimate(Sample(values, base))
        assert own is not None
        reach = math.hypot(own.high - own.value, Z95 * self.calibration.losses.error)
        return replace(own, low=own.value - reach, high=own.value + reach)

    def _filled(self, frame: pl.DataFrame) -> pl.DataFrame:
        """With the newly blank cells drawn from the reference."""
        donors = np.random.default_rng(0).choice(self.reference.frame.height, frame.height, p=self.reference.base)
        return frame.with_columns(
            frame[name].fill_null(self.reference.frame[name][donors]) for name in self.newly_blank
        )

    def _cost_of_blanks(self, losses: np.ndarray, if_filled: Predictions, frame: pl.DataFrame) -> np.ndarray:
        as_given, objective = self.model.predict(frame).outputs, self.model.objective
        if objective is None:
            blank, filled = (expected_cross_entropy(if_filled.ordinary, each) for each in (as_given, if_filled.outputs))
            return np.asarray(blank - filled)
        apart = of_numbers(if_filled.outputs[:, 0], as_given[:, 0], objective).losses
        # Independent errors add in their squares, and a quantile's loss is linear in the error.
        return apart if objective.quantile is None else np.hypot(losses, apart) - losses


def cost_of(model: Model, tables: Samples, overlap: Overlap | None, log_odds: np.ndarray, notes: Notes) -> Cost:
    """``log_odds`` are the labelled rows', of being new. There is no ``overlap`` if the tables have next to none.

    The reference's labels are never read, since the model may have been trained on them. The losses there are modelled
    ones, scaled to the loss on the model's own held-out rows.
    """
    name, calibration = loss_name(model.objective), model.one(ConformalCalibration)
    measured = None if tables.labelled is None else _measured_losses(model, tables.labelled.frame, notes)
    loss = None if measured is None else estimate(measured, Mean())
    if loss is not None:
        warn_if_flattered(model, loss, notes)
    if calibration is None:
        notes("This model was saved without the held-out errors that a forecast needs. Refit it, or adapt it first.")
        return Cost(name, _held_out_loss(model), loss=loss)
    old, new = tables.old, tables.new
    forecaster = _Forecaster(model, calibration, old, [])
    before = _as_if_held_out(Sample(forecaster.expected(old.frame).losses, old.base), forecaster)
    forecaster = replace(forecaster, newly_blank=_newly_blank(model, tables))
    cost = Cost(name, before.mean, loss=loss, newly_blank=forecaster.newly_blank)
    if overlap is not None:
        forecast = forecaster.mean(forecaster.expected(new.frame).losses, new.base)
        forecast = replace(forecast, low=max(forecast.low, 0.0))
        worst = float(before.worst_case(Chi2(radius=max(overlap.radius, 1e-12))).value)
        cost = replace(cost, forecast=forecast, worst_case=max(worst, forecast.value), radius=overlap.radius)
    if tables.labelled is None or measured is None:
        return cost
    is_familiar = _is_familiar(tables.labelled.frame, forecaster) & is_covered(log_odds) & (overlap is not None)
    expected = forecaster.expected(tables.labelled.frame)
    return replace(cost, parts=_parts(forecaster, measured, expected, is_familiar, before.mean))


def _as_if_held_out(expected: Sample, forecaster: _Forecaster) -> Sample:
    """A model is too sure of the rows that it was trained on. Rows like those are as hard as its held-out ones."""
    model, held = forecaster.model, forecaster.calibration.losses
    profile, own = model.one(Profile), HeldOutLoss.of(expected.losses, expected.base)
    noise = own.error * math.sqrt(1 + own.rows / (held.rows or own.rows))
    if not 0 < own.mean < held.mean - Z95 * noise:
        return expected
    if profile is None or profile.has_drifted(forecaster.reference.frame, model.encoder):
        return expected
    return Sample(expected.losses * (held.mean / own.mean), expected.base)


def _newly_blank(model: Model, tables: Samples) -> list[str]:
    """The columns that are blank more often than in training, and than in the reference."""
    in_reference = DriftNotes(model).add(tables.old.frame).newly_blank
    return [name for name in DriftNotes(model).add(tables.new.frame).newly_blank if name not in in_reference]


def _measured_losses(model: Model, frame: pl.DataFrame, notes: Notes) -> Sample:
    rows = labelled_rows(model, frame, "The new table", notes)
    return rows.sample(_finite(rows.outcomes(model.for_own_outputs.predict(rows.features).outputs).losses))


def _is_familiar(frame: pl.DataFrame, forecaster: _Forecaster) -> np.ndarray:
    """Whether each row lies within the reference's ranges, and has no new blank."""
    is_familiar, reference = np.ones(frame.height, bool), forecaster.reference.frame
    for name in forecaster.model.encoder.features:
        if name in forecaster.newly_blank:
            is_familiar &= frame[name].is_not_null().to_numpy()
        if frame[name].dtype.is_numeric() and reference[name].count():
            known, own = at_common_precision(reference[name], frame[name])
            is_familiar &= own.is_between(known.min(), known.max()).fill_null(True).to_numpy()
    return is_familiar


def _parts(
    forecaster: _Forecaster, measured: Sample, expected: _Expected, is_familiar: np.ndarray, before: float
) -> LossParts:
    loss, blanks = measured.mean, float(measured.base @ expected.for_blanks)
    if is_familiar.sum() < min(_FEWEST_COVERED, len(is_familiar)):
        return LossParts(None, None, loss - before - blanks, blanks)
    familiar, modelled = measured.take(is_familiar), expected.if_complete[is_familiar]
    surprise = forecaster.mean(familiar.losses - modelled, familiar.base)
    elsewhere = 0.0 if is_familiar.all() else loss - familiar.mean - blanks
    return LossParts(float(familiar.base @ modelled) - before, surprise, elsewhere, blanks)


def _finite(losses: np.ndarray) -> np.ndarray:
    if not np.isfinite(losses).all():
        raise InputError("The model's loss overflows on these rows. Look for extreme values.")
    return losses


def _held_out_loss(model: Model) -> float | None:
    figures = model.summary.get("robust")
    loss = figures.get("mean_loss") if isinstance(figures, dict) else None
    return loss if isinstance(loss, float) else None
