"""New rows that repeat the reference's, on which the model may have been trained. No label is read."""

import math

import numpy as np
import polars as pl

from seawall._core import Notes
from seawall.tabular.model import Model
from seawall.tabular.rows import joint_keys

# Where more of a table's rows than this have a twin, it has few distinct rows and a repeat shows nothing.
_CHANCE_REPEATS = 0.2
_BEYOND_CHANCE = 3.0  # standard errors


def row_keys(model: Model, frame: pl.DataFrame) -> np.ndarray:
    """A hash of each row's features, whatever their numbers' types."""
    alike = {"number": pl.Float32(), "date": pl.Datetime("us"), "text": pl.String()}
    columns = (frame[name].cast(alike[kind]) for name, kind in model.encoder.types.items())
    return joint_keys((column.hash().to_numpy() for column in columns), frame.height)


def without_repeats(model: Model, frame: pl.DataFrame, reference: np.ndarray | None, notes: Notes) -> pl.DataFrame:
    """``reference`` has the `row_keys` of the earlier table."""
    if reference is None or not frame.height:
        return frame
    repeats = np.isin(row_keys(model, frame), reference)
    # A fresh row matches the reference about as often as one of its own rows matches another.
    counts = np.unique(reference, return_counts=True)[1]
    chance = counts[counts > 1].sum() / len(reference)
    noise = math.sqrt(chance * (1 / frame.height + 2 / len(reference)))
    if chance > _CHANCE_REPEATS or repeats.mean() <= chance + _BEYOND_CHANCE * noise:
        return frame
    notes(
        f"Left out the labels of {repeats.sum():,} rows that repeat the reference's, since they would flatter the "
        "model."
    )
    return frame.filter(~repeats)
