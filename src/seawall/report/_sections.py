"""The blocks that an audit and a comparison are made of. Each function gives one, or none if it does not apply."""

from collections.abc import Iterator, Sequence

from seawall.report._grids import Candidate, Models, candidate_grid, curve_grid, last_of, subgroup_grid, tail_grid
from seawall.report._plots import calibration_plot, curve_plot, trade_off_plot
from seawall.report.blocks import Block

_SUBGROUPS_IN_TERMINAL, _SUBGROUPS_ON_PAGE = 12, 100


def curve_blocks(models: Models) -> Iterator[Block]:
    last, grid = last_of(models), curve_grid(models)
    has_errors = last.curve[0].error_rate is not None
    plots = [
        curve_plot(models, errors=errors) for errors in [False] * (last.loss_name != "error rate") + [True] * has_errors
    ]
    text = "From left to right the view narrows from all rows to the worst 1%. Lower is better."
    caption = "Bands are 95% intervals, and a hollow point rests on too few rows."
    caption += " The error rate reaches 100% as soon as the errors alone fill the share." * has_errors
    summary = grid if len(models) == 1 else None
    yield Block(grid.title, text, plots, caption, grid, "The figures", summary=summary, data={"curve": last.curve})


def candidate_blocks(candidates: Sequence[Candidate], protected_name: str) -> Iterator[Block]:
    if candidates:
        grid, plot = candidate_grid(candidates, protected_name), trade_off_plot(candidates, protected_name)
        text = "Each point is a candidate. Lower protects more, and further right costs more on average."
        yield Block("What robustness costs", text, [plot], grid=grid, fold=grid.title)


def subgroup_blocks(models: Models) -> Iterator[Block]:
    if grid := subgroup_grid(models, _SUBGROUPS_ON_PAGE):
        summary = subgroup_grid(models, _SUBGROUPS_IN_TERMINAL, brief=len(models) > 1)
        yield Block(grid.title, grid=grid, summary=summary, data={"subgroups": last_of(models).subgroups})


def tail_blocks(models: Models) -> Iterator[Block]:
    if grid := tail_grid(last := last_of(models)):
        yield Block(
            grid.title + " of the saved model" * (len(models) > 1), grid=grid, summary=grid, data={"tail": last.tail}
        )


def calibration_blocks(models: Models) -> Iterator[Block]:
    if last_of(models).calibration:
        text = "On the dotted line a stated probability is a real frequency."
        if len(models) > 1:
            text += " Robust training flattens or shifts probabilities: recalibrate before you use them as frequencies."
        yield Block("Calibration", text, [calibration_plot(models)])


def note_blocks(notes: Sequence[str]) -> Iterator[Block]:
    if notes:
        yield Block("How the data was read", items=notes)
