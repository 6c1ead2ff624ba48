"""The audit of a table of predictions or losses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from seawall._core import InputError, check_integer, check_share
from seawall.evaluation import Outcomes
from seawall.report import Audit
from seawall.tables import Reading, read_table, screen_columns
from seawall.workflow.audit._arrays import make_audit
from seawall.workflow.audit._predictions import outcomes_of
from seawall.workflow.rows import Log, Notes, Roles, ranks_of, subgroups_of, usable_rows


def audit_table(
    source: str,
    *,
    target: str | None,
    prediction: Sequence[str],
    loss: str | None,
    task: str,
    positive: str | None,
    protect: float,
    seed: int,
    log: Log,
    reading: dict[str, Any],
    **columns: Any,
) -> Audit:
    """``columns`` names the subgroups, the weight, the id and what to drop. The other columns describe the tail."""
    protect, seed, notes = check_share("protect", protect), check_integer("seed", seed, at_least=0), Notes(log)
    measured = loss or target
    if measured is None or bool(loss) == bool(prediction) or (loss and (target or positive or task != "auto")):
        raise InputError("Give --target with --prediction, or else --loss without --target, --task and --positive.")
    table = notes.read(read_table(source, Reading.of(**reading)))
    roles = Roles.named(table.find(measured, "--loss" if loss else "--target"), **columns).found_in(table)
    predicted = list(dict.fromkeys(table.find(name, "--prediction") for name in prediction))
    if roles.target in predicted:
        raise InputError(f"{roles.target!r} is the target, so it cannot also be given to --prediction.")
    for name in predicted or [roles.target]:
        gaps = table.frame[name].is_null() & (table.frame[roles.target].is_not_null() if predicted else True)
        if gaps.any():
            raise InputError(
                f"{name!r} is empty in {gaps.sum():,} rows, first in data row {gaps.arg_true()[0] + 1}. "
                "Fill or remove them."
            )
    frame = usable_rows(table, roles, notes)

    if predicted:
        predictions = frame.select(pl.selectors.by_name(predicted))
        outcomes = outcomes_of(frame[roles.target], predictions, task=task, positive=positive, log=notes)
    elif frame[roles.target].dtype.is_numeric():
        outcomes = Outcomes(frame[roles.target].cast(pl.Float64).to_numpy())
    else:
        raise InputError(f"--loss {roles.target!r} must hold numbers. Correct its cells, or name another column.")
    # The model's other outputs would describe the tail trivially.
    others = [
        name
        for name in roles.features(table)
        if name not in predicted and name != "prediction" and not name.startswith("probability_")
    ]
    useful = screen_columns(frame.select(pl.selectors.by_name(others)), keep=table.declared)[0] if others else []
    weights = None if roles.weight is None else frame[roles.weight].cast(pl.Float64).to_numpy()
    labels, ids = subgroups_of(frame, roles.subgroups), ranks_of(frame, roles.id, "--id")
    features = frame.select(pl.selectors.by_name(useful)) if useful else None
    report = make_audit(outcomes, weights, labels, ids, features, protect=protect, seed=seed)
    report.notes, report.title = notes.lines, f"Audit of {Path(table.name).name}"
    return report
