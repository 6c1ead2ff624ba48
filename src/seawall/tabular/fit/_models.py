"""From a choice to stored models."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

from seawall._core import time_is_up, time_share
from seawall.storage import Frequencies, Predictor, StoredModel
from seawall.tables import clipped
from seawall.tabular.selection import Choice, FitSpec, Plan, Training, bounds_of, fitted


class Fitted(NamedTuple):
    stored: StoredModel
    gap: float | None  # if it is certified


def fit_pair(training: Training, choice: Choice, spec: FitSpec) -> tuple[Fitted, Fitted]:
    """The ordinary model and the chosen one, which keeps the ordinary one's predictors as well."""
    with time_share(1.0 if choice.robust is choice.ordinary else 0.5):
        ordinary = fit_plan(training, choice.ordinary, spec, "the ordinary model")
    base = ordinary if choice.robust is choice.ordinary else fit_plan(training, choice.robust, spec, "the robust model")
    plain = [None] if base is ordinary else ordinary.stored.every(Predictor)
    return ordinary, base._replace(
        stored=base.stored.with_stages(*filter(None, [choice.layer]), *map(Frequencies, plain))
    )


def fit_plan(training: Training, plan: Plan, spec: FitSpec, purpose: str) -> Fitted:
    spec.progress(f"Fitting {plan.kind.name} on {training.rows:,} rows, {purpose}")
    (source, roles, *_), rows = training.prepared, training.sample
    predictors, gap = _predictors(training, plan, 1 - plan.partner_share)
    if plan.partner is not None:
        predictors, gap = predictors + _predictors(training, plan.partner, plan.partner_share)[0], None
    objective = [] if rows.objective is None else [rows.objective._replace(never_negative=training.never_negative)]
    encoder = training.encoder.exact_in(source.read_options.verbatim)
    return Fitted(
        StoredModel([source.read_options, encoder, *predictors, *objective], roles.target, rows.classes, {}),
        gap,
    )


def _predictors(training: Training, plan: Plan, share: float) -> tuple[list[Predictor], float | None]:
    """The fit to all rows, each variant of it, and the folds' models together weigh alike."""
    kind, rows = plan.kind, training.sample
    bounds = bounds_of(rows.features) if plan.clips else {}
    if bounds:
        first = fitted(kind, plan.params, replace(rows, features=clipped(rows.features, bounds)), training.encoder)
    else:
        first = training.fit(kind, plan.params)
    with warnings.catch_warnings(action="ignore"):  # the first has given any warning
        groups = [[first]]
        for params in kind.variants(plan.params):
            variant = None if time_is_up() else training.fit(kind, params)
            groups += [] if time_is_up() else [[variant]]  # one that was cut short would spoil the average
    groups += [list(plan.folds)] * bool(plan.folds)
    predictors = [
        Predictor.of(
            kind,
            kind.arrays(model),
            training.encoder,
            rows.classes,
            share=share / len(groups) / len(group),
            bounds=bounds,
        )
        for group in groups
        for model in group
    ]
    gap = getattr(first, "gap_", math.inf)
    return predictors, gap if math.isfinite(gap) else None
