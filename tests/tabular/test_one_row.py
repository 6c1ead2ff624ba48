"""A row given as a dict gets what the reader would give it, by a quicker way."""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seawall as sw
from seawall.tabular.predict import _table_model
from tests.support.people import people

STORED = sorted((Path(__file__).parent / "model").glob("format_*/*.seawall"))
ODD = [
    None,
    float("nan"),
    3,
    2.5,
    True,
    "",
    "NA",
    " M ",
    "m",
    "new",
    "1",
    10**20,
    "2024-02-30",
    "2024-02-29 13:00:00",
    float("inf"),
]
ODD += [
    datetime.date(2024, 1, 7),
    datetime.datetime(2024, 1, 7, 5, tzinfo=datetime.timezone(datetime.timedelta(hours=9))),
]


def outputs(model, row):
    try:
        return (model.predict_proba if model.classes else model.predict)(row)
    except sw.InputError as error:
        return str(error)


def assert_as_the_reader(model, rows):
    for row in rows:
        found, expected = outputs(model, row), outputs(model, [row])
        assert found == (expected if isinstance(expected, str) else pytest.approx(expected, rel=1e-10)), row


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_every_kind_of_stored_model(path):
    model, rows = sw.load(path), json.loads(pl.read_csv(path.parent / "new_rows.csv").head(8).write_json())
    assert_as_the_reader(model, rows)
    np.testing.assert_array_equal(model.predict(rows[0]), model.predict(rows[:1]), strict=True)


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_every_type_of_column_with_odd_cells(kind, monkeypatch):
    table = people(400).with_columns(
        day=pl.datetime(2024, 1, 1) + pl.duration(hours=pl.col("age") * 131),
        member=pl.col("job") > 1,
        code=pl.col("age") % 3,
        share=pl.when(pl.col("age") > 20).then((pl.col("age") % 50).cast(pl.String) + "%"),
        job=pl.when(pl.col("age") > 25).then("job"),
    )
    table = table.drop("share") if kind == "trees" else table
    model = sw.fit_table(table, target="paid", subgroups=["sex", "paid"], model=kind, types={"code": "text"})
    rows = table.head(5).to_dicts()
    assert_as_the_reader(model, [*rows, *(rows[0] | {name: cell} for name in model.feature_names_in_ for cell in ODD)])
    monkeypatch.setattr(_table_model, "predict_batches", None)
    assert model.predict(rows[0] | {"share": None}).shape == (1,)
