"""From a stored model and a labelled table to a corrected model, with the evidence."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError
from seawall.estimators.deployed import Correction, Errors, Spread, terms_of
from seawall.estimators.scores import SideTrees, output_count, raw_scores_of
from seawall.evaluation import Sample, estimate, paired_gain
from seawall.report import Adaptation
from seawall.risks import Mean
from seawall.storage import Frequencies, StoredModel, spreads
from seawall.tables import Profile, ReadOptions, Strays
from seawall.tabular.adapt._linear import linear_change
from seawall.tabular.adapt._residuals import Residuals
from seawall.tabular.adapt._trees import averaged, tree_change
from seawall.tabular.notes import Notes
from seawall.tabular.rows import (
    Rows,
    labelled_rows,
    read_for_model,
    row_keys,
    sampled,
    warn_if_flattered,
    with_errors,
    without_repeats,
)
from seawall.tabular.selection import copy_groups

_FEWEST_LABELS, _MOST_LABELS, _MOST_OLD_ROWS = 20, 20_000, 2000


def adapt_model(
    model: StoredModel, labelled: Any, reference: Any, reading: ReadOptions, notes: Notes
) -> tuple[StoredModel, Adaptation]:
    rows, old = _read(model, labelled, reference, reading, notes)
    if model.objective.never_negative and rows.y.min() < 0:
        notes("Some labels are negative, so predictions are no longer cut at 0.")
        model = model.with_stages(objective := model.objective._replace(never_negative=False))
        rows, old = replace(rows, objective=objective), old and replace(old, objective=objective)
    new = _residuals(model, rows)
    correction, left_out = _correction(model, new, None if old is None else _residuals(model, old))
    before, after = Sample(new.losses(0.0)), Sample(new.losses(left_out))
    loss_before = estimate(before, Mean())
    warn_if_flattered(model, loss_before, notes)
    _note_doubts(model, rows, after.losses, notes)
    gain = paired_gain(before, after, Mean())
    is_changed = gain.value > 0
    if not is_changed:
        left_out, after = 0 * left_out, before
    chances = rows.outputs(new.scores + left_out)
    adapted = model
    if is_changed:
        adapted = model.with_stages(replace(correction, rebalancing=_rebalancing(model, rows, chances, notes)))
        adapted = adapted.with_stages(*[Frequencies(None)] * (not model.every(Frequencies)))
    # Each row's output under the protection, as if its label had been left out.
    own = model.corrected(model.scores(rows.features), rows.features) + left_out
    own += _last_rebalancing(adapted) - _last_rebalancing(model)
    outputs = adapted.outputs_of(adapted.adjusted(own, rows.features))
    adapted = _with_fresh_errors(adapted, rows, outputs, chances)
    adapted = adapted.with_stages(*(profile.widened(rows.features) for profile in model.every(Profile)))
    name = rows.outcomes(chances).loss_name
    report = Adaptation(
        model.target,
        len(rows),
        name,
        loss_before,
        estimate(after, Mean()),
        gain.is_real,
        is_changed,
        notes.lines,
    )
    history = model.summary.get("adapted")
    summary = model.summary | {"adapted": [*(history if isinstance(history, list) else ()), report.to_dict()]}
    return replace(adapted, summary=summary), report


def _read(
    model: StoredModel, labelled: Any, reference: Any, reading: ReadOptions, notes: Notes
) -> tuple[Rows, Rows | None]:
    old, keys = None, None
    if reference is not None:
        table = read_for_model(model, reference, reading, model.target)[0]
        old, keys = sampled(labelled_rows(model, table.frame, table.name), _MOST_OLD_ROWS, 0), row_keys(table.frame)
    table = notes.read(read_for_model(model, labelled, reading, model.target)[0])
    rows = labelled_rows(model, without_repeats(table.frame, keys, notes), table.name)
    labels = pl.Series("\0target", rows.y)
    if len(rows) and (copies := copy_groups(rows.features.with_columns(labels))) is not None:
        notes(f"Left out {len(rows) - copies.max() - 1:,} labelled rows that repeat earlier ones.")
        rows = rows.take(np.sort(np.unique(copies, return_index=True)[1]))
    if len(rows) < _FEWEST_LABELS:
        raise InputError(
            f"{table.name} has {len(rows)} new rows with a value in {model.target!r}, and at least {_FEWEST_LABELS} "
            "are needed. Label more: 200, drawn at random, is a good number."
        )
    if len(rows) > _MOST_LABELS:
        notes(f"Used {_MOST_LABELS:,} of the {len(rows):,} labelled rows. With so many, a new fit may do better.")
    return sampled(rows, _MOST_LABELS, 0), old if old is None or len(old) else None


def _note_doubts(model: StoredModel, rows: Rows, losses: np.ndarray, notes: Notes) -> None:
    for strays in map(Strays, model.every(Profile)):
        strays.add(rows.features)
        for line in strays.notes():
            notes(line)
    if not np.ptp(rows.y):
        notes("Warning: All the labels are the same. Check that the rows were drawn at random, or label more.")
    elif rows.classes is None and losses.max() > losses.sum() / 2:
        notes(
            f"Warning: One row, labelled {rows.y[losses.argmax()]:g}, has {losses.max() / losses.sum():.0%} of the "
            "loss. Check it."
        )


def _residuals(model: StoredModel, rows: Rows) -> Residuals:
    ordinary = model.ordinary()
    with np.errstate(all="ignore"):
        residuals = Residuals(rows, ordinary.corrected(ordinary.scores(rows.features), rows.features))
        if not np.isfinite(residuals.losses(0.0)).all():
            raise InputError("The loss overflows on the labelled rows. Look for extreme values.")
    return residuals


def _correction(model: StoredModel, new: Residuals, old: Residuals | None) -> tuple[Correction, np.ndarray]:
    """An average of no change, a linear one and trees, and its left-out values."""
    terms, outputs = terms_of(new.scores, new.rows.features, model.encoder), new.scores.shape[1]
    linear = linear_change(new, terms)
    trees = [tree_change(new, each, model.encoder) for each in [None, *[old] * (old is not None)]]
    changes = [np.zeros(new.scores.shape), linear.left_out, *(each.left_out for each in trees)]
    shares = new.shares(changes)
    width = len(model.encoder.categorical_for_trees) + outputs + 1
    forest = SideTrees.from_stored(averaged(trees, shares[2:], outputs), width, outputs)
    correction = Correction(np.stack([terms.min(0), terms.max(0)]), shares[1] * linear.coef, forest, np.zeros(outputs))
    return correction, np.tensordot(shares, changes, 1)


def _rebalancing(model: StoredModel, rows: Rows, chances: np.ndarray, notes: Notes) -> np.ndarray:
    """Subgroups that are split by class are protected in rates that do not depend on the base rates."""
    profiles, is_protected = model.every(Profile), str(model.summary["risk"]).startswith("WorstSubgroup")
    if is_protected and not profiles:
        kept = "Its classes stay balanced; for more" if rows.classes else "That protection may be lost; to keep it"
        notes(f"Warning: This model's file does not record the subgroups that it protects. {kept}, fit it again.")
    families = model.summary.get("subgroups") if profiles else [[model.target]]
    if rows.classes is None or not is_protected or not any(model.target in each for each in families or ()):
        return np.zeros(output_count(len(rows.classes or ())))
    if not np.ptp(rows.y):
        raise InputError(
            f"Every labelled row is {rows.classes[rows.y[0]]!r}, so the protection of the other classes cannot be "
            "kept. Label more rows, drawn at random."
        )
    count = len(rows.classes)
    before = np.array(profiles[0].base_rates) if profiles else np.full(count, 1 / count)
    return np.asarray(raw_scores_of(np.log(before / np.maximum(chances.mean(0), 1e-12))[None])[0])


def _last_rebalancing(model: StoredModel) -> np.ndarray | float:
    return next((each.rebalancing for each in reversed(model.every(Correction))), 0.0)


def _with_fresh_errors(model: StoredModel, rows: Rows, outputs: np.ndarray, chances: np.ndarray) -> StoredModel:
    old = next(iter(model.every(Errors)), None)
    spread, grouping = (Spread(), None) if old is None else (old.spread, old.grouping)
    if spread.trees is not None:  # the old pattern of errors is kept as far as it narrows the intervals

        def width(option: Spread) -> float:
            sizes = spreads(model, option, rows.features, outputs)
            return float(np.mean(np.quantile(np.abs(rows.y - outputs[:, 0]) / sizes, [0.8, 0.9, 0.95])) * sizes.mean())

        spread = min((replace(spread, power=power) for power in (1.0, 0.5, 0.0)), key=width)
    if grouping is not None:
        target = rows.y if rows.classes is None else np.array(rows.classes, dtype=object)[rows.y]
        columns = {**model.inputs(rows.features, grouping.attributes).columns, model.target: target}
        grouping = grouping if grouping.attributes.keys() <= columns.keys() else None
        rows = replace(rows, subgroups=None if grouping is None else grouping.membership(columns))
    return with_errors(model, spread, rows, outputs, chances, grouping)
