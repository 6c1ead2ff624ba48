"""A later table's rows, as a stored model takes them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seawall._core import InputError, quoted
from seawall.estimators.deployed import Errors
from seawall.evaluation import Estimate
from seawall.storage import StoredModel
from seawall.tables import Category, ReadOptions, RowSampler, Table, match_labels, read_new_table, type_name
from seawall.tabular.notes import Log
from seawall.tabular.rows._rows import Rows

_CHANCE_REPEATS = 0.2  # a table with more repeats than this has few distinct rows, and a repeat shows nothing
_FLATTERING = 0.7


def read_for_model(
    model: StoredModel, source: Any, reading: ReadOptions, target: str | None, draw: RowSampler | None = None
) -> tuple[Table, pl.DataFrame]:
    """The features and any target, under the model's name for it; and all the cells. A ``target`` must be there."""
    name = model.target if target is None else target
    if name in model.encoder.features:
        raise InputError(
            f"The model reads {quoted(name)} as a feature, so it cannot be --target. Its own is {quoted(model.target)}."
        )
    kind = "number" if model.classes is None or not isinstance(model.classes[0], str) else "text"
    types, optional = model.encoder.types | {name: kind}, [name] * (target is None)
    table, cells = read_new_table(
        source, reading, types=types, trained=model.read_options, optional=optional, target=name, draw=draw
    )
    if not table.frame.height:
        raise InputError(f"{table.name} has no rows. Give a table with some.")
    frame = table.frame.rename({name: model.target}, strict=False)
    known = {
        key: each.levels
        for key, each in model.encoder.features.items()
        if isinstance(each, Category) and not each.exact
    }
    known |= {model.target: model.classes or []} if kind == "text" and model.target in frame.columns else {}
    for key, labels in known.items():  # as the model spells them
        matches = match_labels(
            frame[key].drop_nulls().unique().to_list(), [each for each in labels if each is not None]
        )
        frame = frame.with_columns(frame[key].replace({old: new for old, new in matches.items() if old != new}))
    return replace(table, frame=frame), cells


def labelled_rows(model: StoredModel, frame: pl.DataFrame, name: str) -> Rows:
    """Those of a table from `read_for_model` that have a target."""
    frame = frame.filter(frame[model.target].is_not_null())
    features, target = frame.select(pl.selectors.by_name(model.encoder.features)), frame[model.target]
    if model.classes is None:
        y = target.cast(pl.Float64).to_numpy()
        if len(y):
            model.objective.check_targets(y)
        return Rows(features, y, None, objective=model.objective)
    labels = target.unique().to_list()
    for label in (each for each in labels if each not in model.classes):
        raise InputError(
            f"{name} has the class {label!r}, but the model's are {model.classes[:12]}. Spell them alike, or fit a "
            "new model."
        )
    codes = target.replace_strict(labels, [model.classes.index(each) for each in labels], return_dtype=pl.Int64)
    return Rows(features, codes.to_numpy(), model.classes)


def row_keys(frame: pl.DataFrame) -> np.ndarray | None:
    """A hash of each row, whatever its numbers' types. None if rows repeat so often that chance explains it."""
    keys = _keys(frame)
    return keys if len(np.unique(keys)) >= (1 - _CHANCE_REPEATS) * len(keys) else None


def without_repeats(frame: pl.DataFrame, earlier: np.ndarray | None, log: Log) -> pl.DataFrame:
    """The model may have been trained on the ``earlier`` rows."""
    repeats = np.zeros(frame.height, bool) if earlier is None else np.isin(_keys(frame), earlier)
    if not repeats.any():
        return frame
    log(
        f"Left out the labels of {repeats.sum():,} rows that repeat the reference's, since they would flatter the "
        "model."
    )
    return frame.filter(~repeats)


def warn_if_flattered(model: StoredModel, loss: Estimate, log: Log) -> None:
    if any(loss.high < _FLATTERING * (errors.loss - 2 * errors.loss_error) for errors in model.every(Errors)):
        log(
            "Warning: The loss on these labels is far below the held-out one. If the model was trained on them, they "
            "flatter it."
        )


def _keys(frame: pl.DataFrame) -> np.ndarray:
    alike = {"number": pl.Float64(), "date": pl.Datetime("us"), "text": pl.String()}
    keys = np.zeros(frame.height, np.uint64)
    for column in frame:
        keys = keys * np.uint64(1_000_003) ^ column.cast(alike[type_name(column.dtype)]).hash().to_numpy()
    return keys
