"""From a table to a model and its held-out evidence."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from seawall._core import check_integer, check_outputs, check_share, write_atomically
from seawall._core.ranks import ALONE, RowRanks
from seawall.models.kinds import ModelKind
from seawall.models.search import check_budget
from seawall.report import REPORT_NAME, Comparison, page_of
from seawall.risks import Risk, check_risk, parse_risk
from seawall.storage import Predictor, StoredModel, to_bytes
from seawall.tables import Reading
from seawall.workflow.fit._evidence import Fitted, compare, summary_of
from seawall.workflow.predict import TableModel
from seawall.workflow.rows import Log, Notes, Roles
from seawall.workflow.selection import FitSpec, Training, choose, in_memory_training
from seawall.workflow.streamed import streamed_training, table_to_stream

MODEL_NAME = "model.seawall"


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
    spec = FitSpec(
        table=table,
        test=test,
        reading=Reading.of(**reading),
        roles=Roles.named(target, subgroups, drop, weight=weight, time=time, id=id),
        task=task,
        model=model,
        risk=None if risk is None else parse_risk(risk) if isinstance(risk, str) else check_risk(risk),
        protect=check_share("protect", protect),
        max_mean_increase=check_budget(max_mean_increase),
        seed=check_integer("seed", seed, at_least=0),
        stream=stream,
        ranks=RowRanks.of_default_group() if distributed else None,
        notes=Notes(log),
        progress=progress or (lambda _: None),
    )
    ranks = spec.ranks or ALONE
    outputs = [] if out is None or ranks.rank else [Path(out) / MODEL_NAME, Path(out) / REPORT_NAME]
    check_outputs(outputs, [table, test])
    fitted = _fit(spec)
    ranks.gather(None)  # nothing is written unless every rank has come this far
    if outputs:
        write_atomically(dict(zip(outputs, (to_bytes(fitted._stored), page_of(fitted.report)), strict=True)))
    return fitted


def _fit(spec: FitSpec) -> FittedModel:
    if _is_same(spec.table, spec.test):
        spec.notes("Warning: --test is the training table itself, so the figures flatter the model. Leave --test out.")
    long = table_to_stream(spec)
    rows = nullcontext(in_memory_training(spec)) if long is None else streamed_training(long, spec)
    with rows as training, spec.notes.of_warnings():
        # Every rank searches, so that none waits long enough to seem dead. One result then holds for all.
        choice = training.ranks.gather(choose(training.sample, spec.kinds(streamed=training.is_streamed), spec))[0]
        ordinary = _fit_one(training, choice.kind, choice.ordinary, spec)
        robust = ordinary if choice.robust == choice.ordinary else _fit_one(training, choice.kind, choice.robust, spec)
    report = compare(ordinary, robust, choice, training, spec)
    return FittedModel(replace(robust.stored, summary=summary_of(report, training)), report)


def _fit_one(training: Training, kind: ModelKind, params: dict[str, Any], spec: FitSpec) -> Fitted:
    spec.progress(f"Fitting {kind.name}, {params['risk']!r}, on {training.rows:,} rows")
    estimator, (source, roles, *_), classes = training.fit(kind, params), training.prepared, training.sample.classes
    stages = source.defaults, training.encoder, Predictor.of(kind, kind.arrays(estimator), training.encoder, classes)
    return Fitted(StoredModel(stages, roles.target, classes, {}), estimator.risk_, getattr(estimator, "gap_", None))


def _is_same(table: Any, test: Any) -> bool:
    paths = all(isinstance(each, str | os.PathLike) and os.path.exists(each) for each in (table, test))
    return os.path.samefile(table, test) if paths else table is test
