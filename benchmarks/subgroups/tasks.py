"""The tables, their protected attributes, and the splits."""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

import seawall as sw
from benchmarks._data import find

SPLITS = 5
FEWEST_TRAINING_ROWS, FEWEST_TEST_ROWS = 30, 50  # of a cell that is measured

# The target, the attributes, and the columns that mark the table's parts.
REPORTED = {
    "adult": ("income", ["sex", "race", "age"], []),
    "bank": ("y", ["marital", "education", "age"], ["period"]),
    "compas": ("two_year_recid", ["sex", "race", "age"], []),
    "crashes": ("serious", ["sex", "occRole", "ageOFocc"], ["sites"]),
}
# The rule's constants were chosen on these alone. A quantity is cut at its upper quartile.
TUNING = {
    "wages": ("ln_wage", ["south", "race", "age"], ["wave"]),
    "california": ("median_house_value", ["ocean_proximity", "housing_median_age", "population"], ["region"]),
    "beijing": ("pm25", ["cbwd", "hour", "TEMP"], ["year"]),
    "weather": ("rain", ["feat_1", "feat_4", "feat_5"], ["block"]),
    "wine": ("quality", ["alcohol", "pH", "residual sugar"], []),
}
PROTECTS = ("one attribute", "three attributes", "and their pairs")


def load(name, data):
    target, attributes, unused = (REPORTED | TUNING)[name]
    if name == "adult":
        frame = pl.read_csv(Path(sw.__file__).parent / "tabular/fit/data/adult.csv.gz")
    else:
        parts = [find(data / "shift" / name / f"{part}.csv.gz") for part in ("source", "target")]
        frame = pl.concat([pl.read_csv(each, infer_schema_length=None) for each in parts], how="vertical_relaxed")
    y = frame[target]
    y = y == y.max() if y.n_unique() == 2 else y > y.quantile(0.75)
    return frame.drop(target, *unused).with_columns(y=y.cast(pl.Int64)), attributes


def families(attributes, protects):
    singles = [[name] for name in attributes]
    chosen = [singles[:1], singles, singles + list(map(list, combinations(attributes, 2)))][PROTECTS.index(protects)]
    return [[*family, "y"] for family in chosen]


def split(rows, seed):
    order = np.random.default_rng(seed).permutation(rows)
    return order[rows // 4 :], order[: rows // 4]


def worst_accuracy(right, membership, train, test):
    """``right`` is for each test row whether it was predicted right, or the chance of that."""
    cells = membership[test][:, membership[train].sum(0) >= FEWEST_TRAINING_ROWS]
    cells = cells[:, cells.sum(0) >= FEWEST_TEST_ROWS]
    return float((right.astype(float) @ cells / cells.sum(0)).min())
