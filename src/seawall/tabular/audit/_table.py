"""The audit of a table of predictions or losses."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, check_integer, check_share, listed
from seawall.evaluation import Outcomes, Sample
from seawall.report import Audit
from seawall.tables import ReadOptions, RowSampler, Table, match_names, read_table, screen_columns
from seawall.tabular.audit._arrays import make_audit
from seawall.tabular.audit._classes import identity_columns
from seawall.tabular.audit._predictions import Question, outcomes_of
from seawall.tabular.notes import Log, Notes
from seawall.tabular.rows import Roles, find_listed, grouping_of, ranks_of, unusable_rows, usable_rows

_OUTPUT = re.compile(r"prediction|(probability|possible)_.*|(reason|contribution)_\d", re.DOTALL)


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
    whole: bool = False,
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
    options = ReadOptions.of(**reading)
    identities = None if loss else partial(identity_columns, measured, [*prediction, *versus], options.types)
    labels = [measured, *(each[0] for each in (prediction, versus) if len(each) == 1)] if identities else []
    draw = RowSampler(np.random.default_rng(seed), partial(_strata, Roles.named(measured, **columns)))
    table = read_table(
        source,
        options,
        target=target,
        drop=columns["drop"],
        verbatim=identities,
        labels=labels,
        draw=None if whole else draw,
    )
    roles = Roles.named(table.find(measured, "--loss" if loss else "--target"), **columns).found_in(table)
    predicted, rival = find_listed(table, prediction, "--prediction"), find_listed(table, versus, "--versus")
    if roles.target in (*predicted, *rival):
        raise InputError(f"{roles.target!r} is the target, so it cannot also be given to --prediction or --versus.")
    notes.read(table)
    if draw.weights is not None:
        notes(
            f"Those are a sample of all {draw.height:,} rows, in which rare subgroups and classes are drawn "
            "more often and weighted back. --whole reads every row into memory."
        )
    for name in (*(predicted or [roles.target]), *rival):
        gaps = table.frame[name].is_null() & (table.frame[roles.target].is_not_null() if predicted else True)
        if gaps.any():
            raise InputError(
                f"{name!r} is empty in {gaps.sum():,} rows, first in data row {draw.position(gaps.arg_true()[0]) + 1}. "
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
    if draw.weights is not None:
        weights = draw.weights[~np.logical_or(*unusable_rows(table.frame, roles))] * (
            1.0 if weights is None else weights
        )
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


def _strata(roles: Roles, header: Table) -> list[Sequence[str]]:
    families = (find_listed(header, family, "--subgroups") for family in roles.families)
    target = list(match_names([roles.target], header.frame.columns).values())
    return [each for each in (*families, target) if each]
