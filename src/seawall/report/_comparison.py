"""The ordinary and the robust model on the same held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from seawall.evaluation import paired_gain
from seawall.report._audit import Audit
from seawall.report._grids import Candidate, headline_grid
from seawall.report._numbers import number, percent, share
from seawall.report._sections import (
    calibration_blocks,
    candidate_blocks,
    curve_blocks,
    note_blocks,
    subgroup_blocks,
    tail_blocks,
)
from seawall.report.blocks import Block, Report
from seawall.risks import CVaR, Mean, Risk, WorstSubgroup


@dataclass(frozen=True, repr=False)
class Comparison(Report):
    """The evidence of a fit. It prints as tables, displays in a notebook and goes to `write_report`."""

    title: str
    ordinary: Audit
    robust: Audit
    model: str
    risk: Risk
    searched: bool
    gaps: tuple[float, float] | None
    candidates: Sequence[Candidate]
    notes: Sequence[str]

    @property
    def _models(self) -> dict[str, Audit]:
        return {"ordinary": self.ordinary, "robust": self.robust}

    @property
    def _protected_name(self) -> str:
        return "worst subgroup's loss" if self.robust.subgroups else f"loss of the worst {share(self.robust.protect)}"

    @property
    def verdict(self) -> str:
        """Whether robust training helped, in a sentence."""
        if self.risk == Mean() and not self.searched:
            return "No robust model was trained: the risk that was asked for is the mean."
        if self.risk == Mean():
            return (
                f"Robust training did not help here: no eligible robust candidate lowered the {self._protected_name} "
                "by more than noise, so the ordinary model was kept."
            )
        protected = WorstSubgroup() if self.robust.subgroups else CVaR(tail=self.robust.protect)
        gain = paired_gain(self.ordinary._sample, self.robust._sample, protected)
        before, after = self.ordinary.worst_case(protected), self.robust.worst_case(protected)
        change = f"the {self._protected_name} went from {number(before.value)} to {number(after.value)}"
        figures = [audit.figures() for audit in self._models.values()]
        means, accuracies = ([each[key] or 0.0 for each in figures] for key in ("mean_loss", "worst_subgroup_accuracy"))
        cost = f"the mean loss from {number(means[0])} to {number(means[1])}"
        few = "" if before.supported and after.supported else " Too few held-out rows stand behind this to be sure."
        if not gain.beyond_noise or gain.value < 0:
            how = "" if gain.beyond_noise else " by more than noise"
            why = "it won the search on the training rows" if self.searched else "its risk was asked for"
            kept = f"The robust model was kept, as {why}; use --risk mean for the ordinary one."
            return f"Robust training did not help here{how}: {change}, and {cost}. {kept}{few}"
        if any(accuracies):
            change += f", the worst subgroup's accuracy from {percent(accuracies[0])} to {percent(accuracies[1])}"
        return f"Robust training helped: {change}, and {cost}.{few}"

    def _contents(self) -> tuple[str, str, list[Block]]:
        risk = next((each.risk for each in self.candidates if "chosen" in each.role), repr(self.risk))
        extra = {"model": [self.model] * 2, "risk": [repr(Mean()), risk]}
        if self.gaps is not None:
            extra["certified gap"] = [f"{gap:.1e}" for gap in self.gaps]
        models = self._models
        grid = headline_grid(models, extra)
        blocks = [Block(grid.title, grid=grid, summary=grid), *curve_blocks(models)]
        blocks += [*candidate_blocks(self.candidates, self._protected_name), *subgroup_blocks(models)]
        blocks += [*tail_blocks(models), *calibration_blocks(models), *note_blocks(self.notes)]
        return self.title, self.verdict, blocks
