"""From a table to a model and its held-out evidence."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from seawall._core import (
    InputError,
    check_integer,
    check_number,
    check_outputs,
    check_share,
    errors_for_caller,
    for_caller,
    time_share,
)
from seawall._core import time_limit as limited_to
from seawall._core.ranks import ALONE, RowRanks
from seawall._core.scores import Objective
from seawall.estimators.search import check_budget
from seawall.risks import Risk, check_risk, parse_risk
from seawall.tables import ReadOptions
from seawall.tabular.fit._errors import for_deployment
from seawall.tabular.fit._evidence import compare, summary_of
from seawall.tabular.fit._models import fit_pair
from seawall.tabular.folder import fit_outputs
from seawall.tabular.notes import Log, Notes
from seawall.tabular.predict import FittedModel
from seawall.tabular.rows import Roles
from seawall.tabular.selection import FitSpec, choose, chosen_again, in_memory_training
from seawall.tabular.streamed import streamed_training, table_to_stream

_SEARCH_TIME, _FIT_TIME = 0.6, 0.7  # of what is left of a time limit


@errors_for_caller()
def fit_table(
    table: Any,
    *,
    target: str,
    subgroups: str | Sequence[str] | Sequence[Sequence[str]] | None = None,
    blind: bool = False,
    protect: float = 0.1,
    risk: Risk | str | None = None,
    model: str = "auto",
    drop: str | Sequence[str] | None = None,
    weight: str | None = None,
    time: str | None = None,
    id: str | None = None,
    domain: str | None = None,
    test: Any = None,
    task: str = "auto",
    objective: str | None = None,
    max_mean_increase: float | None = None,
    refit: bool = False,
    time_limit: float | None = None,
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
        subgroups: Columns whose crossed levels are protected, or a list of such families. With the target among them,
            a classifier's worst error rate is protected, and otherwise the worst loss.
        blind: Keep the subgroups' columns out of the model, so that it decides without them.
        protect: The share of the rows to protect when there are no subgroups, and the tail that is reported.
        risk: Fit this risk, such as ``CVaR(tail=0.2)`` or ``"chi2:penalty=1"``, and search for no other.
        model: "linear", "trees", or "auto" for the better of the two or their average.
        drop: Columns not to learn from.
        weight: A column of sample weights.
        time: A column of dates or numbers. The latest rows are tested on, in the search too.
        id: A column whose entities stay on one side of every split.
        domain: A column of places, sources or the like. It is no feature, and the loss on a left-out one is reported.
        test: A second table to test on, in place of holding rows out.
        task: "classification" or "regression". "auto" takes text and two-valued targets as classes.
        objective: A quantity's loss, in place of "squared": "absolute", "pinball:quantile=0.9", "poisson", "gamma" or
            "tweedie:power=1.5".
        max_mean_increase: As in `RobustnessSearchCV`.
        refit: After measuring the chosen model, train it again on all rows, and return that one.
        time_limit: Seconds, after which the search and the fits stop with the best model so far. Reading the table and
            measuring the model always finish.
        seed: Chooses the splits.
        stream: Fit a linear model to a Parquet file, folder or glob without holding it in memory. None does so from
            100 million cells, unless ``model`` is "trees".
        distributed: Stream, and divide the rows among the ranks of torch.distributed's default group. Every rank
            makes the same call and gets the model, and rank 0 writes.
        out: A folder to write model.seawall and report.html into.
        log, progress: Called with each note on the data, and with each step of the work.
        **reading: Overrides of the reader's guesses.

    Returns:
        The chosen model, with ``summary`` (the JSON figures) and ``report``.

    Examples:
        >>> table = {"x": list(range(100)), "y": [2 * x + x % 3 for x in range(100)]}
        >>> model = fit_table(table, target="y", model="linear", risk="mean")
        >>> model.summary["task"], model.summary["test_rows"]
        ('regression', 25)
    """
    spec = FitSpec(
        table=table,
        test=test,
        reading=ReadOptions.of(**reading),
        roles=Roles.named(target, subgroups, drop, weight=weight, time=time, id=id, domain=domain, blind=bool(blind)),
        task=task,
        objective=None if objective is None else Objective.parse(objective),
        model=model,
        risk=None if risk is None else parse_risk(risk) if isinstance(risk, str) else check_risk(risk),
        protect=check_share("protect", protect),
        max_mean_increase=check_budget(max_mean_increase),
        seed=check_integer("seed", seed, at_least=0),
        refit=bool(refit),
        stream=stream,
        ranks=RowRanks.of_default_group() if distributed else None,
        notes=Notes(log),
        progress=lambda line: progress(for_caller(line)) if progress else None,
    )
    ranks = spec.ranks or ALONE
    outputs = [] if out is None or ranks.rank else fit_outputs(Path(out))
    check_outputs(outputs, [table, test])
    if time_limit is not None:
        check_number("time_limit", time_limit, above=0, advice="It is in seconds: try 60.")
        if distributed:
            raise InputError("Ranks must stop at the same step, so they take no --time-limit. Leave it out.")
    with limited_to(time_limit) as limit:
        fitted = _fit(spec, limit.stops)
    ranks.gather(None)  # nothing is written unless every rank has come this far
    if outputs:
        fitted._write(*outputs)
    return fitted


def _fit(spec: FitSpec, stops: list[float]) -> FittedModel:
    if _is_same(spec.table, spec.test):
        spec.notes("Warning: --test is the training table itself, so the figures flatter the model. Leave --test out.")
    long = table_to_stream(spec)
    rows = nullcontext(in_memory_training(spec)) if long is None else streamed_training(long, spec)
    with rows as training, spec.notes.of_warnings():
        # Every rank searches, so that none waits long enough to seem dead. One result then holds for all.
        with time_share(_SEARCH_TIME / (1 + spec.refit)):
            choice = training.ranks.gather(choose(training, spec))[0]
        with time_share(_FIT_TIME / (1 + 2 * spec.refit)):
            ordinary, robust = fit_pair(training, choice, spec)
        if stops:
            spec.notes("The time limit cut the work short. With more time, the model may be better.")
        held = training.held if spec.test is None else None
        stored = robust.stored if spec.refit else for_deployment(robust.stored, training, choice, held, spec.seed)
        report = compare(ordinary, robust, choice, training, spec, is_cut_short=bool(stops))
        summary = summary_of(report, choice, training, spec)
        if spec.refit:
            with training.on_all_rows() as everything:
                with time_share(_SEARCH_TIME):
                    choice = training.ranks.gather(chosen_again(choice, everything, spec))[0]
                stored = for_deployment(
                    fit_pair(everything, choice, spec)[1].stored, everything, choice, None, spec.seed
                )
                spec.notes(
                    f"The saved model was trained again on all {everything.rows:,} rows. The figures are from before."
                )
    return FittedModel(replace(stored, summary=summary), report)


def _is_same(table: Any, test: Any) -> bool:
    paths = all(isinstance(each, str | os.PathLike) and os.path.exists(each) for each in (table, test))
    return os.path.samefile(table, test) if paths else table is test
