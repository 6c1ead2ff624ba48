"""A linear model for a table that need not fit in memory. It is chosen on a sample, and fitted on all rows."""

import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch

from seawall._core import InputError
from seawall._core.ranks import RowRanks
from seawall.models.base import Targets
from seawall.solvers import SpilledDesign
from seawall.tables import Encoder, LongTable
from seawall.workflow.rows import Log, Notes, Roles, Rows, find_classes, ranks_of, rows_of, unusable_rows, usable_rows
from seawall.workflow.selection import (
    TOO_MANY_SINGLES,
    Choice,
    Request,
    Selection,
    Trained,
    choose,
    fresh_rows,
    new_estimator,
    note_unmeasured,
    test_frame,
    useful_features,
    warn_of_early_test,
    with_trained_classes,
)
from seawall.workflow.streamed._sample import draw_sample, rows_in_memory
from seawall.workflow.streamed._spill import Spilled, Spiller
from seawall.workflow.streamed._split import MEASURED_ROWS, LongSplit, entity_keys


class _Training(NamedTuple):
    """This rank's training rows, and a sample of all ranks'."""

    design: SpilledDesign
    columns: dict[str, np.ndarray]
    sample: Rows
    encoder: Encoder


def train_in_parts(table: LongTable, request: Request, ranks: RowRanks, notes: Notes, progress: Log) -> Trained:
    roles = Roles.of(table.header, **request.roles)
    if table.height == 0:
        raise InputError(f"{table.name} has no rows. Give a table with some.")
    source, positions = draw_sample(table, roles, request.seed, ranks, progress)
    notes(
        f"Streaming {table.height:,} rows and {source.frame.width:,} columns"
        f"{f' on {ranks.size} ranks' * (ranks.size > 1)}, into a linear model. "
        f"Types come from a sample of {len(positions):,} rows, and the encoders and the risk from its training rows."
    )
    for line in source.notes:
        notes(line)
    frame = usable_rows(source, roles, log=lambda _: None)
    positions = positions[~np.logical_or(*unusable_rows(source.frame, roles))]
    classes = find_classes(source.frame[roles.target].drop_nulls(), request.task, notes)
    features = useful_features(frame, source, roles, notes)
    rows = rows_of(frame, roles, features, classes)

    if rows.subgroups is not None and request.test is None and len(set(rows.subgroups)) > len(rows) / 2:
        raise InputError(TOO_MANY_SINGLES)

    split = LongSplit.of(frame, roles, request.seed, has_test=request.test is not None)
    is_held, most = split.is_held(frame, positions), rows_in_memory(table, MEASURED_ROWS)
    split = split.measuring(frame.filter(is_held), table.height / len(source.frame), most, has_classes=bool(classes))
    sample = rows.take(np.flatnonzero(~is_held))
    if len(np.unique(sample.y)) < 2:
        raise InputError(f"{roles.target!r} is the same in all sampled training rows. Split another way.")
    test = None
    if request.test is not None:
        test = test_frame(request.test, source, roles, features, request.reading, classes, notes)
        if roles.time is not None:
            both = pl.concat([frame.select(test.columns), test], how="vertical_relaxed")
            sides = np.arange(len(frame)), np.arange(len(frame), len(both))
            warn_of_early_test(ranks_of(both, roles.time, "--time"), sides, notes)
    # Every rank searches, so that none waits long enough to seem dead. One result then holds for all.
    choice = choose(sample, model="linear", risk=request.risk, settings=request.settings, progress=progress)
    choice, encoder = ranks.gather((choice, Encoder.fit(sample.features)))[0]

    with closing(SpilledDesign(encoder.linear_width, True, ranks)) as design:
        spilled = Spiller(table, source, split, encoder, classes).run(design, notes, progress)
        held = _held_rows(spilled, test, split, features, classes, design, notes)
        note_unmeasured(sample, held, notes)
        if classes is not None:
            counts = np.sum(ranks.gather(np.bincount(spilled.columns["y"], minlength=len(classes))), axis=0)
            trained = np.flatnonzero(counts)
            sample, held = with_trained_classes(sample, held, notes, trained)
            spilled.columns["y"] = (np.cumsum(counts > 0) - 1).astype(np.uint8)[spilled.columns["y"]]
        with notes.of_warnings():
            selection = _fit_pair(_Training(design, spilled.columns, sample, encoder), choice, progress)
        return Trained(source, roles, selection, held, table.height, design.all_rows)


def _held_rows(
    spilled: Spilled,
    test: pl.DataFrame | None,
    split: LongSplit,
    features: list[str],
    classes: list[Any] | None,
    design: SpilledDesign,
    log: Log,
) -> Rows:
    frame, roles = spilled.measured if test is None else test, split.roles
    if frame.is_empty():
        raise InputError("No row was held out. Give more rows or entities, or a table to test on with --test.")
    held = rows_of(frame, roles, features, classes)
    if test is None:
        every = design.all_rows + spilled.held_rows
        log(f"Held out {spilled.held_rows:,} of {every:,} rows ({split.how}). Nothing is fitted or chosen on them.")
    if split.rates is not None:
        log(f"The figures come from {len(held):,} of those, weighted to stand for all.")
        held = replace(held, weights=spilled.measuring_weights * (1.0 if held.weights is None else held.weights))
    if roles.id is None:
        return held
    trained_on = np.any(design.ranks.gather(np.isin(entity_keys(frame[roles.id]), spilled.columns.pop("ids"))), axis=0)
    return held.take(fresh_rows(np.flatnonzero(~trained_on), len(held), log))


def _fit_pair(training: _Training, choice: Choice, progress: Log) -> Selection:
    design, columns, sample, encoder = training
    X, ranks = encoder.for_linear(sample.features), design.ranks
    targets = Targets(columns["y"], 0.0, 1.0)
    if sample.classes is None:
        targets = Targets.of_numbers(sample.y, None, centred=True)
        targets = targets._replace(values=np.subtract(columns["y"], targets.centre, out=columns["y"]))
    base = torch.from_numpy(columns["weights"]) if "weights" in columns else None
    if base is not None:
        base /= ranks.extremes(base)[1]
        base /= ranks.total(base)

    def fit(params: dict[str, Any]) -> Any:
        progress(f"Fitting linear, {params['risk']!r}, on {design.all_rows:,} rows")
        estimator, by_subgroup = new_estimator(sample, "linear").set_params(**params), params["risk"]._uses_subgroups
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # this is only the start
            estimator.fit(X, sample.y, sample.weights, sample.subgroups if by_subgroup else None)
        estimator = ranks.gather(estimator)[0]
        if sample.classes is not None:
            estimator.classes_ = np.arange(len(sample.classes))
        labels = torch.from_numpy(columns["subgroups"]) if by_subgroup else None
        return estimator._fit_from(estimator.coef_, design, targets, base, labels)

    return choice.fitted(encoder, fit)
