"""Choosing the model, by cross-validation on the training rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from seawall._core import time_is_up, time_share
from seawall.estimators.kinds import KINDS, ModelKind
from seawall.estimators.layers import Layer
from seawall.estimators.scores import is_wide, output_count
from seawall.estimators.search import SearchResult
from seawall.evaluation import Sample, constant_losses, paired_gain, skill
from seawall.report import Candidate
from seawall.risks import Mean, Risk, WorstSubgroup
from seawall.tabular.rows import Rows
from seawall.tabular.selection._options import Layers, Option, blended_option, softer_option, trial_option
from seawall.tabular.selection._plan import Plan
from seawall.tabular.selection._search import loss_on_one_fold, new_estimator, search_kind
from seawall.tabular.selection._spec import FitSpec
from seawall.tabular.selection._training import Training

DEFAULT_PROTECT = 0.1
_STEADYING_ROWS = 30  # added to each subgroup, so that a few unlucky rows do not decide between candidates
_HOPELESS = 1.1  # a kind whose ordinary loss is this many times another's gets no robust trials
_MANY_CLASSES = 20  # each has its own trees
_LAYERS_IN_WORDS = {"thresholds": "a decision threshold", "layer": "a correction of its scores"}
_FIRST_KINDS_TIME = 0.75  # of the search's
_NEGLIGIBLE = 1e-4  # of a constant's loss


class OutOfFold(NamedTuple):
    rows: Rows
    ordinary: np.ndarray  # raw scores
    chosen: np.ndarray


class Choice(NamedTuple):
    ordinary: Plan
    robust: Plan  # the model under the layer, if there is one
    layer: Layer | None
    method: str
    label: str
    risk: Risk
    candidates: Sequence[Candidate] = ()
    folds_skill: float | None = None  # of the ordinary model over a constant, in standard errors
    out_of_fold: OutOfFold | None = None


def goes_by_errors(training: Training) -> bool:
    """Subgroups that are split by class are protected in their decisions, and others in their loss."""
    return training.sample.classes is not None and training.prepared.roles.splits_by_target


def choose(training: Training, spec: FitSpec) -> Choice:
    train, risk, kinds = training.sample, spec.risk, spec.kinds(streamed=training.is_streamed)
    if len(kinds) == 1 and risk is not None and not kinds[0].stops_early(new_estimator(kinds[0], train)):
        plain = Plan(kinds[0], {"risk": Mean()})  # nothing is left to choose
        return Choice(
            plain,
            plain if risk == Mean() else Plan(kinds[0], {"risk": risk}),
            None,
            "ordinary" if risk == Mean() else "reweighting",
            repr(risk),
            risk,
        )
    by_errors = goes_by_errors(training) and risk is None
    options, ordinary, rows, result = _searched(training, kinds, spec, every=2 if by_errors else 1)
    layers = None
    if risk is None and rows.subgroups is not None:
        layers = Layers(ordinary, rows, training)
        for method in ["thresholds"] * by_errors + ["layer"]:
            if method == "layer" and by_errors and time_is_up():
                break
            spec.progress(f"Trying the ordinary model with {_LAYERS_IN_WORDS[method]} for each subgroup")
            options += filter(None, [layers.option(method, spec.seed)])
    if risk is None and not by_errors:
        options += filter(None, [softer_option(ordinary, rows, result.protected, result.budget)])
    jury = _Jury(ordinary, result, by_errors)
    constant = constant_losses(ordinary.losses, rows.y, rows.objective)
    own_skill = skill(ordinary.losses, constant)
    if risk == Mean():
        chosen = ordinary
    elif risk is not None:
        chosen = min(
            (each for each in options if each.risk == risk), key=lambda each: float(each.losses.worst_case(risk).value)
        )
    elif own_skill < 2 or ordinary.mean_loss < _NEGLIGIBLE * float(ordinary.losses.base @ constant):
        chosen = ordinary  # there is nothing to protect, or nothing left to gain
    else:
        chosen = jury.choose(options, is_asked=rows.subgroups is not None or spec.protect != DEFAULT_PROTECT)
    layer = layers.fit(chosen.method) if layers and chosen.method in ("thresholds", "layer") else None
    candidates = [jury.describe(option, chosen) for option in options]
    scores = OutOfFold(rows, ordinary.scores, chosen.scores)
    return Choice(
        ordinary.plan, chosen.plan, layer, chosen.method, chosen.label, chosen.risk, candidates, own_skill, scores
    )


def _searched(
    training: Training, kinds: Sequence[ModelKind], spec: FitSpec, *, every: int = 1
) -> tuple[list[Option], Option, Rows, SearchResult]:
    """Every trial, the ordinary model, the rows that their figures are on, and a search's terms."""
    train, results = training.sample, dict[ModelKind, SearchResult]()
    # The first kind may show that the second is hopeless. So the likelier winner goes first, unless it is slow.
    outputs = output_count(len(train.classes or ()))
    order = kinds if is_wide(train.features.width, outputs) else kinds[::-1]
    for kind in order:
        hopeless = _HOPELESS * min((each.ordinary.mean_loss for each in results.values()), default=math.inf)
        with time_share(1.0 if kind is order[-1] else _FIRST_KINDS_TIME):
            is_screened = bool(results) and kind.is_averaged and outputs >= _MANY_CLASSES and spec.risk is None
            if is_screened and loss_on_one_fold(kind, train, training.encoder, spec.seed) > hopeless:
                spec.progress(f"Leaving out {kind.name}: far behind on the first fold, and slow on {outputs} classes")
                continue
            results[kind] = search_kind(train, lambda: training.encoder, kind, spec, every=every, hopeless=hopeless)
    kinds = [kind for kind in kinds if kind in results]
    rows = train.take(results[kinds[0]].rows)  # every kind has the same folds
    options = {kind: [trial_option(kind, trial, rows, train) for trial in results[kind].trials] for kind in kinds}
    best = {kind.name: options[kind][results[kind].ordinary_index] for kind in kinds}
    blend = (
        blended_option(best["trees"], best["linear"], rows, training.encoder, spec.seed)
        if best.keys() >= {"trees", "linear"} and not time_is_up()
        else None
    )
    ordinary = blend or min(best.values(), key=lambda option: option.mean_loss)
    return [*chain(*options.values()), *filter(None, [blend])], ordinary, rows, results[kinds[0]]


def chosen_again(choice: Choice, training: Training, spec: FitSpec) -> Choice:
    """The same choice for more rows, which have their own folds."""
    if not choice.candidates:
        return choice
    used = [plan.kind for plan in (choice.ordinary, choice.ordinary.partner, choice.robust) if plan]
    kinds, risk = [kind for kind in KINDS.values() if kind in used], choice.robust.params["risk"]
    options, _, rows, _ = _searched(training, kinds, replace(spec, risk=risk, max_mean_increase=None))

    def again(plan: Plan) -> Option:
        alike = [
            each
            for each in options
            if each.plan.kind is plan.kind
            and each.risk == plan.params["risk"]
            and not each.plan.clips
            and not each.plan.partner
        ]
        found = next((each for each in alike if each.plan.params == plan.params), alike[-1])
        own = plan._replace(params=found.plan.params, folds=found.plan.folds) if plan.kind.is_averaged else plan
        if plan.partner is None:
            return found._replace(plan=own)
        other = again(plan.partner)
        scores = found.scores + plan.partner_share * (other.scores - found.scores)
        return found._replace(plan=own._replace(partner=other.plan), scores=scores)

    ordinary = again(choice.ordinary)
    robust = ordinary if choice.robust is choice.ordinary else again(choice.robust)
    layers = None if choice.layer is None else Layers(ordinary, rows, training)
    scores = ((layers and layers.option(choice.method, spec.seed)) or robust).scores
    layer = None if layers is None else layers.fit(choice.method)
    return choice._replace(
        ordinary=ordinary.plan, robust=robust.plan, layer=layer, out_of_fold=OutOfFold(rows, ordinary.scores, scores)
    )


class _Jury(NamedTuple):
    ordinary: Option
    result: SearchResult
    by_errors: bool

    def choose(self, options: Sequence[Option], *, is_asked: bool) -> Option:
        """Unless protection was asked for, a robust candidate must also beat the best of the simple ones."""
        weights = self.ordinary.losses.weights
        shrinkage = _STEADYING_ROWS * (1.0 if weights is None else float(weights @ self.ordinary.losses.base))
        risk = WorstSubgroup(penalty=0.01, shrinkage=shrinkage) if self.by_errors else self.result.protected
        allowed = [option for option in options if not self._fault(option)]

        def best(among: Iterable[Option]) -> Option:
            return min(
                among, key=lambda option: float(self._sample(option).worst_case(risk).value), default=self.ordinary
            )

        rivals = [self.ordinary] + [best(option for option in allowed if option.risk == Mean())] * (not is_asked)
        return best(
            option
            for option in allowed
            if option.risk != Mean()
            and all(paired_gain(self._sample(rival), self._sample(option), risk).is_real for rival in rivals)
        )

    def describe(self, option: Option, chosen: Option) -> Candidate:
        roles = ["ordinary"] * (option is self.ordinary) + ["chosen"] * (option is chosen) + [self._fault(option)]
        protected = float(self._sample(option).worst_case(self.result.protected).value)
        role, l2 = ", ".join(filter(None, roles)), option.plan.params.get("l2")
        return Candidate(option.plan.kind.name, option.label, l2, option.mean_loss, protected, role)

    def _sample(self, option: Option) -> Sample:
        return option.errors if self.by_errors and option.errors is not None else option.losses

    def _fault(self, option: Option) -> str:
        if option.mean_loss > self.ordinary.mean_loss * (1 + self.result.budget) * (1 + 1e-12):
            return "over budget"
        if self.by_errors and option.is_guessing and option is not self.ordinary:
            return "no better than chance"
        return (
            "collapsed"
            if option.is_flat
            else "one class"
            if option.is_one_class and not self.ordinary.is_one_class
            else ""
        )
