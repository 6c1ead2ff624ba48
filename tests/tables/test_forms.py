"""The same table, saved another way, is read as the same frame."""

import datetime
import io
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seawall import InputError
from seawall.tables import read_table
from tests.support.tables import as_text, cells, customers, save, saved_forms, workbook

CLEAN = customers()
FORMS = saved_forms(CLEAN)


def test_a_clean_file_earns_no_note(read):
    table = read(as_text(cells(CLEAN)))
    assert_frame_equal(table.frame, CLEAN)
    assert table.notes == ()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_frame_and_notes_its_guess(read, form):
    content, word = FORMS[form]
    table = read(content)
    assert_frame_equal(table.frame, CLEAN, check_exact=True)
    assert table.notes == () if word is None else word in " ".join(table.notes)


@pytest.mark.parametrize("form", ["crlf", "cr", "utf-8 mark", "cp1252", "total", "title", "decimal commas", "gzip"])
def test_a_file_large_enough_to_be_mapped(read, form, monkeypatch):
    monkeypatch.setattr("seawall.tables.formats._bytes._CHUNK", 101)
    monkeypatch.setattr("seawall.tables.formats._csv.PIECE_BYTES", 700)
    assert_frame_equal(read(FORMS[form][0]).frame, CLEAN, check_exact=True)


def test_a_late_label_gives_earlier_pieces_their_text_back(column, monkeypatch):
    monkeypatch.setattr("seawall.tables.formats._csv.PIECE_BYTES", 700)
    written = ["1.50", "2.25", "NA"] * 100 + ["none yet", "3.0"]
    assert column(written) == [None if cell == "NA" else cell for cell in written]


@pytest.mark.parametrize("form", ["semicolons", "gzip", "parquet", "xlsx", "json lines"])
def test_standard_input(monkeypatch, form):
    content = FORMS[form][0]
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(content if type(content) is bytes else content.encode()))
    )
    assert_frame_equal(read_table("-").frame, CLEAN)


def test_a_path_is_not_a_pattern(tmp_path):
    assert_frame_equal(read_table(save(tmp_path, as_text(cells(CLEAN)), "a [1] *.CSV")).frame, CLEAN)


def test_pandas_frames(tmp_path):
    frame = pd.read_csv(save(tmp_path, as_text(cells(CLEAN))), parse_dates=["joined"])
    objects = frame.astype(object)
    nullable = frame.astype({"visits": "Int64", "member": "boolean", "home city": "category"})
    for each in (frame, objects, nullable, frame.set_index("joined"), frame.set_axis(range(100, 160))):
        assert_frame_equal(read_table(each).frame, CLEAN)


def test_polars_frames():
    frame = CLEAN.with_columns(
        pl.col("joined").cast(pl.Datetime("ns")),
        pl.col("home city").cast(pl.Categorical),
        pl.col("member") == "true",
        pl.col("income").cast(pl.Decimal(10, 2)),
        pl.col("visits").cast(pl.Float32).fill_null(np.nan),
    )
    assert_frame_equal(read_table(frame).frame, CLEAN)
    assert_frame_equal(read_table(frame.lazy()).frame, CLEAN)


def test_unusual_columns_of_frames():
    noon = pd.Timestamp("2024-06-01 14:00", tz="Europe/Oslo")
    frame = pd.DataFrame(
        {0: [noon, pd.NaT], "wait": pd.to_timedelta(["90s", None]), "mixed": [1, "a"], "exact": [Decimal("1.5"), None]}
    )
    assert read_table(frame).frame.row(0, named=True) == {
        "0": datetime.datetime(2024, 6, 1, 12),
        "wait": 90,
        "mixed": "1",
        "exact": 1.5,
    }
    assert read_table(pl.DataFrame({"tags": [["a"], None], "none": None})).frame.rows() == [
        ("['a']", None),
        (None,) * 2,
    ]


def test_a_frame_keeps_its_empty_rows_and_is_not_changed():
    frame = pl.DataFrame({" a ": [1, None, 3], "b": ["x", None, "y"]})
    assert read_table(frame).frame.height == 3
    assert frame.columns == [" a ", "b"]


def test_json_keys_may_change_type_and_be_absent(read):
    table = read('{"a": 1, "b": true}\n\n{"b": "maybe", "a": 2.5, "c": {"d": 1}}\r\n{"a": null}')
    assert table.frame.rows() == [(1.0, "true", None), (2.5, "maybe", "{'d': 1}"), (None, None, None)]


def test_a_workbook_keeps_every_digit(read):
    values = [0.1234567890123456, 1e-12, 1.234, -5e22]
    assert read(workbook({"S": [["v"], *([value] for value in values)]})).frame["v"].to_list() == values


def test_a_stored_number_is_not_read_with_the_decimal_mark_of_text(read):
    rows = [["stored", "typed"], [1.234, "12,5"], ["n/a", "1.234,5"], [2.345, "7,25"]]
    assert read(workbook({"S": rows})).frame.rows() == [(1.234, 12.5), (None, 1234.5), (2.345, 7.25)]


def test_choosing_a_sheet(read):
    content = workbook({"Train": [["a"], [1], [2]], "Test": [["a"], [3], [4]]})
    assert [read(content, sheet=sheet).frame["a"][0] for sheet in (None, "test", 2)] == [1, 3, 3]
    with pytest.raises(InputError, match=r"no sheet 'Tset'. Did you mean 'Test'"):
        read(content, sheet="Tset")


@pytest.mark.parametrize("form", ["gzip", "parquet", "xlsx", "json lines"])
def test_a_file_that_was_cut_short_is_refused(read, form):
    with pytest.raises(InputError, match=r"cut short|damaged|line 60 is not valid JSON"):
        read(FORMS[form][0][:-20])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n ,\n", "is empty"),
        (b"%PDF-1.7", "is a PDF document"),
        (bytes(range(128)) * 4, "not a table in a format"),
        (b"a,b\n1,\x81\n", "not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding"),
        (b'{"a": 1}\n5\n', "not objects"),
    ],
)
def test_what_is_not_a_table(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_what_is_not_a_file(tmp_path):
    for source, message in [
        (tmp_path, "holds no Parquet file"),
        (tmp_path / "absent", "No such file"),
        ([1], "got list"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(source)
