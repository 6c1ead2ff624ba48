"""How a new table differs from an earlier one, and what that costs a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from seawall._core import counted, listed, quoted
from seawall.evaluation import Estimate
from seawall.evaluation.shift import LEAST_OVERLAP, ColumnShift, Overlap
from seawall.report._answers import CERTAINTY, COST, NEXT, doubts_in, in_range
from seawall.report._grids import flagged_grid
from seawall.report._numbers import number, percent, relative, with_interval
from seawall.report._plots import BLUE, GREY, bar_plot
from seawall.report._sections import note_blocks
from seawall.report.blocks import Block, Grid, Overview, Plot, Report, as_json

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IN_OVERVIEW, _IN_TERMINAL, _ON_PAGE = 6, 10, 100
_BLIND = "Without labels, a change in how the target follows the features cannot be seen"
_SLIGHT = 0.1  # of the reference's loss; a smaller change may be certain, and still does not matter


@dataclass(frozen=True)
class LossParts:
    """They sum to the change in the loss. The first two are on rows of a kind that the reference has, if any are."""

    features: float | None
    target_given_features: Estimate | None
    new_regions: float
    new_blanks: float = 0.0


@dataclass(frozen=True)
class Cost:
    loss_name: str
    reference_loss: float | None
    forecast: Estimate | None = None
    worst_case: float | None = None
    radius: float | None = None
    loss: Estimate | None = None
    parts: LossParts | None = None
    newly_blank: Sequence[str] = ()  # columns


@dataclass(frozen=True, repr=False)
class Shift(Report):
    """The result of `seawall.shift`. It prints as tables, displays in a notebook and goes to `write_report`.

    Attributes:
        rows: Of the two tables.
        overlap: From 0 to 1, the share of either table's rows that the other has a match for.
        columns: Each with ``.name``, ``.distance`` and ``.shifted``, the most shifted first.
        sample: The rows that were drawn to be labelled, as a polars frame.
    """

    rows: tuple[int, int]
    _differs: bool
    overlap: float
    columns: Sequence[ColumnShift]
    _cost: Cost | None
    sample: Any
    notes: Sequence[str]
    _odds: Overlap
    _target: str | None  # that the model predicts

    @property
    def shifted(self) -> bool:
        """Whether the columns differ beyond chance, or labels show a clearly higher loss or a changed target."""
        return self._differs or self._is_higher or self._has_concept_shift

    @property
    def forecast(self) -> Estimate | None:
        """The model's loss on the new rows, if the target follows the features as it did."""
        return None if self._cost is None else self._cost.forecast

    @property
    def _has_concept_shift(self) -> bool:
        parts = None if self._cost is None else self._cost.parts
        if self._cost is None or parts is None or parts.target_given_features is None:
            return False
        return parts.target_given_features.low > _SLIGHT * (self._cost.reference_loss or 0)

    @property
    def _is_higher(self) -> bool:
        cost = self._cost
        if cost is None or cost.loss is None or cost.reference_loss is None:
            return False
        return cost.loss.low > (1 + 2 * _SLIGHT) * cost.reference_loss

    @property
    def verdict(self) -> str:
        """The findings in a few sentences. Harm to the model comes first."""
        cost = self._cost
        if cost is None:
            return f"{self._of_columns()} {_BLIND}."
        if cost.loss is None:
            sentences = [
                self._of_columns(),
                _of_blanks(cost),
                self._of_forecast(cost),
                f"{_BLIND}, so label a random sample.",
            ]
        elif self._is_higher or self._has_concept_shift:
            sentences = [self._of_loss(cost, cost.loss), _of_blanks(cost), self._advice(cost), self._of_columns()]
        else:
            sentences = [self._of_columns(), _of_blanks(cost), self._of_loss(cost, cost.loss)]
        return " ".join(filter(None, sentences))

    def _of_columns(self) -> str:
        if not self._differs:
            return "No shift of the columns shows beyond chance."
        moved = [each.name for each in self.columns if each.shifted]
        where = f"most in {listed(moved[:3])}" if moved else "in how its columns go together"
        return f"The table has shifted, {where}. The two overlap by {self.overlap:.0%}."

    def _of_loss(self, cost: Cost, loss: Estimate) -> str:
        higher = " clearly higher:" if self._is_higher else ""
        rows = counted(round(loss.rows), "labelled row")
        return f"The model's {cost.loss_name} is{higher} {number(loss.value)} on {rows}{_against(cost)}."

    def _advice(self, cost: Cost) -> str:
        if self._has_concept_shift:
            return "The target follows the features differently now, so adapt the model or fit it again."
        return "Fill those cells in, or try adapting the model." if cost.newly_blank else "Try adapting the model."

    def _of_forecast(self, cost: Cost) -> str:
        if cost.forecast is not None and cost.worst_case is not None:
            return (
                f"The model's {cost.loss_name} is forecast at {number(cost.forecast.value)}{_against(cost)}, and at "
                f"{number(cost.worst_case)} under the worst shift of this size."
            )
        cause = ", since the tables hardly overlap" if self.overlap < LEAST_OVERLAP else ""
        return f"There is no forecast of the loss{cause}."

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON's types, as `seawall shift --json` prints it."""
        return as_json(self._blocks())

    def _overview(self) -> Overview:
        answers = {COST: self._price(), CERTAINTY: self._certainty() + doubts_in(self.notes), NEXT: self._next_step()}
        subject = f"How {self.rows[1]:,} new rows differ from the {self.rows[0]:,} of an earlier table, the reference."
        if self._target is not None:
            subject += f" The model predicts {quoted(self._target)}."
        caption = "The columns that changed most. A distance of 0 means no change, and 100% means nothing in common."
        grid = self._column_grid(_IN_OVERVIEW)
        return Overview("Shift between two tables", subject, self.verdict, answers, self._column_plot(), caption, grid)

    def _price(self) -> str:
        cost = self._cost
        if cost is None:
            return "That is not known without a model. A shift need not do harm."
        figure = cost.loss or cost.forecast
        if figure is None or cost.reference_loss is None:
            return "That cannot be told from these rows."
        verb = "is" if cost.loss else "is forecast to be"
        return (
            f"The model's loss on the new rows {verb} {relative(figure.value, cost.reference_loss)} its earlier loss."
        )

    def _certainty(self) -> str:
        cost, columns = self._cost, "Chance alone shows a shift of the columns in fewer than 1 comparison in 100."
        if cost is not None and cost.loss is not None:
            return f"{columns} On more such rows, expect a loss of {in_range(cost.loss)} (a 95% interval)."
        return f"{columns} But the outcome may have changed in ways that only labels can show."

    def _next_step(self) -> str:
        cost = self._cost
        if cost is None:
            return "Give a model with --model, to learn whether it is harmed."
        if cost.loss is None:
            return "Draw 200 new rows with --sample 200, fill in their true outcomes, and give them to 'seawall adapt'."
        if self._is_higher or self._has_concept_shift:
            return "Give the model and the labelled rows to 'seawall adapt'."
        if cost.reference_loss is not None and cost.loss.low > cost.reference_loss:
            return "The loss has risen, but perhaps by no more than 20%. If that matters to you, try 'seawall adapt'."
        return "Keep the model: these labels show no clear harm."

    def _column_grid(self, most: int) -> Grid:
        rows = [
            [each.name, percent(each.distance) + ("" if each.shifted else " (chance)"), each.reference, each.new]
            for each in self.columns[:most]
        ]
        note = "A distance is the largest change in the share of rows below a value, or within a set of labels."
        return Grid("Columns", ["column", "distance", "reference", "new"], rows, note)

    def _blocks(self) -> list[Block]:
        data = {"verdict": self.verdict, "shifted": self.shifted, "overlap": self.overlap, "columns": self.columns}
        data |= {"reference_rows": self.rows[0], "rows": self.rows[1]}
        data |= vars(self._cost) if self._cost else dict.fromkeys(Cost.__match_args__)
        text = (
            f"A classifier tried to tell the {self.rows[1]:,} new rows from the reference's {self.rows[0]:,}. Where "
            "the two outlines part, the new table has rows of a kind that the reference lacks, or the reverse."
        )
        blocks = [
            Block("Columns", grid=self._column_grid(_ON_PAGE), summary=self._column_grid(_IN_TERMINAL), data=data),
            Block("Overlap", text, [Plot("Each table's rows by how new they look", self._draw_overlap)]),
        ]
        return [*self._cost_blocks(), *blocks, *note_blocks(self.notes)]

    def _cost_blocks(self) -> Iterator[Block]:
        cost = self._cost
        if cost is None:
            return
        parts = cost.parts or LossParts(None, None, np.nan)
        figures: dict[str, Estimate | float | None] = {
            "on the reference, had it been held out": cost.reference_loss,
            "forecast for the new rows": cost.forecast,
            f"worst case within Chi2(radius={cost.radius or 0:.2g})": cost.worst_case,
            "on the labelled new rows": cost.loss,
            "change due to the features": parts.features,
            "change due to the target given the features": parts.target_given_features,
            "change due to new regions": parts.new_regions if cost.parts else None,
            "change due to new blanks": parts.new_blanks or None,
        }
        rows = [
            [name, with_interval(each) if isinstance(each, Estimate) else number(each)]
            for name, each in figures.items()
            if each is not None
        ]
        grid = flagged_grid(
            "The model's loss",
            ["", cost.loss_name],
            rows,
            f"{_BLIND}. In brackets are 95% intervals, for the sampling of rows alone.",
        )
        yield Block(grid.title, grid=grid, summary=grid)

    def _column_plot(self) -> Plot:
        shown = self.columns[:_IN_OVERVIEW]
        labels = [each.name + ("" if each.shifted else " (within chance)") for each in shown]
        return bar_plot("The columns that shifted most", labels, {"": [each.distance for each in shown]}, percent)

    def _draw_overlap(self, axes: "Axes") -> None:
        old, new, old_base, new_base = self._odds
        for label, odds, base, colour in (("reference", old, old_base, GREY), ("new", new, new_base, BLUE)):
            shares = np.histogram(expit(odds), 21, (0, 1), weights=base)[0]
            axes.stairs(shares, np.linspace(0, 1, 22), color=colour, label=label, linewidth=1.5)
        axes.set(xlabel="chance that a row like this is new", ylabel="share of rows")
        axes.legend()


def _against(cost: Cost) -> str:
    return "" if cost.reference_loss is None else f", against {number(cost.reference_loss)} on the reference"


def _of_blanks(cost: Cost) -> str:
    if not cost.newly_blank:
        return ""
    return f"Cells of {listed(cost.newly_blank)} are newly blank, so the model predicts without them."
