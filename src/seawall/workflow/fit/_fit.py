"""From a table to a model and its held-out evidence."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seawall._core import (
    InputError,
    check_choice,
    check_integer,
    check_number,
    check_outputs,
    check_share,
    refuse,
    write_atomically,
)
from seawall._core.ranks import ALONE, RowRanks
from seawall.evaluation import of_numbers, of_probabilities
from seawall.report import REPORT_NAME, Audit, Comparison, page_of
from seawall.report.blocks import JSON_FORMAT
from seawall.risks import Risk, check_risk, parse_risk
from seawall.storage import StoredModel, to_bytes
from seawall.tables import LongTable, Reading, read_table, source_name
from seawall.workflow.audit import make_audit
from seawall.workflow.predict import TableModel, estimator_features
from seawall.workflow.rows import Log, Notes, Roles, Rows
from seawall.workflow.selection import KINDS, Request, Selection, Trained, choose, fit_pair, prepare
from seawall.workflow.streamed import train_in_parts

MODEL_NAME = "model.seawall"
_STREAMED_CELLS = 100_000_000


class FittedModel(TableModel):
    """A `TableModel` fresh from `fit_table`, which also has the evidence as ``report``."""

    def __init__(self, stored: StoredModel, report: Comparison) -> None:
        super().__init__(stored)
        self.report = report


def fit_table(
    table: Any,
    *,
    target: str,
    subgroups: str | Sequence[str] | None = None,
    protect: float = 0.1,
    risk: Risk | str | None = None,
    model: str = "auto",
    drop: str | Sequence[str] | None = None,
    weight: str | None = None,
    time: str | None = None,
    id: str | None = None,
    test: Any = None,
    task: str = "auto",
    max_mean_increase: float | None = None,
    seed: int = 0,
    stream: bool | None = None,
    distributed: bool = False,
    out: str | os.PathLike[str] | None = None,
    log: Log | None = None,
    progress: Log | None = None,
    **reading: Any,
) -> FittedModel:
    """What `seawall fit` does: hold rows out, choose a model on the rest, and compare it with the ordinary one.

    Args:
        table: A path, or a pandas or polars frame.
        target: The column to predict.
        subgroups: Columns whose crossed levels are protected. The target may be one of them.
        protect: The share of the rows to protect when there are no subgroups, and the tail that is reported.
        risk: Fit this risk, such as ``CVaR(tail=0.2)`` or ``"chi2:penalty=1"``, and search for no other.
        model: "linear", "trees", or "auto" for the better of the two.
        drop: Columns not to learn from.
        weight: A column of sample weights.
        time: A column of dates or numbers. The latest rows are tested on, in the search too.
        id: A column whose entities stay on one side of every split.
        test: A second table to test on, in place of holding rows out.
        task: "classification" or "regression". "auto" takes text and two-valued targets as classes.
        max_mean_increase: As in `RobustnessSearchCV`.
        seed: Chooses the splits.
        stream: Fit a linear model to a Parquet file without holding it in memory. None does so from 100 million
            cells, unless ``model`` is "trees".
        distributed: Stream, and divide the rows among the ranks of torch.distributed's default group. Every rank
            makes the same call and gets the model, and rank 0 writes.
        out: A folder to write model.seawall and report.html into.
        log, progress: Called with each note on the data, and with each step of the work.
        **reading: Overrides of the reader's guesses.

    Returns:
        The chosen model, with ``summary`` (the JSON figures) and ``report``.
    """
    protect, seed = check_share("protect", protect), check_integer("seed", seed, at_least=0)
    check_choice("model", model, ("auto", *KINDS))
    chosen = _chosen_risk(risk, bool(subgroups), max_mean_increase)
    ranks = RowRanks.of_default_group() if distributed else ALONE
    outputs = [] if out is None or ranks.rank else [Path(out) / MODEL_NAME, Path(out) / REPORT_NAME]
    check_outputs(outputs, [table, test])

    named = {"target": target, "subgroups": subgroups, "drop": drop, "weight": weight, "time": time, "id": id}
    settings = {"protect": protect, "max_mean_increase": max_mean_increase, "random_state": seed % 2**32}
    request = Request(named, Reading.of(**reading), test, task, chosen, settings, seed)
    notes, progress = Notes(log), progress or (lambda _: None)
    if _is_same(table, test):
        notes("Warning: --test is the training table itself, so the figures flatter the model. Leave --test out.")
    long = _to_stream(table, request.reading, model, stream, distributed)
    if long is None:
        source, roles, selection, held, rows, training_rows = _train(table, request, model, notes, progress)
    else:
        source, roles, selection, held, rows, training_rows = train_in_parts(long, request, ranks, notes, progress)
    report = _compare(
        f"{roles.target} from {Path(source.name).name}", selection, held, protect, seed, chosen is None, notes
    )

    summary = {"format": JSON_FORMAT, "rows": rows, "task": held.task, **_figures(report, training_rows)}
    stored = StoredModel(
        selection.encoder, selection.robust, roles.target, held.classes, summary, defaults=source.defaults
    )
    ranks.gather(None)  # nothing is written unless every rank has come this far
    if outputs:
        write_atomically(dict(zip(outputs, (to_bytes(stored), page_of(report)), strict=True)))
    return FittedModel(stored, report)


def _is_same(table: Any, test: Any) -> bool:
    paths = all(isinstance(each, str | os.PathLike) and os.path.exists(each) for each in (table, test))
    return os.path.samefile(table, test) if paths else table is test


def _to_stream(table: Any, reading: Reading, model: str, stream: bool | None, distributed: bool) -> LongTable | None:
    if stream is not None and not isinstance(stream, bool):
        refuse("stream", "True, False or None", stream)
    if not (stream or distributed):
        long = None if stream is False or model == "trees" else LongTable.open(table, reading)
        return long if long and long.height * long.header.frame.width >= _STREAMED_CELLS else None
    asked, way_out = ("Several ranks need", "run one process") if distributed else ("--stream needs", "leave it out")
    if stream is False:
        raise InputError("Several ranks always stream. Leave out --no-stream, or run one process.")
    if model == "trees":
        raise InputError(f"{asked} a linear model, since trees are grown in memory. Use --model linear, or {way_out}.")
    long = LongTable.open(table, reading)
    if long is None:
        raise InputError(
            f"{asked} the path of one Parquet file, and {source_name(table)} is not that. Check the path, convert "
            f'the table, as polars.scan_csv("data.csv").sink_parquet("data.parquet") does, or {way_out}.'
        )
    return long


def _train(table: Any, request: Request, model: str, notes: Notes, progress: Log) -> Trained:
    source = notes.read(read_table(table, request.reading))
    roles = Roles.of(source, **request.roles)
    train, held = prepare(source, roles, request, notes)
    with notes.of_warnings():
        choice = choose(train, model=model, risk=request.risk, settings=request.settings, progress=progress)
        selection = fit_pair(train, choice, progress)
    return Trained(source, roles, selection, held, source.frame.height, len(train))


def _chosen_risk(risk: Risk | str | None, has_subgroups: bool, budget: float | None) -> Risk | None:
    if budget is not None:
        check_number("max_mean_increase", budget, at_least=0, advice="It is a fraction: use 0.1 for 10%.")
    if risk is None:
        return None
    if budget is not None:
        raise InputError("--max-mean-increase steers the search for a risk, and --risk replaces it. Leave one out.")
    chosen = parse_risk(risk) if isinstance(risk, str) else check_risk(risk)
    if chosen._uses_subgroups and not has_subgroups:
        raise InputError(f"{chosen!r} needs subgroups. Name their columns with --subgroups.")
    return chosen


def _compare(
    title: str, selection: Selection, held: Rows, protect: float, seed: int, searched: bool, notes: Notes
) -> Comparison:
    features = estimator_features(selection.encoder, selection.kind, held.features)

    def audit(estimator: Any) -> Audit:
        if held.classes is None:
            outcomes = of_numbers(held.y, estimator.predict(features))
        else:
            outcomes = of_probabilities(held.y, estimator.predict_proba(features))
        if not np.isfinite(outcomes.losses).all():
            raise InputError("The loss overflows on the held-out rows. Look for extreme values, or rescale the target.")
        return make_audit(outcomes, held.weights, held.subgroups, held.ids, held.features, protect=protect, seed=seed)

    ordinary, robust = selection.ordinary, selection.robust
    gaps = (ordinary.gap_, robust.gap_) if selection.kind == "linear" else None
    audits = audit(ordinary), audit(robust)
    return Comparison(title, *audits, selection.kind, robust.risk_, searched, gaps, selection.candidates, notes.lines)


def _figures(report: Comparison, training_rows: int) -> dict[str, Any]:
    gaps = report.gaps or (None, None)
    return {
        "model": report.model,
        "risk": repr(report.risk),
        **{
            name: audit.figures() | {"gap": gap}
            for (name, audit), gap in zip(report._models.items(), gaps, strict=True)
        },
        "verdict": report.verdict,
        "protect": report.robust.protect,
        "training_rows": training_rows,
        "test_rows": report.robust.rows,
    }
