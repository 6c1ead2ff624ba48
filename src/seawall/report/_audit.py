"""One model's audit, ready to show."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from seawall.evaluation import Findings
from seawall.report._grids import curve_grid, headline, headline_grid, subgroup_grid, tail_grid
from seawall.report._numbers import number, percent, share
from seawall.report._terminal import MOST_SUBGROUPS, as_text

JSON_FORMAT = 1


class Audit(Findings):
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
        return {
            "format": JSON_FORMAT,
            "rows": self.rows,
            "loss": self.loss_name,
            "protect": self.protect,
            "verdict": self.verdict,
            **self.figures(),
            "curve": [_plain(point) for point in self.curve],
            "subgroups": [_plain(subgroup) for subgroup in self.subgroups],
            "tail": None if self.tail is None else [_plain(segment) for segment in self.tail],
        }

    def __repr__(self) -> str:
        models = {"model": self}
        grids = [headline_grid(models), curve_grid(models), subgroup_grid(models, MOST_SUBGROUPS), tail_grid(self)]
        return as_text(self.verdict, grids)

    def _repr_html_(self, page: bool = False) -> str:
        from seawall.report._html import as_html  # plots load only when they are wanted

        return as_html(self.title, self.verdict, {"model": self}, notes=self.notes, page=page)


def _plain(record: Any) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        return (
            list(value)
            if isinstance(value, tuple)
            else None
            if isinstance(value, float) and math.isinf(value)
            else value
        )

    return asdict(record, dict_factory=lambda items: {key: convert(value) for key, value in items})
