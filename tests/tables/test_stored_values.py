"""What a container stores in its own way is read as the same values."""

import datetime
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import seawall as sw
from seawall.tables import ReadOptions, StreamedTable, read_table

QUICK = {"target": "y", "model": "linear", "risk": "mean"}


def test_a_few_value_labels_do_not_hide_the_numbers(tmp_path):
    frame, path = (
        pd.DataFrame({"age": np.arange(100.0), "sex": [1.0, 2.0] * 50, "y": np.arange(100.0)}),
        tmp_path / "t.sav",
    )
    pyreadstat.write_sav(frame, path, variable_value_labels={"age": {0: "baby", 99: "99+"}, "sex": {1: "m", 2: "f"}})
    table = read_table(path)
    assert table.frame.row(99) == (99, "f", 99)
    assert "'99+'" in table.notes[0]
    assert read_table(path, ReadOptions.of(types="sex=number")).frame.row(0) == (0, 1, 0)
    model = sw.fit_table(frame, **QUICK)
    np.testing.assert_array_equal(model.predict(path), model.predict(frame))


def test_a_named_range_index_survives_parquet(tmp_path):
    frame = pd.DataFrame({"y": np.arange(50.0)}, pd.RangeIndex(1900, 2000, 2, name="year"))
    frame.to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").frame.equals(read_table(frame).frame)
    assert StreamedTable.open(tmp_path / "t.parquet", ReadOptions()).cells(range(10, 12))["year"].to_list() == [
        1920,
        1922,
    ]


def test_arrow_types_that_pandas_cannot_convert():
    columns = {
        "t": pa.array([1, None], pa.timestamp("s", "Z")),
        "g": pa.array(["a", None], pa.string_view()),
        "x": [1, 2],
    }
    frame = read_table(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)).frame
    assert frame.rows() == [(datetime.datetime(1970, 1, 1, 0, 0, 1), "a", 1), (None, None, 2)]


def test_a_decimal_comma_of_training_is_followed_or_the_cell_refused(tmp_path):
    frame, path = (
        pd.DataFrame({"v": np.arange(100) + 0.5, "k": ["a", "b"] * 50, "y": np.arange(100) + 0.5}),
        tmp_path / "t.csv",
    )
    frame.to_csv(path, sep=";", decimal=",", index=False)
    model = sw.fit_table(path, **QUICK)
    assert model.predict({"v": "1,234", "k": "a"}) == pytest.approx(1.234, abs=0.05)
    path.write_text('v,k\n"1,234",a\n')
    with pytest.raises(sw.InputError, match="decimal mark"):
        model.predict(path)


def test_another_row_does_not_move_the_point_after_training_on_whole_numbers():
    model = sw.fit_table({"v": range(0, 300, 3), "y": range(0, 300, 3)}, types={"v": "number"}, **QUICK)
    assert model.predict({"v": ["1.234"]}) == pytest.approx(1.234, abs=0.05)
    with pytest.raises(sw.InputError, match="decimal mark"):
        model.predict({"v": ["1.234", "2,5"]})


def test_int96_times_keep_their_dates(tmp_path):
    moments = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1), datetime.datetime(2024, 1, 31, 12)]
    table = pa.table({"until": moments, "exact": pa.array([1, 2, 3], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    for source in (tmp_path, tmp_path / "t.parquet"):
        assert read_table(source).frame["until"].to_list() == moments
    pd.DataFrame({"until": [pd.Timestamp.max]}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path).frame["until"][0].year == 2262


def test_threads_read_a_zone_without_a_name(tmp_path):
    pq.write_table(pa.table({"v": pa.array([3600], pa.timestamp("s", "+05:30"))}), tmp_path / "t.parquet")
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(read_table, [tmp_path / "t.parquet"] * 60))
    assert {table.frame["v"][0] for table in tables} == {datetime.datetime(1970, 1, 1, 1)}
