"""The audit of a table of predictions or losses."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from seawall._core import InputError, check_integer, check_share, listed
from seawall.evaluation import Outcomes, Sample
from seawall.report import Audit
from seawall.tables import Reading, Table, are_one_label, is_marker, read_table, screen_columns, tells_apart
from seawall.workflow.audit._arrays import make_audit
from seawall.workflow.audit._classes import class_in_name
from seawall.workflow.audit._predictions import Question, outcomes_of
from seawall.workflow.rows import Log, Notes, Roles, find_listed, grouping_of, ranks_of, usable_rows

_OUTPUT = re.compile(r"prediction|probability_.*|(reason|contribution)_\d", re.DOTALL)


def audit_table(
    source: str,
    *,
    target: str | None,
    prediction: Sequence[str],
    loss: str | None,
    versus: Sequence[str],
    question: Question,
    protect: float,
    seed: int,
    log: Log,
    reading: dict[str, Any],
    **columns: Any,
) -> Audit:
    """``columns`` names the subgroups, the weight, the id and what to drop. The other columns describe the tail."""
    protect, seed, notes = check_share("protect", protect), check_integer("seed", seed, at_least=0), Notes(log)
    measured = loss or target
    if (
        measured is None
        or bool(loss) == bool(prediction)
        or (loss and (target or question != Question("auto", None, None)))
    ):
        raise InputError(
            "Give --target with --prediction, or else --loss without --target, --task, --positive and --threshold."
        )
    identities = None if loss else partial(_identities, measured, [*prediction, *versus])
    table = read_table(source, Reading.of(**reading), drop=columns["drop"], identities=identities)
    roles = Roles.named(table.find(measured, "--loss" if loss else "--target"), **columns).found_in(table)
    predicted, rival = find_listed(table, prediction, "--prediction"), find_listed(table, versus, "--versus")
    if roles.target in (*predicted, *rival):
        raise InputError(f"{roles.target!r} is the target, so it cannot also be given to --prediction or --versus.")
    notes.read(table)
    for name in (*(predicted or [roles.target]), *rival):
        gaps = table.frame[name].is_null() & (table.frame[roles.target].is_not_null() if predicted else True)
        if gaps.any():
            raise InputError(
                f"{name!r} is empty in {gaps.sum():,} rows, first in data row {gaps.arg_true()[0] + 1}. "
                "Fill or remove them. If NA or the like is a class, give other markers with --missing."
            )
    frame = usable_rows(table, roles, notes)

    def outcomes(names: Sequence[str]) -> Outcomes:
        if predicted:
            return outcomes_of(frame[roles.target], frame.select(pl.selectors.by_name(names)), question, notes)
        if len(names) > 1 or not frame[names[0]].dtype.is_numeric():
            raise InputError(
                f"The losses must hold numbers, in one column, unlike {listed(names)}. Correct it, or name another."
            )
        return Outcomes(frame[names[0]].cast(pl.Float64).to_numpy())

    own, other = outcomes(predicted or [roles.target]), outcomes(rival) if rival else None
    # The model's other outputs would describe the tail trivially.
    others = [
        name for name in roles.features(table) if name not in (*predicted, *rival) and not _OUTPUT.fullmatch(name)
    ]
    useful = screen_columns(frame.select(pl.selectors.by_name(others)), keep=table.declared)[0] if others else []
    grouping = grouping_of(frame, roles, notes, min_rows=0, has_classes=own.errors is not None)
    weights = None if roles.weight is None else frame[roles.weight].cast(pl.Float64).to_numpy()
    sample = Sample(
        own.losses,
        weights,
        None if grouping is None else grouping.membership(frame.to_dict()),
        ranks_of(frame, roles.id, "--id"),
    )
    features = frame.select(pl.selectors.by_name(useful)) if useful else None
    report = make_audit(sample, own, features, protect=protect, seed=seed, versus=other)
    report.notes, report.title = notes.lines, f"Audit of {Path(table.name).name}"
    return report


def _identities(target: str, predictions: Sequence[str], cells: Table) -> list[str]:
    """The columns of labels, if the model itself has classes that the reader would merge or take as missing."""
    truth, names = cells.frame[cells.find(target, "--target")], find_listed(cells, predictions, "--prediction")
    if truth.dtype != pl.String:
        return []
    said = [cells.frame[name] for name in names if cells.frame[name].dtype == pl.String]
    said = [column for column in said if 2 * column.is_in(truth.implode()).sum() > len(column)]
    headings = [label for name in cells.frame.columns if (label := class_in_name(name)) is not None]
    named = pl.Series([*headings, *names] if len(names) > 1 else headings, dtype=pl.String)
    named = named.filter(named.is_in(truth.implode()))
    is_shown = are_one_label(truth) or any(map(is_marker, named)) or tells_apart(named)
    is_shown = is_shown or any(tells_apart(column.filter(column.is_in(truth.implode()))) for column in said)
    return [truth.name, *(column.name for column in said)] if is_shown else []
