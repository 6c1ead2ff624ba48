"""From two tables to a report of their shift."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, Log, Notes, Option, check_integer, listed
from seawall.evaluation.shift import (
    LEAST_OVERLAP,
    ColumnShift,
    Overlap,
    classify_domains,
    classify_texts,
    column_shift,
    discriminate_linearly,
    text_shift,
)
from seawall.report import Shift
from seawall.tables import ReadOptions, Table, word_counts
from seawall.tabular.model import Model
from seawall.tabular.predict import TableModel, saved_model
from seawall.tabular.rows import find_listed
from seawall.tabular.shift._cost import cost_of
from seawall.tabular.shift._embeddings import embedding_tables, is_matrix
from seawall.tabular.shift._samples import FEWEST_ROWS, SampleReader, Samples, WeightedRows

_FEW_ROWS = 200  # on fewer, the domain classifier learns little
_FALSE_ALARMS = 0.005  # of each of the two tests: of the columns, and of the classifier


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
        reference, new: Paths or frames; or arrays or tensors shaped (rows, columns), such as embeddings.
        model: A `TableModel` or its file. Its features are compared, and its loss on the new rows is forecast.
        target: The column of labels. A model finds its own, if the new table has it. Some rows may be unlabelled.
        drop: Columns not to compare.
        sample: Draw this many of the new rows at random, to be labelled, as the result's ``sample``.
        seed: Chooses that sample, and those of large tables.
        log: Called with each note on the data. Without it, a note that puts the result in doubt is a `DataWarning`.
        **reading: Overrides of the reader's guesses, for both tables.

    Returns:
        A report with ``verdict``, ``shifted``, ``overlap``, ``columns``, ``forecast`` and ``to_dict()``.

    Examples:
        >>> old = np.random.default_rng(0).normal(size=500)
        >>> shift({"x": old}, {"x": old + 1}).shifted
        True
    """
    notes, rng = Notes(log), np.random.default_rng(check_integer("seed", seed, at_least=0))
    sample = None if sample is None else check_integer("sample", sample, at_least=1)
    saved, dropped = None if model is None else saved_model(model), [drop] if isinstance(drop, str) else drop or ()
    are_embeddings = is_matrix(reference) or is_matrix(new)
    if are_embeddings:
        reference, new = embedding_tables(reference, new, has_model=saved is not None)
    tables = SampleReader(saved, ReadOptions.of(**reading), rng, notes).read(reference, new, target, dropped, sample)
    features = _compared_features(tables, saved, dropped, notes)
    undated = _without_dates(features, tables.old.frame, notes)
    texts = [name for name in features if name in tables.texts]
    by_terms = {name: classify_texts(tables.old.column(name), tables.new.column(name)) for name in texts}
    columns = _column_shifts(tables, features, by_terms)
    overlap = _overlap(tables.old, tables.new, undated, texts)
    p_value = overlap.p_value  # each column of text has its own test
    overlap = min([overlap, *by_terms.values()], key=lambda each: each.share)
    if are_embeddings:
        linear = discriminate_linearly(*(each.frame.select(undated).to_numpy() for each in (tables.old, tables.new)))
        p_value = 2 * min(p_value, linear.p_value)
        overlap = min(overlap, linear, key=lambda each: each.share)
    moved = [each for each in columns if each.shifted and (each.name in undated or each.name == tables.target)]
    # No two tables overlap by more than one of their columns does, and on few rows the classifier misses that.
    share = min([overlap.share, *(1 - each.distance for each in moved if each.name in undated)])
    if min(tables.rows) < _FEW_ROWS:
        notes(
            f"With {min(tables.rows)} rows, only a large shift shows, and the overlap and the worst case are too "
            "hopeful."
        )
    cost = None
    if saved is not None:
        odds = _labelled_log_odds(tables, undated, overlap)
        cost = cost_of(saved, tables, overlap if share >= LEAST_OVERLAP else None, odds, notes)
    differs, predicted = p_value < _FALSE_ALARMS or bool(moved), None if saved is None else saved.target
    return Shift(tables.rows, differs, share, columns, cost, tables.to_label, notes.lines, overlap, predicted)


def _compared_features(tables: Samples, model: Model | None, drop: Sequence[str], notes: Notes) -> list[str]:
    names = [name for name in tables.old.frame.columns if name in tables.new.frame.columns and name != tables.target]
    if model is None:
        return names
    ignored = find_listed(Table(tables.old.frame, "The model"), drop, Option("drop"))  # the model needed them read
    notes.forget_columns(ignored)
    return [name for name in names if name in model.encoder.features and name not in ignored]


def _without_dates(features: list[str], frame: pl.DataFrame, notes: Notes) -> list[str]:
    dates = [name for name in features if frame[name].dtype.is_temporal()]
    if dates:
        notes(f"Later rows have later dates, so the alarm and the overlap leave out {listed(dates)}.")
    if len(dates) == len(features):
        raise InputError(
            "The two tables share no column to compare, other than dates and the target. Check their names."
        )
    return [name for name in features if name not in dates]


def _column_shifts(tables: Samples, features: list[str], by_terms: Mapping[str, Overlap]) -> list[ColumnShift]:
    pairs = [(tables.old.column(name), tables.new.column(name)) for name in features]
    if tables.target is not None and tables.labelled is not None and tables.target in tables.old.frame.columns:
        has_label = tables.old.frame[tables.target].is_not_null().to_numpy()
        if has_label.any():
            pairs.append((tables.old.where(has_label).column(tables.target), tables.labelled.column(tables.target)))
    significance, shifts = _FALSE_ALARMS / len(pairs), []
    for old, new in pairs:
        if old.cells.name in by_terms:
            shifts.append(text_shift(old, new, by_terms[old.cells.name], significance))
        else:
            shifts.append(column_shift(old, new, significance))
    return sorted(shifts, key=lambda each: -each.distance)


def _overlap(old: WeightedRows, new: WeightedRows, names: list[str], texts: Collection[str]) -> Overlap:
    """Of free text, this classifier reads only the length."""
    old_frame, new_frame = (
        pl.DataFrame([word_counts(side.frame[name]) if name in texts else side.frame[name] for name in names])
        for side in (old, new)
    )
    return classify_domains(old_frame, new_frame, old.base, new.base)


def _labelled_log_odds(tables: Samples, names: list[str], overlap: Overlap) -> np.ndarray:
    """The labelled rows' log-odds of being new."""
    if tables.labelled is None:
        return np.empty(0)
    if tables.labelled.frame is tables.new.frame:
        return overlap.new
    if tables.labelled.frame.height < FEWEST_ROWS:
        return np.zeros(tables.labelled.frame.height)
    return _overlap(tables.old, tables.labelled, names, tables.texts).new
