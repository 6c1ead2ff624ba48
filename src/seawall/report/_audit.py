"""One model's audit, ready to show."""

from collections.abc import Sequence
from typing import Any

from seawall.evaluation.audit import Findings
from seawall.report._grids import headline, headline_grid
from seawall.report._numbers import number, percent, share
from seawall.report._sections import calibration_blocks, curve_blocks, note_blocks, subgroup_blocks, tail_blocks
from seawall.report.blocks import Block, Report, as_json


class Audit(Findings, Report):
    """Where a model fails. `seawall.audit` returns one; it prints as tables and displays in a notebook.

    Attributes:
        rows: How many rows were audited.
        curve: For each protected share, ``.share``, ``.loss`` and ``.error_rate``.
        subgroups: For each subgroup, the worst first, ``.name``, ``.rows``, ``.loss`` and ``.error_rate``.
        tail: The segments that are in the tail more often than the rest; None without features.
        calibration: ``.auc`` and ``.error``; None without class probabilities.
    """

    notes: Sequence[str] = ()
    title = "Audit"

    @property
    def verdict(self) -> str:
        """The main finding in a sentence."""
        figures = headline(self)
        mean, tail = figures["mean_loss"], figures["tail_loss"]
        assert mean is not None
        assert tail is not None
        show = percent if self.loss_name == "error rate" else number
        sentence = f"The {self.loss_name} is {show(mean.value)} overall"
        sentence += f" and {show(tail.value)} on the worst {share(self.protect)} of rows"
        if self.subgroups:
            worst = self.subgroups[0]
            few = "" if worst.loss.supported else f", on only {worst.rows} of them"
            sentence += f"; the worst subgroup ({worst.name}) has {show(worst.loss.value)}{few}"
        return sentence + "."

    def figures(self) -> dict[str, float | None]:
        """The main figures without their intervals; None where one does not apply."""
        values = {key: None if each is None else each.value for key, each in headline(self).items()}
        auc, error = (None, None) if self.calibration is None else (self.calibration.auc, self.calibration.error)
        return values | {"auc": auc, "calibration_error": error}

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON's types, as `seawall audit --json` prints it. An infinite bound is None."""
        return as_json(self._contents()[2])

    def _contents(self) -> tuple[str, str, list[Block]]:
        models = {"model": self}
        grid, figures = headline_grid(models), self.figures()
        data = {"rows": self.rows, "loss": self.loss_name, "protect": self.protect, "verdict": self.verdict, **figures}
        first = Block(grid.title, grid=grid, summary=grid, data=data | {"curve": [], "subgroups": [], "tail": None})
        sections = (curve_blocks, subgroup_blocks, tail_blocks, calibration_blocks)
        blocks = [first, *(block for section in sections for block in section(models)), *note_blocks(self.notes)]
        return self.title, self.verdict, blocks
