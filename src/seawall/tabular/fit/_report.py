"""Report: the ordinary and the chosen model, measured on the held-out rows."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seawall import __version__
from seawall._core import InputError, Notes, counted, listed, quoted
from seawall.estimators.selection import Selector
from seawall.evaluation import Outcomes, Sample, is_flat, is_guessing, paired_gain, skill, softened
from seawall.report import Audit, Basis, CandidateRow, Comparison, Evidence
from seawall.report.blocks import JSON_FORMAT
from seawall.risks import Mean
from seawall.subgroups import Grouping
from seawall.tabular.audit import make_audit
from seawall.tabular.fit._domains import leave_domains_out
from seawall.tabular.fit._importances import importances, thinned, turning_shares
from seawall.tabular.fit._policy_report import policy_evidence, rule_of
from seawall.tabular.fit._select import Selection
from seawall.tabular.fit._spec import FitSpec
from seawall.tabular.fit._train import Trained, model_of, train_average
from seawall.tabular.fit._training_rows import TrainingRows
from seawall.tabular.fit._trials import Recipe, Trials
from seawall.tabular.model import Model
from seawall.tabular.rows import Rows
from seawall.tabular.stages import StackedModel

_FAR_ABOVE = 1.2  # of the cross-validated loss, which is itself a little high
_SLIGHT = 1e-3  # of a constant's loss; a test loss below it is no cause for alarm
_SKILL_SHOWN = 2.5  # in standard errors; the folds flatter a little, and two models are looked at
_FEWEST_FOR_A_COLLAPSE = 10  # held-out rows; fewer may get one class by chance
_RIVALS_BUDGET = 1.02  # of the robust model's mean loss, so that a near tie counts for the simpler rival


class Measured(NamedTuple):
    """The model that the figures are of. It has not seen the held-out rows."""

    model: Model
    trained: Trained
    selection: Selection
    is_overruled: bool = False  # whether those rows spoke against the candidate that won the search


def is_worse_on_held_out(model: Model, trials: Trials) -> bool:
    """Than the ordinary model, in both the mean and the protected figure."""
    held, goal = trials.training.held, trials.goal
    ordinary, robust = (
        held.sample(each.errors if goal.by_errors and each.errors is not None else each.losses)
        for each in _outcomes(model, held)
    )
    if goal.by_errors and not paired_gain(robust, ordinary, goal.protected).is_real:
        return False  # thresholds leave the loss alone, and the worst of several small subgroups is mostly luck
    return all(robust.worst_case(risk).value > ordinary.worst_case(risk).value for risk in (Mean(), goal.protected))


def compare(measured: Measured, trials: Trials) -> Comparison:
    model, selection, spec, training = measured.model, measured.selection, trials.spec, trials.training
    held, table, goal = training.held, training.table, trials.goal
    ordinary, robust = (_audit(outcomes, held, spec) for outcomes in _outcomes(model, held))
    few, stacked = thinned(held, model, spec.seed), model.one(StackedModel)
    is_reweighted = not (goal.by_errors or spec.has_costs) and selection.chosen is not selection.ordinary
    evidence = Evidence(
        label=selection.chosen.recipe.label,
        kinds=(_kinds_of(selection.ordinary.recipe), _kinds_of(selection.chosen.recipe)),
        basis=_basis(measured, spec),
        stacked_gap=None if stacked is None else stacked.gap,
        left_out=None if table.outputs else leave_domains_out(trials, selection.ordinary.recipe.members[0]),
        by_errors=goal.by_errors,
        has_skill=_has_skill([ordinary, robust], selection, held),
        degenerate=_degenerate(robust, held, has_costs=spec.has_costs),
        rival=_rival(ordinary, robust, selection, trials) if is_reweighted else "",
        importances=importances(model.for_own_outputs, few, goal, spec.seed),
        by_attribute=_by_attribute(robust, training) if table.roles.splits_by_target else None,
        turning=turning_shares(model, few, table.grouping.attributes) if table.grouping and held.classes else {},
        policy=policy_evidence(model, selection, trials, robust),
        attributes=[name for name in table.roles.attributes if name in model.encoder.features],
        purpose=_purpose(model),
    )
    _warn_of_far_higher_loss(ordinary, selection.ordinary.mean_loss, held, spec.notes)
    if evidence.degenerate:
        spec.notes.warn(f"The measured model {evidence.degenerate}.")
    gaps = measured.trained.ordinary.gap, measured.trained.chosen.gap
    source = Path(table.source.name).name if isinstance(spec.table, str | PathLike) else "a table"
    return Comparison(
        f"{table.roles.target} from {source}",
        ordinary,
        robust,
        selection.chosen.recipe.members[0].kind.kind,
        selection.chosen.risk,
        spec.risk is None,
        None if gaps == (None, None) else gaps,
        _candidate_rows(selection, trials),
        spec.notes.lines,
        evidence,
    )


def with_saved_rule(report: Comparison, saved: Model, held: Rows) -> Comparison:
    """More rows move the thresholds, and may turn one into several. The report describes those that will decide."""
    policy = report._evidence.policy
    if policy is None or saved.classes != held.classes:
        return report
    policy = replace(policy, rule=rule_of(saved, held, saved.predict(held.features)))
    return replace(report, _evidence=report._evidence._replace(policy=policy))


def summary_of(report: Comparison, selection: Selection, trials: Trials, *, is_refitted: bool) -> dict[str, Any]:
    """The figures of ``fit --json``."""
    gaps, evidence, training, spec = report.gaps or (None, None), report._evidence, trials.training, trials.spec
    up = -1 if training.sample.positive == 0 else 1
    return {
        "format": JSON_FORMAT,
        "rows": training.rows_read,
        "task": training.held.task,
        "model": report.model,
        "risk": repr(report.risk),
        "method": selection.chosen.recipe.method,
        "ordinary": report.ordinary.figures() | {"gap": gaps[0]},
        "robust": report.robust.figures() | {"gap": gaps[1]},
        "verdict": report.verdict,
        "cut_short": evidence.is_cut_short,
        "protect": report.robust.protect,
        "training_rows": training.count,
        "test_rows": report.robust.rows,
        "importances": [each._asdict() for each in evidence.importances],
        "objective": None if training.held.objective is None else training.held.objective.name,
        "cross_validated_loss": selection.ordinary.mean_loss,
        "left_out": None if evidence.left_out is None else asdict(evidence.left_out),
        "policy": None if evidence.policy is None else evidence.policy.figures(),
        "subgroups": list(map(list, training.table.roles.families)),
        "blind": spec.roles.blind,
        "prediction": list(training.table.outputs) or None,
        "exposure": training.table.roles.exposure,
        "monotone": {name: "up" if trend == up else "down" for name, trend in training.table.trends.items()},
        "half_life": round(trials.half_life) if math.isfinite(trials.half_life) else None,
        "refit": is_refitted,
        "seed": spec.seed,
        "version": __version__,
    }


def _outcomes(model: Model, held: Rows) -> tuple[Outcomes, Outcomes]:
    """Of the ordinary model, and of the model itself."""
    predictions = model.predict(held.features)
    both = held.outcomes(predictions.ordinary), held.outcomes(predictions.outputs, predictions.decisions)
    if not all(np.isfinite(each.losses).all() for each in both):
        raise InputError("The loss overflows on the held-out rows. Look for extreme values, or rescale the target.")
    return both


def _audit(outcomes: Outcomes, held: Rows, spec: FitSpec) -> Audit:
    return make_audit(held.sample(outcomes.losses), outcomes, held.features, protect=spec.tail, seed=spec.seed)


def _purpose(model: Model) -> str:
    source = (
        "another model's predictions" if model.encoder.model_outputs else counted(len(model.encoder.features), "column")
    )
    if model.classes is None:
        return f"predicts the number {quoted(model.target)} from {source}"
    return f"decides {quoted(model.target)} (one of {listed(model.classes, 4)}) from {source}"


def _basis(measured: Measured, spec: FitSpec) -> Basis:
    if spec.has_costs:
        return "costs"
    if spec.risk is not None:
        return "named"
    if measured.is_overruled:
        return "overruled"
    return "searched" if spec.asks_for_protection else "unasked"


def _kinds_of(recipe: Recipe) -> str:
    return " and ".join(dict.fromkeys(member.kind.kind for member in recipe.members))


def _candidate_rows(selection: Selection, trials: Trials) -> list[CandidateRow]:
    selector, rows = Selector(selection.ordinary, trials.goal), []
    for each in selection.candidates:
        roles = [role for role in ("ordinary", "chosen") if each is getattr(selection, role)]
        role, first = ", ".join(filter(None, [*roles, selector.objection(each)])), each.recipe.members[0]
        figures = each.mean_loss, selector.protected_figure(each)
        rows.append(CandidateRow(first.kind.kind, each.recipe.label, first.params.get("l2"), *figures, role))
    return rows


def _warn_of_far_higher_loss(audit: Audit, cross_validated: float, held: Rows, notes: Notes) -> None:
    tested, sample = audit.worst_case(Mean()), audit._sample
    is_slight = tested.value <= _SLIGHT * float(sample.base @ held.constant_losses())
    if tested.low > _FAR_ABOVE * cross_validated > 0 and not is_slight:
        notes.warn(
            f"The test loss is {tested.value / cross_validated:.2g} times the cross-validated one, so the test rows "
            "differ from the training rows. `seawall shift` shows how, and `seawall adapt` learns from a few of "
            "their labels."
        )


def _by_attribute(audit: Audit, training: TrainingRows) -> Audit:
    """Rates such as precision need subgroups that hold every class."""
    roles, grouping, members = training.table.roles, training.table.grouping, None
    if grouping is not None and training.held.attributes is not None:
        columns = training.held.attributes.to_dict()
        members = Grouping.fit(columns, roles.attribute_families, min_rows=0, known=grouping.by_name).membership(
            columns
        )
    sample = replace(audit._sample, subgroups=members)
    return Audit(sample, audit._outcomes, features=None, protect=audit.protect, seed=0)


def _has_skill(audits: Sequence[Audit], selection: Selection, held: Rows) -> bool:
    """The folds hold three times as many rows, and count for that much."""
    constant = held.constant_losses()
    own = max(skill(audit._sample, constant) for audit in audits)
    pooled = (math.sqrt(3) * selection.skill + own) / 2
    return own > _SKILL_SHOWN or (pooled > _SKILL_SHOWN and own > 0)


def _degenerate(audit: Audit, held: Rows, *, has_costs: bool) -> str:
    decisions = audit._outcomes.predictions
    assert decisions is not None
    if len(held) < _FEWEST_FOR_A_COLLAPSE:
        return ""
    if is_flat(audit._outcomes):
        return "has collapsed: it predicts the same for every held-out row"
    if held.classes is not None and not np.ptp(decisions):
        return f"predicts a single class, {held.classes[decisions[0]]!r}, for every held-out row"
    if held.classes and not has_costs and audit._errors is not None and is_guessing(audit._errors, len(held.classes)):
        return "decides no better than chance"
    return ""


def _rival(ordinary: Audit, robust: Audit, selection: Selection, trials: Trials) -> str:
    """A simple change to the ordinary model that does as well as the robust one, if there is one."""
    protected, own = trials.goal.protected, robust._sample
    if not paired_gain(ordinary._sample, own, protected).is_real:
        return ""
    rivals = _simple_changes(ordinary, _RIVALS_BUDGET * own.mean, selection, trials)
    return next((name for name, sample in rivals if not paired_gain(sample, own, protected).is_real), "")


def _simple_changes(
    ordinary: Audit, most_loss: float, selection: Selection, trials: Trials
) -> Iterator[tuple[str, Sample]]:
    training, held, probabilities = trials.training, trials.training.held, ordinary._outcomes.probabilities
    if probabilities is not None:
        log_p = np.log(np.maximum(probabilities, 1e-300))
        found = softened(ordinary._sample, held.y, log_p, trials.goal.protected, most_loss)
        if found is not None:
            yield f"softer probabilities (the ordinary logits times {found[0]:.2f})", found[1]
    member = selection.ordinary.recipe.members[0]
    weaker = training.learner(member.kind).weaker_ridge(member.params, trials.validation.data)
    if weaker is not None and not selection.is_ridge_tuned:
        with warnings.catch_warnings(action="ignore"):
            average = train_average(trials, training, [member._replace(params=weaker)], "with a weaker ridge")
        model = model_of(training, average)
        yield "a weaker ridge", held.sample(held.outcomes(model.predict(held.features).outputs).losses)
