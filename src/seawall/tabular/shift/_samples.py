"""Reading the two tables, and keeping a sample of each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seawall._core import InputError, counted, listed
from seawall.storage import StoredModel
from seawall.tables import (
    ReadOptions,
    RowSampler,
    Table,
    align_labels,
    cells_as_written,
    match_names,
    read_new_table,
    read_table,
    screen_columns,
)
from seawall.tabular.notes import Notes
from seawall.tabular.rows import find_listed, read_for_model, row_keys, without_repeats

FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 10, 50_000, 10_000_000


class Samples(NamedTuple):
    """Samples in random order, of the compared columns and any target."""

    old: pl.DataFrame
    new: pl.DataFrame
    labelled: pl.DataFrame | None  # of the new rows
    target: str | None
    rows: tuple[int, int]
    drawn: pl.DataFrame | None


def read_samples(
    reference: Any,
    new: Any,
    model: StoredModel | None,
    target: str | None,
    drop: Sequence[str],
    sample: int | None,
    reading: ReadOptions,
    rng: Any,
    notes: Notes,
) -> Samples:
    """One table at a time, and of a long file only a sample."""
    earlier, later = (
        RowSampler(rng),
        RowSampler(rng, partial(_by_label, target or (model.target if model else None)), by_missing=True),
    )
    first = (
        read_table(reference, reading, target=target, drop=drop, draw=earlier)
        if model is None
        else read_for_model(model, reference, reading, None, earlier)[0]
    )
    old, count, keys = _drawn(first, first.frame, rng), earlier.height, None
    if model is None:
        target = None if target is None else first.find(target, "--target")
        unused = {target, *first.index_columns, *find_listed(first, drop, "--drop")}
        names = [name for name in old.columns if name not in unused]
        useful = screen_columns(old.select(pl.selectors.by_name(names)), keep=first.declared)[0] if names else []
        # A column that was constant or empty can still shift. An identifier cannot but do so.
        kept = [name for name in names if name in useful or (old[name].n_unique() == 1 and old[name].count())]
        if aside := [name for name in names if name not in kept]:
            notes(f"Set aside {listed(aside)}, as identifiers or as empty; naming one in --types keeps it.")
        old = old.select(pl.selectors.by_name([*kept, *filter(None, [target])]))
    elif model.target in old.columns:
        keys = row_keys(first.frame)
    first = replace(first, frame=old)
    for line in first.notes:
        notes(line.after(f"{first.name}: "))
    if model is None:
        second, cells = read_new_table(
            new, reading, types=first.types, trained=first.read_options, optional=old.columns, target=target, draw=later
        )
        if absent := [name for name in old.columns if name not in second.frame.columns and name != target]:
            notes(f"Warning: The new table lacks {listed(absent)}.")
        second = align_labels(second, first)
    else:
        (second, cells), target = read_for_model(model, new, reading, target, later), model.target
    for line in second.notes:
        notes(line.after(f"{second.name}: "))
    drawn, frame = None, second.frame
    if sample is not None:
        drawn = cells_as_written(cells[np.sort(rng.permutation(np.flatnonzero(later.is_uniform))[:sample])])
        if target is not None and target not in frame.columns:
            drawn = drawn.with_columns(pl.lit(None, pl.String).alias(target))
    fresh, labelled = _drawn(second, frame if later.weights is None else frame.filter(later.is_uniform), rng), None
    if target is not None and target in frame.columns and frame[target].count():
        own = without_repeats(
            frame.filter(frame[target].is_not_null()) if frame[target].has_nulls() else frame, keys, notes
        )
        labelled = fresh if len(own) == len(frame) else _shuffled(own, rng) if len(own) else None
    return Samples(old, fresh, labelled, target, (count, later.height), drawn)


def _by_label(target: str | None, header: Table) -> list[list[str]]:
    """A long table's few labelled rows are all kept."""
    names = match_names([target] if target else [], header.frame.columns).values()
    return [[name] for name in names]


def _drawn(table: Table, frame: pl.DataFrame, rng: Any) -> pl.DataFrame:
    if frame.height < FEWEST_ROWS:
        raise InputError(
            f"{table.name} has {counted(frame.height, 'row')}, and a comparison needs at least {FEWEST_ROWS}."
        )
    return _shuffled(frame, rng)


def _shuffled(frame: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    return frame[rng.permutation(frame.height)[: max(min(_MOST_ROWS, _MOST_CELLS // frame.width), FEWEST_ROWS)]]
