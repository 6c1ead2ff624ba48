"""The report's plots, as SVG. No user's text is drawn, so none can be taken for TeX."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from seawall.evaluation import Findings
from seawall.report._grids import Models

if TYPE_CHECKING:
    from seawall.report._comparison import Candidate

_GREY, _BLUE, _ORANGE = "#6b7280", "#0b62a4", "#c2570c"
_STYLE = {"font.size": 10, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}


def curve_plot(models: Models, *, errors: bool) -> str:
    def draw(axes: Axes) -> None:
        for name, findings, colour in _coloured(models):
            shares = [point.share for point in findings.curve]
            figures = [each for point in findings.curve if (each := point.error_rate if errors else point.loss)]
            values, lows, highs = np.array([(each.value, each.low, each.high) for each in figures]).T
            # One wild upper bound must not flatten the curve.
            ceiling = values.max() + 0.5 * max(np.ptp(values), abs(values.max()))
            axes.fill_between(shares, lows, np.minimum(highs, ceiling), color=colour, alpha=0.15, linewidth=0)
            axes.plot(shares, values, color=colour, label=name)
            faces = [colour if each.supported else "white" for each in figures]
            axes.scatter(shares, values, s=18, facecolors=faces, edgecolors=colour, zorder=3)
        axes.axvline(findings.protect, color=_GREY, linestyle=":", linewidth=1)
        axes.set_xscale("log")
        axes.set_xticks([1, 0.3, 0.1, 0.03, 0.01], ["100%", "30%", "10%", "3%", "1%"])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.invert_xaxis()
        axes.set(
            xlabel="protected share of rows", ylabel=f"worst-case {'error rate' if errors else findings.loss_name}"
        )
        if errors:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.set_ylim(0, 1.04)
        if len(models) > 1:
            axes.legend(loc="lower right")

    return _image(draw)


def trade_off_plot(candidates: Sequence["Candidate"], protected_name: str) -> str:
    def draw(axes: Axes) -> None:
        for model, colour, marker in (("linear", _ORANGE, "s"), ("trees", _BLUE, "o")):
            points = [(each.mean_loss, each.protected_loss) for each in candidates if each.model == model]
            if points:
                axes.scatter(
                    [x for x, _ in points],
                    [y for _, y in points],
                    s=22,
                    color=colour,
                    marker=marker,
                    alpha=0.7,
                    label=model,
                )
        for each in candidates:
            if "ordinary" in each.role or "chosen" in each.role:
                place = (each.mean_loss, each.protected_loss)
                axes.scatter(*place, s=130, facecolors="none", edgecolors="black")
                axes.annotate(each.role, place, xytext=(9, 5), textcoords="offset points")
        axes.margins(0.12)
        axes.set(xlabel="mean loss", ylabel=protected_name)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)  # inside, its markers pass for candidates

    return _image(draw)


def calibration_plot(models: Models) -> str:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=_GREY, linestyle=":", linewidth=1)
        for name, findings, colour in _coloured(models):
            assert findings.calibration is not None
            axes.plot(
                findings.calibration.stated, findings.calibration.observed, "o-", color=colour, markersize=4, label=name
            )
        axes.set(xlabel="stated probability", ylabel="observed frequency")
        if len(models) > 1:
            axes.legend()

    return _image(draw)


def _coloured(models: Models) -> Iterator[tuple[str, Findings, str]]:
    for (name, findings), colour in zip(models.items(), (_GREY, _BLUE)[-len(models) :], strict=True):
        yield name, findings, colour


def _image(draw: Callable[[Axes], None]) -> str:
    """A data URL. The same plot gives the same bytes, whatever the user's own style is."""
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE, {"svg.hashsalt": "seawall"}]):
        figure = Figure(figsize=(4.6, 3.2), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
