"""One model's audit, ready to show."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from seawall.evaluation import ENOUGH_ROWS, Estimate
from seawall.evaluation.audit import Findings
from seawall.report._grids import DETAILS, headline, headline_grid
from seawall.report._numbers import number, percent, share
from seawall.report._sections import (
    calibration_blocks,
    curve_blocks,
    detail_blocks,
    marginal_blocks,
    note_blocks,
    subgroup_blocks,
    tail_blocks,
    versus_blocks,
)
from seawall.report.blocks import Block, Report, as_json

_EASIER = 0.9
_HARMLESS_SHORTFALL = 0.05  # of skill, below that of the subgroup's own base rate


class Audit(Findings, Report):
    """Where a model fails. `seawall.audit` returns one; it prints as tables and displays in a notebook.

    Attributes:
        rows: How many rows were audited.
        curve: For each protected share, ``.share``, ``.loss`` and ``.error_rate``.
        subgroups: For each subgroup, the worst first, ``.name``, ``.rows``, ``.loss``, ``.error_rate``, and the
            rates or the residuals' figures.
        overall: The same for all rows.
        versus: The paired differences from another model; None without one.
        tail: The segments that are in the tail more often than the rest; None without features.
        marginal: The mean loss of the worst ``protect`` of the rows, as far as the features tell them apart. It is a
            lower estimate; None without features, or on too few rows.
        calibration: ``.auc`` and ``.error``; None without class probabilities.
    """

    notes: Sequence[str] = ()
    title = "Audit"

    @property
    def verdict(self) -> str:
        """The main finding in a sentence or two."""
        figures = headline(self)
        mean, tail = figures["mean_loss"], figures["tail_loss"]
        assert mean is not None
        assert tail is not None
        show = percent if self.loss_name == "error rate" else number
        sentence = f"The {self.loss_name} is {show(mean.value)} overall"
        sentence += f" and {show(tail.value)} on the worst {share(self.protect)} of rows"
        sentence += f"; {self._of_subgroups(show)}." if self.subgroups else "."
        if self.versus:
            change = self.versus[0].difference
            way = "lower" if change.high < 0 else "higher" if change.low > 0 else "no different, beyond noise,"
            sentence += f" Overall it is {way} than the other model's {show(self.versus[0].other)}"
            worse = [each for each in self.versus if each.name.startswith("loss in ") and each.difference.low > 0]
            if worse and way != "higher":
                most = max(worse, key=lambda each: each.difference.low)
                sentence += f", but the {most.name} is higher: {show(most.model)} against {show(most.other)}"
            sentence += "."
        if (gain := self.overall.r2 or (self.overall.skill if self.calibration else None)) and gain.high < 0:
            sentence += " A constant prediction would have a lower loss."
        return sentence

    def _of_subgroups(self, show: Callable[[float], str]) -> str:
        """Evenly mixed classes are harder for any model, so there a high loss need not mean worse service."""
        enough = [each for each in self.subgroups if each.loss.supported] or self.subgroups
        top, few = enough[0], f", on only {enough[0].rows} of them" * (not enough[0].loss.supported)
        size = f" of {ENOUGH_ROWS} rows or more" * (top is not self.subgroups[0])
        skills = {each.name: each.skill for each in enough if each.skill is not None}
        # What predicting its own class frequencies would cost each subgroup.
        hardness = {
            each.name: each.loss.value / (1 - each.skill.value)
            for each in enough
            if each.skill and each.skill.value < 1
        }
        easier = [
            skills[name] for name in hardness if top.name in hardness and hardness[name] < _EASIER * hardness[top.name]
        ]
        rest = [each for each in enough[1:] if each.name in hardness]
        usual = sum(each.rows * hardness[each.name] for each in rest) / max(sum(each.rows for each in rest), 1)
        is_excused = bool(easier) and usual < hardness[top.name] and skills[top.name].value > -_HARMLESS_SHORTFALL
        if not is_excused or all(_is_below(skills[top.name], other) for other in easier):
            return f"the worst subgroup{size} ({top.name}) has {show(top.loss.value)}{few}"
        least = min(skills, key=lambda name: skills[name].value)
        finding = (
            f"it is highest, {show(top.loss.value)}, in {top.name}, as its base rate alone would make it: "
            "its classes are more evenly mixed"
        )
        if all(_is_below(skills[least], each) for name, each in skills.items() if name != least):
            finding += f". The model gains least over a subgroup's base rate in {least}"
        return finding

    def figures(self) -> dict[str, float | None]:
        """The main figures without their intervals; None where one does not apply."""
        values = {key: None if each is None else each.value for key, each in headline(self).items()}
        auc, error = (None, None) if self.calibration is None else (self.calibration.auc, self.calibration.error)
        details = {key: each.value if (each := getattr(self.overall, key)) else None for key in DETAILS}
        return values | {"auc": auc, "calibration_error": error} | details

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON's types, as `seawall audit --json` prints it. An infinite bound is None."""
        return as_json(self._contents()[2])

    def _contents(self) -> tuple[str, str, list[Block]]:
        models = {"model": self}
        grid, figures = headline_grid(models), self.figures()
        data = {"rows": self.rows, "loss": self.loss_name, "protect": self.protect, "verdict": self.verdict, **figures}
        data["threshold"] = self._outcomes.threshold
        first = Block(
            grid.title,
            grid=grid,
            summary=grid,
            data=data
            | {"curve": [], "subgroups": [], "tail": None, "marginal": None, "overall": self.overall, "versus": None},
        )
        sections = (
            versus_blocks,
            subgroup_blocks,
            detail_blocks,
            curve_blocks,
            tail_blocks,
            marginal_blocks,
            calibration_blocks,
        )
        blocks = [first, *(block for section in sections for block in section(models)), *note_blocks(self.notes)]
        return self.title, self.verdict, blocks


def _is_below(first: Estimate, second: Estimate) -> bool:
    """By more than noise, taking the two as independent."""
    return second.value - first.value > math.hypot(first.high - first.value, second.value - second.low)
