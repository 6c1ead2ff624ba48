"""Twelve tables in two parts each, run both ways."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks._data import find

# Every second table in alphabetical order. The constants were chosen on these alone.
TUNING = ("adult", "beijing", "california", "crashes", "hotel", "weather")
REPORTED = ("bank", "bike", "compas", "electricity", "wages", "wine")


class Shift(NamedTuple):
    name: str
    old: pl.DataFrame
    new: pl.DataFrame
    target: str
    has_classes: bool

    def loss(self, outputs, rows=slice(None)):
        """Of predictions, or of the second class's probabilities."""
        y = self.new[self.target].to_numpy()[rows]
        return float(np.mean(-np.log(np.where(y, outputs, 1 - outputs)) if self.has_classes else (outputs - y) ** 2))


def shifts(data, names):
    suite = {each["name"]: each for each in json.loads(find(data / "shift/suite.json").read_text())}
    for name in names:
        about = suite[name]
        parts = [
            pl.read_csv(data / "shift" / name / f"{part}.csv.gz", infer_schema_length=None)
            for part in ("source", "target")
        ]
        both = pl.concat(parts, how="vertical_relaxed").drop(about["domain"] or [])
        first, second = both[: len(parts[0])], both[len(parts[0]) :]
        yield Shift(name, first, second, about["target"], about["task"] == "classification")
        yield Shift(f"{name}, back", second, first, about["target"], about["task"] == "classification")
