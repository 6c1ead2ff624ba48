"""From two tables to a report of their shift."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, check_integer, errors_for_caller, listed, refuse
from seawall.evaluation.shift import LEAST_OVERLAP, Overlap, column_shift
from seawall.report import Shift
from seawall.tables import ReadOptions, Table
from seawall.tabular.notes import Log, Notes
from seawall.tabular.predict import TableModel, load
from seawall.tabular.rows import find_listed, labelled_rows
from seawall.tabular.shift._cost import cost_of
from seawall.tabular.shift._samples import FEWEST_ROWS, Samples, read_samples
from seawall.tabular.shift._telling import told_apart

_FEW_ROWS = 200
_FALSE_ALARMS = 0.005  # of each of the two tests: of the columns, and of the classifier


@errors_for_caller()
def shift(
    reference: Any,
    new: Any,
    *,
    model: TableModel | str | os.PathLike[str] | None = None,
    target: str | None = None,
    drop: str | Sequence[str] | None = None,
    sample: int | None = None,
    seed: int = 0,
    log: Log | None = None,
    **reading: Any,
) -> Shift:
    """Whether a new table differs from an earlier one, in which columns, and what that costs a model.

    Args:
        reference, new: Paths or frames.
        model: A `TableModel` or its file. Its features are compared, and its loss on the new rows is forecast.
        target: The column of labels. A model finds its own, if the new table has it. Some rows may be unlabelled.
        drop: Columns not to compare.
        sample: Draw this many of the new rows at random, to be labelled, as the result's ``sample``.
        seed: Chooses that sample, and those of large tables.
        log: Called with each note on the data.
        **reading: Overrides of the reader's guesses, for both tables.

    Examples:
        >>> old = np.random.default_rng(0).normal(size=500)
        >>> shift({"x": old}, {"x": old + 1}).shifted
        True
    """
    notes, rng = Notes(log), np.random.default_rng(check_integer("seed", seed, at_least=0))
    sample = None if sample is None else check_integer("sample", sample, at_least=1)
    if not isinstance(model, TableModel | str | os.PathLike | None):
        refuse("model", "a TableModel or the path of a model file", type(model).__name__, "fit_table gives one.")
    stored = None if model is None else (model if isinstance(model, TableModel) else load(model))._stored
    dropped = [drop] if isinstance(drop, str) else drop or ()
    tables = read_samples(reference, new, stored, target, dropped, sample, ReadOptions.of(**reading), rng, notes)
    # A model needs its dropped columns, so they were read.
    ignored = () if stored is None else find_listed(Table(tables.old, "The model"), dropped, "--drop")
    names = [name for name in tables.old.columns if name in tables.new.columns]
    features = [name for name in names if name != tables.target and name not in ignored]
    dates = [name for name in features if tables.old[name].dtype.is_temporal()]
    if dates:
        notes(f"Later rows have later dates, so {listed(dates)} count towards neither the alarm nor the overlap.")
    told = [name for name in features if name not in dates]
    if not told:
        raise InputError(
            "The two tables share no column to compare, other than dates and the target. Check their names."
        )
    pairs = [(tables.old[name], tables.new[name]) for name in features]
    if tables.target in names and tables.labelled is not None and tables.old[tables.target].count():
        pairs.append((tables.old[tables.target].drop_nulls(), tables.labelled[tables.target]))
    columns = sorted(
        (column_shift(*pair, _FALSE_ALARMS / len(pairs)) for pair in pairs), key=lambda each: -each.distance
    )
    chosen = pl.selectors.by_name(told)
    overlap = told_apart(tables.old.select(chosen), tables.new.select(chosen))
    shifted = overlap.chance < _FALSE_ALARMS or any(each.shifted and each.name not in dates for each in columns)
    # No two tables overlap by more than one of their columns does, and on few rows the classifier misses that.
    share = min(overlap.share, *(1 - each.distance * each.shifted for each in columns if each.name in told))
    if min(tables.rows) < _FEW_ROWS:
        notes(
            f"With {min(tables.rows)} rows, only a large shift shows, and the overlap and the worst case are too "
            "hopeful."
        )
    cost = None
    if stored is not None:
        labelled = None
        if tables.labelled is not None:
            labelled = (
                labelled_rows(stored, tables.labelled, "The new table"),
                _odds(tables, tables.labelled, told, overlap),
            )
        cost = cost_of(stored, tables.old, tables.new, overlap if share >= LEAST_OVERLAP else None, labelled, notes)
    return Shift(tables.rows, shifted, share, columns, cost, tables.drawn, notes.lines, overlap)


def _odds(tables: Samples, labelled: pl.DataFrame, told: list[str], overlap: Overlap) -> np.ndarray:
    """The labelled rows' log-odds of being new."""
    if labelled is tables.new:
        return overlap.new
    if len(labelled) < FEWEST_ROWS:
        return np.zeros(len(labelled))
    return told_apart(*(each.select(pl.selectors.by_name(told)) for each in (tables.old, labelled))).new
