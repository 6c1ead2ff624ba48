"""From a choice to stored models."""

from dataclasses import replace
from typing import NamedTuple

from seawall.storage import Frequencies, Predictor, StoredModel
from seawall.workflow.selection import Choice, FitSpec, Plan, Training


class Fitted(NamedTuple):
    stored: StoredModel
    gap: float | None  # if it is certified


def fit_pair(training: Training, choice: Choice, spec: FitSpec) -> tuple[Fitted, Fitted]:
    """The ordinary model and the chosen one. A chosen classifier keeps the ordinary one's probabilities as well."""
    ordinary = fit_plan(training, choice.ordinary, spec)
    base = ordinary if choice.robust == choice.ordinary else fit_plan(training, choice.robust, spec)
    stages = [*base.stored.stages, *filter(None, [choice.layer])]
    if base.stored.classes is not None:
        stages.append(Frequencies(None if base is ordinary else ordinary.stored.every(Predictor)[0]))
    return ordinary, base._replace(stored=replace(base.stored, stages=stages))


def fit_plan(training: Training, plan: Plan, spec: FitSpec) -> Fitted:
    kind, params = plan
    spec.progress(f"Fitting {kind.name}, {params['risk']!r}, on {training.rows:,} rows")
    estimator, (source, roles, *_), classes = training.fit(kind, params), training.prepared, training.sample.classes
    stages = source.defaults, training.encoder, Predictor.of(kind, kind.arrays(estimator), training.encoder, classes)
    return Fitted(StoredModel(stages, roles.target, classes, {}), getattr(estimator, "gap_", None))
