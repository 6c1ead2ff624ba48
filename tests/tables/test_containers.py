"""One random table gives the same predictions from any container, whole or row by row."""

import datetime
import io
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import seawall as sw
from tests.support.tables import as_text, cells, save, workbook
from tests.tables.test_random import SCALE

START = datetime.datetime(2023, 1, 1)
KINDS = {
    "count": lambda rng: rng.randrange(-50, 5000),
    "ratio": lambda rng: round(rng.gauss(0, 30), rng.choice([0, 3])),
    "price": lambda rng: Decimal(rng.randrange(10**5)).scaleb(-2),
    "flag": lambda rng: rng.random() < 0.5,
    "word": lambda rng: rng.choice(["red", "Red", "dark red", "Ünï", "a,b", "None"]),
    "code": lambda rng: rng.choice(["008", "250.01", "401", "V57", "E878"]),
    "answer": lambda rng: rng.choice(["Y", "N", "1", "maybe"]),
    "day": lambda rng: START.date() + datetime.timedelta(rng.randrange(90)),
    "moment": lambda rng: START + datetime.timedelta(hours=12 * rng.randrange(99)),
    "clock": lambda rng: rng.choice([datetime.time(0), datetime.time(17, 30)]),
}


def random_table(rng, rows=60):
    columns = {"x": [rng.randrange(1000) / 8 for _ in range(rows)]}
    for name in rng.sample(sorted(KINDS), 7):
        gaps = rng.choice([0, 0.2])
        columns[name] = [None if rng.random() < gaps else KINDS[name](rng) for _ in range(rows)]
    return pl.DataFrame(columns | {"y": [round(rng.gauss(x, 30), 2) for x in columns["x"]]})


def _parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


CONTAINERS = {
    "csv": lambda frame: as_text(cells(frame)),
    "parquet": _parquet,
    "xlsx": lambda frame: workbook({"S": [frame.columns, *frame.rows()]}),
    "pandas": lambda frame: frame.to_pandas(),
    "pandas from csv": lambda frame: pd.read_csv(io.StringIO(frame.write_csv()), keep_default_na=False, na_values=""),
    "objects": lambda frame: pd.DataFrame(frame.to_dict(as_series=False), dtype=object),
    "nullable": lambda frame: frame.to_pandas().convert_dtypes(),
    "arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "categories": lambda frame: frame.cast({pl.String: pl.Categorical}).to_pandas(use_pyarrow_extension_array=True),
    "dicts": lambda frame: frame.to_dicts(),
}


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_the_container_does_not_matter(tmp_path, seed):
    def fitted(table):
        return sw.fit_table(table, target="y", model="linear", risk="mean")

    def held_in(container, frame):
        table = CONTAINERS[container](frame)
        return save(tmp_path, table) if isinstance(table, str | bytes) else table

    rng = random.Random(seed)
    frame = random_table(rng)
    model = fitted(frame)
    expected = model.predict(frame)
    assert np.ptp(expected) > 10
    for container in CONTAINERS:
        table = held_in(container, frame)
        for each in (model.predict(table), fitted(table).predict(frame)):
            assert_allclose(each, expected, rtol=1e-7, err_msg=container)
        for row in rng.sample(range(frame.height), 4):
            assert_allclose(model.predict(held_in(container, frame[row])), expected[row], err_msg=f"{container} {row}")
