"""The audit of a table of predictions or losses. Only the command calls it, so its messages name flags."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, Log, Notes, Option, check_integer, check_share, listed
from seawall.evaluation import Outcomes, Sample
from seawall.report import Audit
from seawall.tables import ReadOptions, RowSampler, Table, match_names, read_table, screen_columns
from seawall.tabular.audit._arrays import make_audit
from seawall.tabular.audit._classes import verbatim_columns
from seawall.tabular.audit._predictions import Question, outcomes_of
from seawall.tabular.rows import Roles, entity_codes, find_listed, grouping_of, note_reading, unusable_rows, usable_rows

_OUTPUT = re.compile(r"prediction|threshold|(probability|possible)_.*|(reason|contribution|factor)_\d", re.DOTALL)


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
    measured, options = _measured_column(target, prediction, loss, question), ReadOptions.of(**reading)
    roles = Roles.named(measured, **columns)
    sampler = RowSampler(np.random.default_rng(seed), partial(_strata, roles))
    table = _read(source, options, roles, [prediction, versus], None if whole else sampler)
    roles = replace(roles, target=table.find(measured, Option("loss" if loss else "target"))).found_in(table)
    predicted, rival = (
        find_listed(table, prediction, Option("prediction")),
        find_listed(table, versus, Option("versus")),
    )
    _check_columns(table, roles.target, predicted, rival, sampler)
    note_reading(table, notes)
    notes.forget_columns(roles.hidden)
    frame = usable_rows(table, roles, notes)

    def outcomes(names: Sequence[str]) -> Outcomes:
        if predicted:
            return outcomes_of(frame[roles.target], frame.select(pl.selectors.by_name(names)), question, notes)
        return _given_losses(frame, names)

    own, other = outcomes(predicted or [roles.target]), outcomes(rival) if rival else None
    grouping = grouping_of(frame, roles, notes, min_rows=0, has_classes=own.errors is not None, privacy="cuts")
    members = None if grouping is None else grouping.membership(frame.to_dict())
    sample = Sample(own.losses, _weights(table, frame, roles, sampler, notes), members, entity_codes(frame, roles.id))
    features = _describing_columns(table, frame, roles, [*predicted, *rival])
    report = make_audit(sample, own, features, protect=protect, seed=seed, versus=other)
    report.notes, report.title = notes.lines, f"Audit of {roles.target} in {Path(table.name).name}"
    report._splits_by_target = roles.splits_by_target and own.errors is None
    return report


def _measured_column(target: str | None, prediction: Sequence[str], loss: str | None, question: Question) -> str:
    if target and prediction and not loss:
        return target
    if loss and not (target or prediction) and question.is_unasked:
        return loss
    raise InputError(
        "Give --target with --prediction, or else --loss without --target, --task, --objective, --positive and "
        "--threshold."
    )


def _read(
    source: str, options: ReadOptions, roles: Roles, models: list[Sequence[str]], sampler: RowSampler | None
) -> Table:
    """``models`` has each model's columns of predictions. If there are none, the target is a column of losses."""
    if not models[0]:
        return read_table(source, options, drop=roles.drop, draw=sampler)
    verbatim = partial(verbatim_columns, roles.target, list(itertools.chain(*models)), options.types)
    labels = [roles.target, *(names[0] for names in models if len(names) == 1)]
    return read_table(
        source, options, target=roles.target, drop=roles.drop, verbatim=verbatim, labels=labels, draw=sampler
    )


def _check_columns(
    table: Table, target: str, predicted: Sequence[str], rival: Sequence[str], sampler: RowSampler
) -> None:
    if target in (*predicted, *rival):
        raise InputError(f"{target!r} is the target, so it cannot also be given to --prediction or --versus.")
    for name in (*(predicted or [target]), *rival):
        gaps = table.frame[name].is_null()
        if predicted:
            gaps &= table.frame[target].is_not_null()
        if gaps.any():
            raise InputError(
                f"{name!r} is empty in {gaps.sum():,} rows, first in data row "
                f"{sampler.position(gaps.arg_true()[0]) + 1}. "
                "Fill or remove them. If NA or the like is a class, give other markers with --missing."
            )


def _given_losses(frame: pl.DataFrame, names: Sequence[str]) -> Outcomes:
    if len(names) > 1 or not frame[names[0]].dtype.is_numeric():
        raise InputError(
            f"The losses must hold numbers, in one column, unlike {listed(names)}. Correct it, or name another."
        )
    return Outcomes(frame[names[0]].cast(pl.Float64).to_numpy())


def _weights(table: Table, frame: pl.DataFrame, roles: Roles, sampler: RowSampler, notes: Notes) -> np.ndarray | None:
    """The user's, times the rows that each row of a sample stands for."""
    weights = None if roles.weight is None else frame[roles.weight].cast(pl.Float64).to_numpy()
    if sampler.weights is None:
        return weights
    notes(
        f"The rows are a sample of all {sampler.height:,} rows, in which rare subgroups and classes are drawn "
        "more often and weighted back. --whole reads every row into memory."
    )
    drawn = sampler.weights[~np.logical_or(*unusable_rows(table.frame, roles))]
    return np.asarray(drawn if weights is None else drawn * weights)


def _describing_columns(
    table: Table, frame: pl.DataFrame, roles: Roles, predictions: Sequence[str]
) -> pl.DataFrame | None:
    """Without the model's other outputs, which would describe the tail trivially."""
    others = [name for name in roles.features(table) if name not in predictions and not _OUTPUT.fullmatch(name)]
    useful = screen_columns(frame.select(pl.selectors.by_name(others)), keep=table.declared)[0]
    return frame.select(pl.selectors.by_name(useful)) if useful else None


def _strata(roles: Roles, header: Table) -> list[Sequence[str]]:
    families = (find_listed(header, family, Option("subgroups")) for family in roles.families)
    target = list(match_names([roles.target], header.frame.columns).values())
    return [each for each in (*families, target) if each]
