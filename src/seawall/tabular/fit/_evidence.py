"""The ordinary and the chosen model, measured on the held-out rows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from seawall import __version__
from seawall._core import InputError
from seawall.evaluation import ENOUGH_ROWS, Sample, constant_losses, is_guessing, paired_gain, skill, softened
from seawall.report import Audit, Comparison, Evidence, Travel
from seawall.report.blocks import JSON_FORMAT
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup
from seawall.subgroups import Grouping
from seawall.tabular.audit import make_audit
from seawall.tabular.fit._models import Fitted, fit_plan
from seawall.tabular.fit._reasons import importances, outcomes_on, thinned, turning_shares
from seawall.tabular.fit._travel import travel_of
from seawall.tabular.rows import Rows
from seawall.tabular.selection import Choice, FitSpec, Plan, Training, goes_by_errors, is_flat, new_estimator

_FAR_ABOVE = 1.2
_SLIGHT = 1e-3  # of a constant's loss
_SKILL_SHOWN = 2.5  # in standard errors; the folds flatter a little, and two models are looked at


def compare(
    ordinary: Fitted, robust: Fitted, choice: Choice, training: Training, spec: FitSpec, *, is_cut_short: bool
) -> Comparison:
    (source, roles, *_), held = training.prepared, training.held
    travel = travel_of(training, choice.ordinary, spec.seed)
    own, plain = robust.stored.both_outputs(held.features)
    audits = _audit(plain, held, spec), _audit(own, held, spec)
    by_errors, few = goes_by_errors(training) and spec.risk is None, thinned(held, spec.seed)
    protected = WorstSubgroup() if held.subgroups is not None else CVaR(tail=spec.protect)
    attributes = training.prepared.grouping.attributes if training.prepared.grouping and held.classes else {}
    evidence = Evidence(
        label=choice.label,
        kinds=(_kinds_of(choice.ordinary), _kinds_of(choice.robust)),
        is_cut_short=is_cut_short,
        travel=travel,
        cross_validated_loss=_usual_loss(choice, travel),
        layer_gap=getattr(choice.layer, "gap", None),
        by_errors=by_errors,
        has_skill=_has_skill(audits, choice, held),
        degenerate=_degenerate(audits[1], held),
        rival="" if by_errors or choice.risk == Mean() else _rival(audits, protected, choice, training, spec),
        importances=importances(robust.stored, few, protected, by_errors=by_errors, seed=spec.seed),
        by_attribute=_by_attribute(audits[1], training),
        turning=turning_shares(robust.stored, few, attributes),
    )
    tested, usual = audits[0].worst_case(Mean()), evidence.cross_validated_loss
    if (
        usual
        and tested.low > _FAR_ABOVE * usual
        and tested.value
        > _SLIGHT * float(audits[0]._sample.base @ constant_losses(audits[0]._sample, held.y, held.objective))
    ):
        spec.notes(
            f"Warning: The test loss is {tested.value / usual:.2g} times the cross-validated one, so the test rows "
            "differ from the training rows. `seawall shift` shows how, and `seawall adapt` learns from a few of "
            "their labels."
        )
    if evidence.degenerate:
        spec.notes(f"Warning: The saved model {evidence.degenerate}.")
    title, gaps = f"{roles.target} from {Path(source.name).name}", (ordinary.gap, robust.gap)
    model, searched = choice.robust.kind.name, spec.risk is None
    return Comparison(
        title,
        *audits,
        model,
        choice.risk,
        searched,
        gaps if gaps != (None, None) else None,
        choice.candidates,
        spec.notes.lines,
        evidence,
    )


def _audit(outputs: np.ndarray, held: Rows, spec: FitSpec) -> Audit:
    outcomes = held.outcomes(outputs)
    if not np.isfinite(outcomes.losses).all():
        raise InputError("The loss overflows on the held-out rows. Look for extreme values, or rescale the target.")
    sample = Sample(outcomes.losses, held.weights, held.subgroups, held.groups)
    return make_audit(sample, outcomes, held.features, protect=spec.protect, seed=spec.seed)


def _usual_loss(choice: Choice, travel: Travel | None) -> float | None:
    """Under random folds. Those of a search by time are not."""
    seen = choice.out_of_fold
    if travel is not None and (seen is None or seen.rows.times is not None):
        return float(
            np.average([each.usual_loss for each in travel.domains], weights=[each.rows for each in travel.domains])
        )
    if seen is None:
        return None
    return float(np.average(seen.rows.outcomes(seen.rows.outputs(seen.ordinary)).losses, weights=seen.rows.weights))


def _by_attribute(audit: Audit, training: Training) -> Audit | None:
    """Rates such as precision need subgroups that hold every class."""
    roles, grouping, columns = training.prepared.roles, training.prepared.grouping, training.held.attributes
    if grouping is None or not goes_by_errors(training):
        return None
    families = [own for family in roles.families if (own := [name for name in family if name != roles.target])]
    members = None
    if families and columns is not None:
        members = Grouping.fit(columns.to_dict(), families, min_rows=0, known=grouping.attributes).membership(
            columns.to_dict()
        )
    return Audit(
        replace(audit._sample, subgroups=members), audit._outcomes, features=None, protect=audit.protect, seed=0
    )


def _has_skill(audits: Sequence[Audit], choice: Choice, held: Rows) -> bool:
    """The folds hold three times as many rows, and count for that much."""
    constant = constant_losses(audits[0]._sample, held.y, held.objective)
    own = max(skill(audit._sample, constant) for audit in audits)
    pooled = own if choice.folds_skill is None else (math.sqrt(3) * choice.folds_skill + own) / 2
    return own > _SKILL_SHOWN or (pooled > _SKILL_SHOWN and own > 0)


def _degenerate(audit: Audit, held: Rows) -> str:
    predictions, probabilities = audit._outcomes.predictions, audit._outcomes.probabilities
    assert predictions is not None
    if len(held) < ENOUGH_ROWS / 3:
        return ""
    if is_flat(predictions[:, None] if probabilities is None else probabilities, held):
        return "has collapsed: it predicts the same for every held-out row"
    if held.classes is not None and not np.ptp(predictions):
        return f"predicts a single class, {held.classes[predictions[0]]!r}, for every held-out row"
    if held.classes is not None and audit._errors is not None and is_guessing(audit._errors, len(held.classes)):
        return "decides no better than chance"
    return ""


def _rival(audits: Sequence[Audit], protected: Risk, choice: Choice, training: Training, spec: FitSpec) -> str:
    """A simple change to the ordinary model that does as well as the robust one, if there is one."""
    (ordinary, robust), held = (audit._sample for audit in audits), training.held
    if not paired_gain(ordinary, robust, protected).is_real:
        return ""
    rivals: dict[str, Sample] = {}
    if (probabilities := audits[0]._outcomes.probabilities) is not None:
        log_p, most_loss = np.log(np.maximum(probabilities, 1e-300)), 1.02 * float(robust.base @ robust.losses)
        if found := softened(ordinary, held.y, log_p, protected, most_loss):
            rivals[f"softer probabilities (the ordinary logits times {found[0]:.2f})"] = found[1]
    kind, params = choice.ordinary[:2]
    usual = kind.candidates(new_estimator(kind, training.sample), training.sample.y, training.sample.weights)[-1]
    if not choice.candidates and (looser := kind.looser(params, usual)):  # a search has tried these already
        with warnings.catch_warnings(action="ignore"):
            model = fit_plan(training, Plan(kind, looser), spec, "with a weaker ridge").stored
        rivals["a weaker ridge"] = ordinary.with_losses(outcomes_on(model, held).losses)
    return next((name for name, sample in rivals.items() if not paired_gain(sample, robust, protected).is_real), "")


def _kinds_of(plan: Plan) -> str:
    return " and ".join(each.kind.name for each in (plan, plan.partner) if each)


def summary_of(report: Comparison, choice: Choice, training: Training, spec: FitSpec) -> dict[str, Any]:
    """The figures of ``fit --json``."""
    gaps = report.gaps or (None, None)
    return {
        "format": JSON_FORMAT,
        "rows": training.rows_read,
        "task": training.held.task,
        "model": report.model,
        "risk": repr(report.risk),
        "method": choice.method,
        "ordinary": report.ordinary.figures() | {"gap": gaps[0]},
        "robust": report.robust.figures() | {"gap": gaps[1]},
        "verdict": report.verdict,
        "cut_short": report._evidence.is_cut_short,
        "protect": report.robust.protect,
        "training_rows": training.rows,
        "test_rows": report.robust.rows,
        "importances": [each._asdict() for each in report._evidence.importances],
        "objective": None if training.held.objective is None else training.held.objective.name,
        "cross_validated_loss": report._evidence.cross_validated_loss,
        "left_out": None if (travel := report._evidence.travel) is None else asdict(travel),
        "subgroups": list(map(list, training.prepared.roles.families)),
        "blind": spec.roles.blind,
        "refit": spec.refit,
        "seed": spec.seed,
        "version": __version__,
    }
