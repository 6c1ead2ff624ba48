"""From a recipe to a model: its predictors, and then every stage that can be fitted on top of them."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from seawall._core import time_is_up, time_share
from seawall.estimators.selection import Settings
from seawall.tabular.fit._training_rows import TrainingRows
from seawall.tabular.fit._trials import Member, Recipe, Trials, bulk_bounds
from seawall.tabular.model import Model
from seawall.tabular.stages import STAGES, Encoding, Link, OrdinaryPredictor, Predictor, Reading, Stage


class Average(NamedTuple):
    predictors: list[Predictor]
    gap: float | None  # the duality gap, if it is one fit that has one


class Trained(NamedTuple):
    """The ordinary model's predictors, and those beneath the chosen model. They are often the same."""

    ordinary: Average
    chosen: Average


def train(trials: Trials, ordinary: Recipe, chosen: Recipe) -> Trained:
    if chosen.members == ordinary.members:
        average = train_average(trials, ordinary.members, "the ordinary model")
        return Trained(average, average)
    with time_share(0.5):
        average = train_average(trials, ordinary.members, "the ordinary model")
    return Trained(average, train_average(trials, chosen.members, "the robust model"))


def train_average(trials: Trials, members: Sequence[Member], purpose: str) -> Average:
    trials.spec.progress(f"Fitting {members[0].kind.kind} on {trials.training.count:,} rows, {purpose}")
    parts = [_train_member(trials, member) for member in members]
    return Average([each for part in parts for each in part.predictors], parts[0].gap if len(parts) == 1 else None)


def assemble(trials: Trials, trained: Trained, ordinary: Recipe, chosen: Recipe) -> Model:
    training, learnt = trials.training, _fit_stages(trials, ordinary, chosen)
    model = model_of(training, trained.chosen)
    if trained.chosen is not trained.ordinary:
        learnt += [OrdinaryPredictor(predictor=each) for each in trained.ordinary.predictors]
    moves_only_decisions = chosen.protection is not None and chosen.protection.moves_only_decisions
    risk = chosen.members[0].params["risk"]
    return replace(
        model.with_stages(*learnt),
        probabilities="ordinary" if moves_only_decisions else "own",
        balances_classes=trials.splits_by_class and (moves_only_decisions or risk._uses_subgroups),
    )


def _fit_stages(trials: Trials, ordinary: Recipe, chosen: Recipe) -> list[Stage]:
    """Those that learn from the predictors' scores. The others' ``fit`` gives None, and `model_of` builds them."""
    context, learnt = trials.context(chosen, ordinary), list[Stage]()
    for stage_type in STAGES:
        stage = stage_type.fit(replace(context, earlier=tuple(learnt)))
        if stage is not None:
            learnt.append(stage)
    return list(trials.training.ranks.gather(learnt)[0])


def model_of(training: TrainingRows, average: Average) -> Model:
    """With no stage but those that every model needs."""
    roles, rows = training.table.roles, training.sample
    used = [*training.encoder.features, *filter(None, [roles.target, roles.weight, roles.id])]
    options = training.table.source.read_options.restricted_to(used)
    stages = [Reading(options=options), Encoding(encoder=training.encoder), *average.predictors]
    if rows.objective is not None:
        stages.append(Link.of(rows.objective._replace(never_negative=training.never_negative)))
    return Model(stages=stages, target=roles.target, classes=rows.classes, weight=roles.weight, id=roles.id)


def refit_params(trials: Trials, member: Member) -> Settings:
    """Only a kind that stops early needs its folds to say how to fit all rows."""
    return trials.of(member).refit_params if trials.training.learner(member.kind).stops_early else member.params


def _train_member(trials: Trials, member: Member) -> Average:
    """The fit to all rows, each variant of it, and the folds' models together weigh alike."""
    training, kind, params = trials.training, member.kind, refit_params(trials, member)
    bounds = bulk_bounds(training.sample.features) if member.clips else {}
    first = training.fit(kind, params, bounds)
    groups: list[Sequence[Any]] = [[first]]
    with warnings.catch_warnings(action="ignore"):  # the first has given any warning
        for variant_params in kind.variants(params):
            variant = None if time_is_up() else training.fit(kind, variant_params, bounds)
            if not time_is_up():  # one that was cut short would spoil the average
                groups.append([variant])
    # The folds of a sample, of the past alone or without some class would weaken the average.
    if kind.is_averaged and len(trials.rows) == len(training.sample):
        groups.append(trials.of(member).fold_models)
    predictors = [
        replace(kind.from_estimator(estimator), share=member.share / len(groups) / len(group), bounds=bounds)
        for group in groups
        for estimator in group
    ]
    gap = getattr(first, "gap_", math.inf)
    return Average(predictors, gap if math.isfinite(gap) else None)
