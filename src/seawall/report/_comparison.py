"""The ordinary and the robust model on the same held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seawall.evaluation import ENOUGH_ROWS, Gain, Sample, paired_gain
from seawall.report._audit import Audit
from seawall.report._grids import Candidate, Importance, headline_grid
from seawall.report._numbers import number, percent, share
from seawall.report._sections import (
    calibration_blocks,
    candidate_blocks,
    curve_blocks,
    decision_blocks,
    detail_blocks,
    importance_blocks,
    note_blocks,
    subgroup_blocks,
    tail_blocks,
)
from seawall.report._travel import Travel, travel_blocks
from seawall.report.blocks import Block, Report
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup

_LEAST_GAIN = 0.005  # of the protected loss; a smaller one may be certain, and is still of no use


class Evidence(NamedTuple):
    """What a verdict needs beside the two audits."""

    label: str  # of the chosen candidate
    kinds: tuple[str, str]
    is_cut_short: bool  # by the time limit
    layer_gap: float | None
    travel: Travel | None
    cross_validated_loss: float | None  # of the ordinary model
    by_errors: bool  # whether error rates are protected, and not losses
    has_skill: bool  # whether either model beats a constant
    degenerate: str  # what the saved model does, if it is of no use as it is
    rival: str  # a simple change that gains as much as robustness
    importances: Sequence[Importance]
    by_attribute: Audit | None  # of the saved model, if the subgroups are split by class
    turning: Mapping[str, tuple[float, float]]  # by attribute, each model's share of decisions that turn on it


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
    candidates: Sequence[Candidate]
    notes: Sequence[str]
    _evidence: Evidence
    _stamp: bytes = b""  # ends the page, and tells which model file it describes

    @property
    def _models(self) -> dict[str, Audit]:
        return {"ordinary": self.ordinary, "robust": self.robust}

    @property
    def _protected_name(self) -> str:
        if self._evidence.by_errors:
            return "worst subgroup's error rate"
        return "worst subgroup's loss" if self.robust.subgroups else f"loss of the worst {share(self.robust.protect)}"

    @property
    def verdict(self) -> str:
        """Whether robust training helped, in a sentence or two."""
        degenerate = self._evidence.degenerate
        caveat = " The time limit cut the work short, so both models may be poorer than they could be."
        return (
            self._finding()
            + f" The saved model {degenerate}." * bool(degenerate)
            + caveat * self._evidence.is_cut_short
        )

    def _finding(self) -> str:
        if not self._evidence.has_skill:
            lead = (
                "No robust model was trained, and"
                if self.risk == Mean() and not self.searched
                else "Robust training did not help here:"
            )
            parts = self.robust._sample.base * self.robust._sample.losses
            advice = "It needs other features, or more rows."
            if self._evidence.degenerate and not self.searched and self.risk != Mean():
                advice = "Try a milder risk first."
            elif self.robust.rows >= ENOUGH_ROWS and parts.max() > parts.sum() / 2:
                advice = (
                    f"One held-out row has {percent(parts.max() / parts.sum())} of its loss: look for extreme values."
                )
            return f"{lead} the model does no better than a constant prediction, beyond noise. {advice}"
        if self.risk == Mean() and not self.searched:
            return "No robust model was trained: the risk that was asked for is the mean."
        if self.risk == Mean():
            return (
                f"Robust training did not help here: no eligible robust candidate lowered the {self._protected_name} "
                "by more than noise and the simple alternatives do, so the ordinary model was kept."
            )
        gain, change = self._change(0)
        if not gain.is_real and any(each.rows < ENOUGH_ROWS for each in self.robust.subgroups):
            # A few rows can hide a gain in all the other subgroups.
            among_large = (
                self._change(ENOUGH_ROWS) if any(each.rows >= ENOUGH_ROWS for each in self.robust.subgroups) else None
            )
            if among_large and among_large[0].is_real:
                gain, change = (
                    among_large[0],
                    f"among subgroups of {ENOUGH_ROWS} held-out rows or more, {among_large[1]}",
                )
        few = " Too few held-out rows stand behind this to be sure." * (gain.rows < ENOUGH_ROWS - 1e-6)
        why = "it won the search on the training rows" if self.searched else "its risk was asked for"
        kept = f"The robust model was kept, as {why}; the risk 'mean' gives the ordinary one."
        if not gain.is_real:
            margin = "" if gain.beyond_noise else " by more than noise"
            return f"Robust training did not help here{margin}: {change}. {kept}{few}"
        if self._evidence.rival or self._evidence.degenerate.startswith(("has collapsed", "decides")):
            rival = self._evidence.rival or "a constant or a coin"
            return f"Robust training did not help here by more than {rival} would: {change}. {kept}{few}"
        return f"Robust training helped: {change}.{few}"

    def _change(self, fewest_rows: int) -> tuple[Gain, str]:
        """The protected figure's gain among subgroups of this many rows or more; and it and its cost in words."""
        protected = WorstSubgroup() if self.robust.subgroups else CVaR(tail=self.robust.protect)
        audits = self.ordinary, self.robust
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
        words += (
            f", the worst subgroup's accuracy {move(errors, protected)}" if errors and self.robust.subgroups else ""
        )
        gain = paired_gain(losses[0], losses[1], protected)
        least_error = _LEAST_GAIN / 2 * float(losses[0].worst_case(protected).value)
        return gain._replace(error=max(gain.error, least_error)), f"{words}, and the mean loss {move(losses, Mean())}"

    def _contents(self) -> tuple[str, str, list[Block]]:
        models, evidence = self._models, self._evidence
        extra = {
            "model": list(evidence.kinds),
            "risk": [evidence.label if self.risk == Mean() else repr(Mean()), evidence.label],
        }
        if self.gaps is not None:
            extra["certified gap"] = ["" if gap is None else f"{gap:.1e}" for gap in self.gaps]
        if evidence.layer_gap is not None:
            extra["the layer's certified gap"] = ["", f"{evidence.layer_gap:.1e}"]
        grid = headline_grid(models, extra)
        blocks = [
            Block(grid.title, grid=grid, summary=grid),
            *subgroup_blocks(models),
            *decision_blocks(models, evidence.turning),
        ]
        blocks += [
            *detail_blocks({**models, "robust": evidence.by_attribute or self.robust}),
            *curve_blocks(models),
            *candidate_blocks(self.candidates, self._protected_name),
        ]
        blocks += [
            *travel_blocks(evidence.travel),
            *importance_blocks(evidence.importances, self._protected_name),
            *tail_blocks(models),
        ]
        return self.title, self.verdict, [*blocks, *calibration_blocks(models), *note_blocks(self.notes)]
