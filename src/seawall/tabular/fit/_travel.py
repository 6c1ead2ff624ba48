"""How much the loss rises on a domain, or a later period, that the model was not trained on."""

from collections.abc import Callable

import numpy as np

from seawall._core import InputError
from seawall.report import LeftOut, Travel
from seawall.tabular.rows import Rows, sampled
from seawall.tabular.selection import Plan, Split, Training, fold_scores

_MOST_ROWS, _MOST_FOLDS = 20_000, 5
_PERIODS = ("the first half", "the third quarter", "the last quarter")


def travel_of(training: Training, plan: Plan, seed: int) -> Travel | None:
    """One model of the ordinary kind, on each split and on a random split of the same sizes."""
    rows, roles = sampled(training.sample, _MOST_ROWS, seed), training.prepared.roles
    splits: Callable[[np.ndarray], list[Split]]
    if rows.domains is not None:
        codes, names, column, splits = rows.domains.codes, list(rows.domains.names), roles.domain, _leaving_out
        if len(np.unique(codes)) < 2:
            raise InputError(f"--domain {column!r} has one value in the training rows. Choose a column with several.")
    elif rows.times is not None:
        codes = np.searchsorted(np.quantile(rows.times, [0.5, 0.75]), rows.times)
        names, column, splits = [f"{each} of the training rows" for each in _PERIODS], roles.time, _going_forward
    else:
        return None

    def losses(labels: np.ndarray) -> np.ndarray:
        scores = fold_scores(plan.kind, plan.params, rows, training.encoder, splits(labels))
        is_scored = ~np.isnan(scores[:, 0])
        return np.where(is_scored, rows.outcomes(rows.outputs(np.nan_to_num(scores))).losses, np.nan)

    apart, mixed = losses(codes), losses(np.random.default_rng(seed).permutation(codes))
    found = [
        LeftOut(names[code], int((codes == code).sum()), *(_mean(each, codes == code, rows) for each in (apart, mixed)))
        for code in np.unique(codes)
    ]
    found = sorted((each for each in found if np.isfinite(each.loss + each.usual_loss)), key=lambda each: -each.rows)
    loss, usual = (sum(each.rows * getattr(each, key) for each in found) for key in ("loss", "usual_loss"))
    return Travel(str(column), loss / usual - 1, found[:100]) if usual > 0 else None


def _leaving_out(codes: np.ndarray) -> list[Split]:
    """Many domains are dealt into a few folds."""
    folds = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes] % _MOST_FOLDS
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def _going_forward(codes: np.ndarray) -> list[Split]:
    return [(np.flatnonzero(codes < period), np.flatnonzero(codes == period)) for period in (1, 2)]


def _mean(losses: np.ndarray, among: np.ndarray, rows: Rows) -> float:
    among = among & ~np.isnan(losses)
    return (
        float(np.average(losses[among], weights=None if rows.weights is None else rows.weights[among]))
        if among.any()
        else np.nan
    )
