"""What a model's decisions do on the held-out rows, beside the best single threshold for the same aim."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from seawall._core import time_is_up
from seawall._core.scores import probabilities_of, scores_of_probabilities
from seawall.estimators.decisions import Inputs, ValidationRows
from seawall.estimators.policies import PolicyFit, PolicyRule, Requirement, Tally, families_of, standing_of
from seawall.evaluation import mean_estimate
from seawall.report import Audit, Counts, Frontier, PolicyEvidence, RequirementRow, Rule
from seawall.risks import WorstSubgroup
from seawall.tabular.audit import make_audit
from seawall.tabular.fit._select import Selection
from seawall.tabular.fit._trials import Trials
from seawall.tabular.model import Model
from seawall.tabular.rows import Rows
from seawall.tabular.stages import (
    BlindThresholds,
    Features,
    Policy,
    Predictions,
    Recalibration,
    Thresholds,
    policy_fit,
    validation_rows,
)

_MOST_FRONTIERS = 3
_EASINGS = (1.5, 1.0, 0.5, 0.0, -0.25, -0.5)  # of a requirement, as shares of the room that it leaves
_THRESHOLDS = 30  # on a frontier
_NO_INPUTS = Inputs({}, lambda: None)


def policy_evidence(model: Model, selection: Selection, trials: Trials, audit: Audit) -> PolicyEvidence | None:
    """None unless the model has a rule for its decisions. ``audit`` is the model's own."""
    recipe, held, stage = selection.chosen.recipe, trials.training.held, model.one(Policy)
    if recipe.protection is None or not recipe.protection.moves_only_decisions:
        return None
    context = replace(
        trials.context(recipe, selection.ordinary.recipe),
        earlier=model.every(Recalibration),
        score=partial(model.scored_before, Recalibration),
    )
    predictions, fit = model.predict(held.features), policy_fit(context) if context.has_costs else None
    single = (
        Policy.for_worst_error_rate(validation_rows(context)) if fit is None else fit.rule_if_any(one_threshold=True)
    )
    is_single = _what_it_reads(model) == "nothing"
    baseline = None if is_single or single is None else _by_rule(single, predictions)
    costs = None if fit is None else fit.aim.costs
    others = {"one threshold": baseline, "the likeliest class": predictions._replace(deciding=predictions.ordinary)}
    if fit is not None and fit.aim.requirements:
        free = PolicyRule(costs=fit.rule().costs, positive=None, offsets=np.zeros(1))
        others["no requirements"] = _by_rule(free, predictions)
    if fit is not None and fit.complaint:
        trials.spec.notes.warn(fit.complaint)
    is_binary = len(held.classes or ()) == 2
    return PolicyEvidence(
        positive=audit._outcomes.positive_name if held.positive is not None else None,
        costs=None if costs is None else costs.tolist(),
        miss_and_false_alarm=_two_costs(costs, held.positive),
        confidence=fit.aim.confidence if fit is not None and fit.aim.requirements else None,
        rule=rule_of(model, held, predictions),
        is_single=is_single,
        one_threshold=_rounded_range(model.thresholds(baseline))[0] if is_binary and baseline else None,
        counts={
            name: _counts(held, each, costs) for name, each in {"this policy": predictions, **others}.items() if each
        },
        cost=None if costs is None else mean_estimate(held.sample(1.0 * costs[held.y, predictions.decisions])),
        baseline=baseline and _audit_of(baseline, held, audit),
        requirements=list(_requirement_rows(fit, stage, held, model, predictions)) if fit and stage else [],
        requirements_in_words=[each.in_words(bool(fit.families)) for each in fit.aim.requirements] if fit else [],
        frontiers=list(_frontiers(fit, held, predictions, audit)),
    )


def rule_of(model: Model, held: Rows, predictions: Predictions) -> Rule:
    reads = _what_it_reads(model)
    if len(model.classes or ()) != 2:
        return Rule(reads, None, None)
    mixed = None if reads == "nothing" else _mixed_range(held, predictions)
    return Rule(reads, _rounded_range(model.thresholds(predictions)), mixed)


def _what_it_reads(model: Model) -> str:
    """Beside the probability."""
    stage = model.one(Policy)
    if model.one(Thresholds) or (stage and stage.reads_attributes):
        return "attributes"
    return "features" if model.one(BlindThresholds) or (stage and len(stage.coef)) else "nothing"


def _two_costs(costs: np.ndarray | None, positive: int | None) -> tuple[float, float] | None:
    if costs is None or positive is None or len(costs) != 2 or costs.diagonal().any():
        return None
    return float(costs[positive, 1 - positive]), float(costs[1 - positive, positive])


def _by_rule(rule: PolicyRule, predictions: Predictions) -> Predictions:
    scores = rule.decision_scores(scores_of_probabilities(predictions.ordinary), _NO_INPUTS)
    return predictions._replace(deciding=probabilities_of(scores))


def _audit_of(predictions: Predictions, held: Rows, like: Audit) -> Audit:
    outcomes = held.outcomes(predictions.outputs, predictions.decisions)
    return make_audit(held.sample(outcomes.losses), outcomes, None, protect=like.protect, seed=0)


def _rounded_range(values: np.ndarray) -> tuple[float, float]:
    return round(float(values.min()), 4), round(float(values.max()), 4)


def _mixed_range(held: Rows, predictions: Predictions) -> tuple[float, float, float] | None:
    """The lowest probability of a flagged row, the highest of any other, and the share of the rows between them."""
    assert held.positive is not None
    chances, flags = predictions.outputs[:, held.positive], predictions.decisions == held.positive
    low, high = chances[flags].min(initial=1), chances[~flags].max(initial=0)
    if low >= high:
        return None
    share = float(np.average((low <= chances) & (chances <= high), weights=held.weights))
    return *_rounded_range(np.array([low, high])), share


def _counts(held: Rows, predictions: Predictions, costs: np.ndarray | None) -> Counts:
    def share(values: np.ndarray) -> float:
        return float(np.average(values, weights=held.weights))

    decisions = predictions.decisions
    flags, is_positive = decisions == held.positive, held.y == held.positive
    cost = None if costs is None else share(costs[held.y, decisions])
    if held.positive is None:
        return Counts(None, None, None, share(decisions != held.y), cost)
    return Counts(
        share(flags), share(is_positive & ~flags), share(flags & ~is_positive), share(decisions != held.y), cost
    )


def _requirement_rows(
    fit: PolicyFit, stage: Policy, held: Rows, model: Model, predictions: Predictions
) -> Iterator[RequirementRow]:
    requirements = fit.aim.requirements
    if not requirements or held.positive is None:
        return
    members, base = stage.members_of(held, Features(held.features, model.encoder)), held.sample(held.y).base
    tally = Tally(ValidationRows(predictions.outputs, held.y, base, members, _NO_INPUTS, held.entities), held.positive)
    rates, cost = tally.rates_of(predictions.decisions == held.positive), _cost_under(fit, requirements)
    for requirement in requirements:
        standing = standing_of(requirement, families_of(stage.subgroups) if stage.subgroups else [], tally.names, rates)
        without = _cost_under(fit, [each for each in requirements if each != requirement])
        price = 0.0 if cost is None or without is None else max(cost - without, 0.0)
        is_met = standing.value is not None and requirement.is_met_by(standing.value)
        yield RequirementRow(str(requirement), standing.value, standing.where, is_met, standing.is_refuted, price)


def _cost_under(fit: PolicyFit, requirements: list[Requirement], *, one_threshold: bool = False) -> float | None:
    offsets = fit.offsets(requirements, one_threshold=one_threshold)
    return None if offsets is None else fit.problem.cost(offsets)


def _frontiers(fit: PolicyFit | None, held: Rows, predictions: Predictions, audit: Audit) -> Iterator[Frontier]:
    if fit is not None and fit.aim.requirements:
        for requirement in fit.aim.requirements[:_MOST_FRONTIERS]:
            if not time_is_up():
                yield _of_requirement(fit, requirement)
    elif len(held.classes or ()) == 2:
        yield _of_thresholds(None if fit is None else fit.aim.costs, held, predictions, audit)


def _of_requirement(fit: PolicyFit, requirement: Requirement) -> Frontier:
    room = min(1 - requirement.strictness, requirement.strictness / max(_EASINGS))
    eased = [
        requirement.with_strictness(requirement.strictness - each * room) if each else requirement for each in _EASINGS
    ]

    def curve(*, one_threshold: bool) -> list[tuple[float, float]]:
        points = []
        for each in eased:
            changed = [each if other == requirement else other for other in fit.aim.requirements]
            cost = _cost_under(fit, changed, one_threshold=one_threshold)
            points += [] if cost is None else [(each.value, 1000 * cost)]
        return points

    own, single = curve(one_threshold=False), curve(one_threshold=True)
    curves = {"one threshold": single} | ({} if own == single else {"thresholds by subgroup": own})
    chosen = next(each for each in own if each[0] == requirement.value)
    return Frontier(str(requirement).rpartition("=")[0] + "=", "expected cost of 1,000 rows", curves, chosen)


def _of_thresholds(costs: np.ndarray | None, held: Rows, predictions: Predictions, audit: Audit) -> Frontier:
    """The aim against the share of flagged rows."""
    positive = held.positive or 0
    chances = predictions.outputs[:, positive]

    def point(flags: np.ndarray) -> tuple[float, float]:
        decisions = np.where(flags, positive, 1 - positive)
        if costs is None:
            aim = 100 * float(audit._sample.with_losses(1.0 * (decisions != held.y)).worst_case(WorstSubgroup()).value)
        else:
            aim = 1000 * float(np.average(costs[held.y, decisions], weights=held.weights))
        return float(np.average(flags, weights=held.weights)), aim

    curve = [point(chances > cut) for cut in np.quantile(chances, np.linspace(0, 1, _THRESHOLDS))]
    name = "worst subgroup's error rate, %" if costs is None else "cost of 1,000 rows"
    return Frontier("share of rows flagged", name, {"one threshold": curve}, point(predictions.decisions == positive))
