"""Reports as HTML."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from seawall._core._text import printable
from seawall.report._grids import Models, curve_grid, headline_grid, subgroup_grid, tail_grid
from seawall.report._plots import calibration_plot, curve_plot, trade_off_plot

if TYPE_CHECKING:
    from seawall.report._comparison import Comparison

_MOST_SUBGROUPS = 100


def as_html(
    title: str,
    verdict: str,
    models: Models,
    *,
    notes: Sequence[str],
    page: bool,
    comparison: "Comparison | None" = None,
) -> str:
    """A whole page, or a fragment for a notebook."""
    environment = Environment(
        loader=PackageLoader("seawall.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    last = list(models.values())[-1]
    candidates = None if comparison is None else comparison._candidate_grid()
    return environment.get_template("page.html" if page else "report.html").render(
        title=title,
        verdict=verdict,
        compared=comparison is not None,
        headline=headline_grid(models) if comparison is None else comparison._headline(),
        curve=curve_grid(models),
        loss_plot=None if last.loss_name == "error rate" else curve_plot(models, errors=False),
        error_plot=None if last.curve[0].error_rate is None else curve_plot(models, errors=True),
        candidates=candidates,
        trade_off_plot=comparison and candidates and trade_off_plot(comparison.candidates, comparison._protected_name),
        subgroups=subgroup_grid(models, _MOST_SUBGROUPS),
        tail=tail_grid(last),
        calibration_plot=last.calibration and calibration_plot(models),
        notes=notes,
    )
