"""Choosing the model, by cross-validation on the training rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from seawall.evaluation import Sample, constant_losses, paired_gain, skill
from seawall.models.kinds import ModelKind
from seawall.models.layers import Layer
from seawall.models.search import SearchResult
from seawall.report import Candidate
from seawall.risks import Mean, Risk, WorstSubgroup
from seawall.workflow.selection._options import Layers, Option, softer_option, trial_option
from seawall.workflow.selection._search import new_estimator, search_kind
from seawall.workflow.selection._spec import FitSpec
from seawall.workflow.selection._training import Training

DEFAULT_PROTECT = 0.1
_STEADYING_ROWS = 30  # added to each subgroup, so that a few unlucky rows do not decide between candidates
_NEGLIGIBLE = 1e-4  # of a constant's loss


class Plan(NamedTuple):
    """How to fit one model."""

    kind: ModelKind
    params: dict[str, Any]


class Choice(NamedTuple):
    ordinary: Plan
    robust: Plan  # the model under the layer, if there is one
    layer: Layer | None
    method: str
    label: str
    risk: Risk
    candidates: Sequence[Candidate] = ()
    folds_skill: float | None = None  # of the ordinary model over a constant, in standard errors


def goes_by_errors(training: Training) -> bool:
    """Subgroups that are split by class are protected in their decisions, and others in their loss."""
    return training.sample.classes is not None and training.prepared.roles.splits_by_target


def choose(training: Training, spec: FitSpec) -> Choice:
    train, risk, kinds = training.sample, spec.risk, spec.kinds(streamed=training.is_streamed)
    if len(kinds) == 1 and risk is not None and not kinds[0].stops_early(new_estimator(kinds[0], train)):
        plans = Plan(kinds[0], {"risk": Mean()}), Plan(kinds[0], {"risk": risk})  # nothing is left to choose
        return Choice(*plans, None, "ordinary" if risk == Mean() else "reweighting", repr(risk), risk)
    by_errors = goes_by_errors(training) and risk is None
    results = {kind: search_kind(train, kind, spec, every=2 if by_errors else 1) for kind in kinds}
    result = min(results.values(), key=lambda each: each.ordinary.mean_loss)
    rows = train.take(result.rows)  # every kind has the same folds
    options = [trial_option(kind, trial, rows) for kind, each in results.items() for trial in each.trials]
    ordinary, layers = next(option for option in options if option.trial is result.ordinary), None
    if risk is None and rows.subgroups is not None:
        layers = Layers(ordinary, rows, training)
        for method in ["thresholds"] * by_errors + ["layer"]:
            spec.progress(f"Trying the {method} on the ordinary model")
            options += filter(None, [layers.option(method, spec.seed)])
    if risk is None and not by_errors:
        options += filter(None, [softer_option(ordinary, rows, result.protected, result.budget)])
    jury = _Jury(ordinary, result, by_errors)
    constant = constant_losses(ordinary.losses, rows.y, has_classes=rows.classes is not None)
    own_skill = skill(ordinary.losses, constant)
    if risk is not None:
        chosen = min(
            (each for each in options if each.risk == risk), key=lambda each: float(each.losses.worst_case(risk).value)
        )
    elif own_skill < 2 or ordinary.mean_loss < _NEGLIGIBLE * float(ordinary.losses.base @ constant):
        chosen = ordinary  # there is nothing to protect, or nothing left to gain
    else:
        chosen = jury.choose(options, is_asked=rows.subgroups is not None or spec.protect != DEFAULT_PROTECT)
    layer = layers.fit(chosen.method) if layers and chosen.method in ("thresholds", "layer") else None
    plans = Plan(ordinary.kind, ordinary.trial.refit), Plan(chosen.kind, chosen.trial.refit)
    candidates = [jury.describe(option, chosen) for option in options]
    return Choice(*plans, layer, chosen.method, chosen.label, chosen.risk, candidates, own_skill)


def chosen_again(choice: Choice, training: Training, spec: FitSpec) -> Choice:
    """The same choice for more rows. A layer needs their out-of-fold scores."""
    if choice.layer is None:
        return choice
    result = search_kind(training.sample, kind := choice.ordinary.kind, replace(spec, risk=Mean()))
    rows, plan = training.sample.take(result.rows), Plan(kind, result.ordinary.refit)
    layer = Layers(trial_option(kind, result.ordinary, rows), rows, training).fit(choice.method)
    return choice._replace(ordinary=plan, robust=plan, layer=layer)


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
        role, l2 = ", ".join(filter(None, roles)), option.trial.params.get("l2")
        return Candidate(option.kind.name, option.label, l2, option.mean_loss, protected, role)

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
