"""The ordinary and the robust model on the same held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from seawall._core import listed, quoted
from seawall.evaluation import ENOUGH_ROWS, Gain, Sample, paired_gain
from seawall.report._answers import (
    CAUGHT,
    CERTAINTY,
    COST,
    NEXT,
    WHERE,
    certainty,
    doubts_in,
    errors_in_words,
    failure_plot,
    false_alarms_in_words,
    performance,
    usual_measure,
    where_it_fails,
)
from seawall.report._audit import Audit
from seawall.report._domains import LeftOutDomains, left_out_blocks
from seawall.report._grids import CandidateRow, Importance, brief_grid, headline_grid
from seawall.report._numbers import number, per_thousand, percent, relative, share
from seawall.report._policy import PolicyEvidence
from seawall.report._provenance import provenance_blocks
from seawall.report._sections import (
    calibration_blocks,
    candidate_blocks,
    curve_blocks,
    decision_blocks,
    detail_blocks,
    importance_blocks,
    note_blocks,
    subgroup_blocks,
    subgroup_calibration_blocks,
    tail_blocks,
)
from seawall.report.blocks import Block, Overview, Report
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup

_LEAST_GAIN = 0.005  # of the protected loss; a smaller one may be certain, and is still of no use

# How the saved model came about: the user gave costs, named its risk, asked for no protection, or left it to the
# search, whose winner the held-out rows may have overruled.
Basis = Literal["costs", "named", "unasked", "searched", "overruled"]


class Evidence(NamedTuple):
    """What a verdict needs beside the two audits."""

    label: str  # of the chosen candidate
    kinds: tuple[str, str]
    basis: Basis
    stacked_gap: float | None
    left_out: LeftOutDomains | None
    by_errors: bool  # whether error rates are protected, and not losses
    has_skill: bool  # whether either model beats a constant
    degenerate: str  # what the saved model does, if it is of no use as it is
    rival: str  # a simple change that gains as much as robustness
    importances: Sequence[Importance]
    by_attribute: Audit | None  # of the saved model, if the subgroups are split by the target
    turning: Mapping[str, tuple[float, float]]  # by attribute, each model's share of decisions that turn on it
    policy: PolicyEvidence | None  # if it has a rule for its decisions
    attributes: Sequence[str]  # those that the model reads
    purpose: str  # what the model does
    is_cut_short: bool = False  # by the time limit


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """The evidence of a fit. It prints as tables, displays in a notebook and goes to `write_report`."""

    title: str
    ordinary: Audit
    robust: Audit
    model: str
    risk: Risk
    searched: bool
    gaps: tuple[float | None, float | None] | None
    candidates: Sequence[CandidateRow]
    notes: Sequence[str]
    _evidence: Evidence
    _provenance: Mapping[str, Any] | None = None
    _stamp: bytes = b""  # ends the page, and tells which model file it describes

    @property
    def _single_threshold(self) -> Audit | None:
        return None if self._evidence.policy is None else self._evidence.policy.baseline

    @property
    def _models(self) -> dict[str, Audit]:
        """The baseline of thresholds is the best single one for the same aim."""
        single, own = self._single_threshold, "this policy" if self._evidence.basis == "costs" else "robust"
        if self.risk == Mean() and self._evidence.policy is None:
            return {"model": self.robust}
        return {"ordinary" if single is None else "one threshold": single or self.ordinary, own: self.robust}

    @property
    def _protected_name(self) -> str:
        if self._evidence.by_errors:
            return "worst subgroup's error rate"
        return "worst subgroup's loss" if self.robust.subgroups else f"loss of the worst {share(self.robust.protect)}"

    @property
    def verdict(self) -> str:
        """Whether robust training helped, in a sentence or two."""
        sentences = [self._finding()]
        if self._evidence.policy is not None and self._evidence.basis != "costs":
            sentences.append(self._evidence.policy.in_counts)
        if self._evidence.degenerate:
            sentences.append(f"The measured model {self._evidence.degenerate}.")
        if self._evidence.is_cut_short:
            sentences.append("The time limit cut the work short, so both models may be poorer than they could be.")
        return " ".join(sentences)

    def _finding(self) -> str:
        if self._evidence.basis == "costs" and self._evidence.policy is not None:
            no_skill = " The model does no better than a constant prediction, beyond noise."
            return self._evidence.policy.verdict + ("" if self._evidence.has_skill else no_skill)
        if not self._evidence.has_skill:
            return self._without_skill()
        return self._why_ordinary() if self.risk == Mean() else self._of_robust_model()

    def _without_skill(self) -> str:
        is_ordinary = self.risk == Mean() and self._evidence.basis in ("named", "unasked")
        lead = "No robust model was trained, and" if is_ordinary else "Robust training did not help here:"
        parts = self.robust._sample.base * self.robust._sample.losses
        if self._evidence.degenerate and not self.searched and not is_ordinary:
            advice = "Try a milder risk first."
        elif self.robust.rows >= ENOUGH_ROWS and parts.max() > parts.sum() / 2:
            advice = f"One held-out row has {percent(parts.max() / parts.sum())} of its loss: look for extreme values."
        else:
            advice = "It needs other features, or more rows."
        return f"{lead} the model does no better than a constant prediction, beyond noise. {advice}"

    def _why_ordinary(self) -> str:
        return {
            "named": "No robust model was trained: the risk that was asked for is the mean.",
            "unasked": "No robust model was trained, since no protection was asked for. To get one, name the "
            "subgroups, or the share of the hardest rows to protect.",
            "searched": "Robust training did not help here: no eligible robust candidate lowered the "
            f"{self._protected_name} by more than noise, so the ordinary model was kept.",
            "overruled": "Robust training did not help here: on the held-out rows, the candidate that won the search "
            f"was worse both overall and in the {self._protected_name}, so the ordinary model was kept.",
        }[self._evidence.basis]

    def _of_robust_model(self) -> str:
        gain, change, among = self._clearest_change()
        few = " Too few held-out rows stand behind this to be sure." if gain.rows < ENOUGH_ROWS - 1e-6 else ""
        why = "it won the search on the training rows" if self.searched else "its risk was asked for"
        kept = f" The robust model was kept, as {why}; to get the ordinary one, set the option 'risk' to 'mean'."
        if self._single_threshold is not None:
            change += f". That compares the best single threshold with one for each subgroup{among and ', ' + among}."
            if not gain.is_real:
                kept = "Any gain may be luck. The saved model has a threshold for each subgroup."
                return f"Robust training did not help here by more than one threshold would: {change} {kept}{few}"
        else:
            change += f". That is {among}." if among else "."
        if not gain.is_real:
            margin = "" if gain.beyond_noise else " by more than noise"
            return f"Robust training did not help here{margin}: {change}{kept}{few}"
        if self._evidence.rival or self._evidence.degenerate.startswith(("has collapsed", "decides")):
            rival = self._evidence.rival or "a constant or a coin"
            return f"Robust training did not help here by more than {rival} would: {change}{kept}{few}"
        return f"Robust training helped: {change}{few}"

    def _clearest_change(self) -> tuple[Gain, str, str]:
        """And the subgroups that it is among, if not all: a few rows can hide a gain in all the others."""
        gain, change = self._change(0)
        sizes = [each.rows for each in self.robust.subgroups]
        is_clear = gain.is_real and gain.rows >= ENOUGH_ROWS - 1e-6
        if not is_clear and sizes and min(sizes) < ENOUGH_ROWS <= max(sizes):
            among_large, words = self._change(ENOUGH_ROWS)
            if among_large.is_real or not gain.is_real:
                return among_large, words, f"among subgroups of {ENOUGH_ROWS} held-out rows or more"
        return gain, change, ""

    def _change(self, fewest_rows: int) -> tuple[Gain, str]:
        """The protected figure's gain among subgroups of this many rows or more; and it and its cost in words."""
        protected = WorstSubgroup() if self.robust.subgroups else CVaR(tail=self.robust.protect)
        audits = self._models.values()
        losses = [audit._sample.among_large(fewest_rows) for audit in audits]
        errors = [audit._errors.among_large(fewest_rows) for audit in audits if audit._errors is not None]

        def move(samples: list[Sample], risk: Risk) -> str:
            values = (float(sample.worst_case(risk).value) for sample in samples)
            return "from {} to {}".format(
                *(percent(1 - value) if samples is errors else number(value) for value in values)
            )

        if self._evidence.by_errors:
            words = f"the worst subgroup's accuracy went {move(errors, protected)}, "
            words += f"and the overall accuracy {move(errors, Mean())}"
            return paired_gain(errors[0], errors[1], protected), words
        words = f"the {self._protected_name} went {move(losses, protected)}"
        if errors and self.robust.subgroups:
            words += f", the worst subgroup's accuracy {move(errors, protected)}"
        gain = paired_gain(losses[0], losses[1], protected)
        least_error = _LEAST_GAIN / 2 * float(losses[0].worst_case(protected).value)
        return gain._replace(error=max(gain.error, least_error)), f"{words}, and the mean loss {move(losses, Mean())}"

    def _overview(self) -> Overview:
        evidence, policy = self._evidence, self._evidence.policy
        subject = f"The model {evidence.purpose}. It was measured on {self.robust.rows:,} held-out rows."
        subject += performance(self.robust)
        if policy is not None and policy.requirements:
            subject += f" It must keep {', and '.join(policy.requirements_in_words)}."
        audit, measure = self.robust, usual_measure(self.robust)
        if policy is not None and evidence.basis == "costs":
            price, sureness, plot, grid = policy.price, policy.certainty, policy.cost_plot(), policy.count_grid()
        else:
            price, sureness, plot = self._price(), certainty(audit, measure), failure_plot(self._models)
            grid = brief_grid(self._models, with_losses=not (evidence.by_errors and policy))
        if evidence.basis == "costs" and audit.overall.true_positive_rate is not None:
            audit = evidence.by_attribute or audit
            where = where_it_fails(audit, CAUGHT) + false_alarms_in_words(audit)
        else:
            where = where_it_fails(audit, measure)
        answers = {WHERE: where, COST: price, CERTAINTY: sureness + doubts_in(self.notes), NEXT: self._next_step()}
        return Overview(self.title, subject, self.verdict, answers, *plot, grid)

    def _price(self) -> str:
        """What the model's errors cost, and what protection adds to that."""
        before, after = self.ordinary.overall, self.robust.overall
        if len(self._models) == 1:
            return errors_in_words(self.robust)
        if before.error_rate is None or after.error_rate is None:
            change = relative(after.loss.value, before.loss.value)
            return f"The mean loss is {change} the ordinary model's. {errors_in_words(self.robust)}"
        sentence = f"Of 1,000 rows, {per_thousand(after.error_rate.value)} are decided wrongly"
        single = self._single_threshold and self._single_threshold.overall.error_rate
        sentence += f", against {per_thousand(single.value)} with one threshold." if single else "."
        sentence += f" With no protection {per_thousand(before.error_rate.value)} would be"
        worst = usual_measure(self.ordinary).worst_judged(self.ordinary.subgroups)
        if worst and worst[0].error_rate is not None:
            return (
                f"{sentence}, and [{worst[0].name}] would have an accuracy of {percent(1 - worst[0].error_rate.value)}."
            )
        return f"{sentence}."

    def _next_step(self) -> str:
        evidence = self._evidence
        if not evidence.has_skill or evidence.degenerate:
            return "Do not deploy this model."
        if evidence.policy is not None and any(each.is_refuted for each in evidence.policy.requirements):
            return "Do not deploy it for its requirements. Fit it again on rows like those that it will decide."
        steps = ["Look into the warning."] if doubts_in(self.notes) else []
        if self._single_threshold is not None and evidence.basis != "costs" and not self._clearest_change()[0].is_real:
            steps.append("Consider --one-threshold, which is simpler and about as good.")
        steps.append(self._advice_on_attributes())
        return " ".join(
            [*filter(None, steps), "If its errors are acceptable, deploy it, and watch it with 'seawall monitor'."]
        )

    def _advice_on_attributes(self) -> str:
        evidence, unlawful = self._evidence, "That may be unlawful in credit, hiring or housing, so take advice first."
        shares = {name: own for name, (_, own) in evidence.turning.items() if own}
        if shares:
            name = max(shares, key=shares.__getitem__)
            return f"Changing only {quoted(name)} would reverse {percent(shares[name])} of its decisions. {unlawful}"
        if evidence.attributes:
            return f"It reads {listed(evidence.attributes, 3)}. {unlawful}"
        if not self.robust.subgroups:
            return "No subgroup was checked. If it decides about people, name their groups with --subgroups first."
        return ""

    def _blocks(self) -> list[Block]:
        models, evidence = self._models, self._evidence
        extra = {"model": list(evidence.kinds), "risk": [repr(Mean()), evidence.label]}
        if self.gaps is not None:
            extra["duality gap"] = ["" if gap is None else f"{gap:.1e}" for gap in self.gaps]
        if evidence.stacked_gap is not None:
            extra["the stacked model's duality gap"] = ["", f"{evidence.stacked_gap:.1e}"]
        grid = headline_grid(models, {label: cells[-len(models) :] for label, cells in extra.items()})
        by_attribute = evidence.by_attribute or self.robust
        return [
            *(evidence.policy.blocks() if evidence.policy else ()),
            Block("The main figures", grid=grid, summary=grid),
            *subgroup_blocks(models),
            *decision_blocks(models, evidence.turning),
            *detail_blocks({"model": by_attribute}),
            *curve_blocks(models),
            *candidate_blocks(self.candidates, self._protected_name),
            *left_out_blocks(evidence.left_out),
            *importance_blocks(evidence.importances, self._protected_name),
            *tail_blocks(models),
            *calibration_blocks(models),
            *subgroup_calibration_blocks(by_attribute),
            *note_blocks(self.notes),
            *provenance_blocks(self._provenance),
        ]
