"""Numbers that are no quantities: markers of missing cells, codes, and saved indexes."""

import io
from datetime import date

import pandas as pd
import polars as pl
import pytest

from seawall import InputError
from seawall._core import Option
from seawall.tables import ReadOptions, read_table
from tests.support.tables import as_text, workbook


@pytest.mark.parametrize(
    ("written", "marker", "values"),
    [
        (["-200,0", "1,5", "-200", "-200,000"], "-200", [None, 1.5, None, None]),
        (["-200.00", "1.5", "-2e2", "-200.5"], "-200", [None, 1.5, None, -200.5]),
        (["-200", "7"], "-200.0", [None, 7]),
        (["-99,90", "1,5"], "-99.9", [None, 1.5]),
        (["-9,999", "1,234.5"], "-9999", [None, 1234.5]),
        (["-200 kg", "5 kg"], "-200", [None, 5]),
        (["-200.0%", "5%", "-200.0"], "-200", [None, 0.05, None]),
        (["-1.0", "red", "blue"], "-1", [None, "red", "blue"]),
        (["31/12/9999", "30/01/2024"], "9999-12-31", [None, date(2024, 1, 30)]),
    ],
)
def test_a_marker_matches_by_value(column, written, marker, values):
    assert column(written, ";", missing=marker) == values


def test_a_marker_matches_in_every_container(read):
    reading = ReadOptions.of(missing="-999.9,1900-01-01")
    frame = pl.DataFrame({"v": [-999.9, 1.5], "day": [date(1900, 1, 1), date(2024, 1, 31)]})
    expected = [(None, None), (1.5, date(2024, 1, 31))]
    for source in (frame, frame.cast({"v": pl.Float32}), frame.cast({"v": pl.Decimal(9, 2)}), frame.to_dicts()):
        assert read_table(source, reading).frame.rows() == expected
    sheet = workbook({"S": [frame.columns, *frame.rows()]})
    assert read(sheet, missing=reading.missing, decimal="comma").frame.rows() == expected


@pytest.mark.parametrize(
    ("values", "suspect"),
    [
        ([*range(2, 1500, 20), *[-200] * 5], -200),
        ([*range(-20, 40), *[-999.9] * 5], -999.9),
        ([*range(90), *[9999] * 5], 9999),
        ([*range(90), -999], None),
        ([*range(-190, 200), *[-200] * 5], None),
        ([*range(900), *[999] * 9], None),
    ],
)
def test_an_undeclared_marker_gets_a_note(values, suspect):
    notes = read_table({"v": values}).notes
    assert [note.parts[-2] for note in notes] == ([Option("missing", [str(suspect)])] if suspect else [])
    assert all(note.casts_doubt for note in notes)
    assert not read_table({"v": values}, ReadOptions.of(missing=str(suspect))).notes


NUMERIC_CODES = ["250.01", "250.8", *map(str, range(401, 415))] * 20


@pytest.mark.parametrize(
    "codes", [[*NUMERIC_CODES, *["V57", "E878"] * 3], [*NUMERIC_CODES, "008", "V57"], [*NUMERIC_CODES, *["12B"] * 3]]
)
def test_codes_are_labels(column, codes):
    assert column(codes) == codes


def test_a_few_slips_do_not_make_codes(column):
    assert column([*NUMERIC_CODES, "4O1"])[-2:] == [414, None]
    assert column([*(f"{row}.5" for row in range(200)), *["E01"] * 5])[-6:] == [199.5, *[None] * 5]


def test_codes_that_a_workbook_stores_as_numbers(read):
    codes = [250.013, "V57", 0.5, "E878", 401]
    assert read(workbook({"S": [["v"], *([code] for code in codes)]})).frame["v"].to_list() == list(map(str, codes))


FILTERED = pd.DataFrame({"a": [1.5, 2.5, 3.5], "y": [1, 2, 4]}, index=[7, 90, 300])


def _parquet(frame):
    return frame.to_parquet()


def _xlsx(frame):
    content = io.BytesIO()
    frame.to_excel(content, engine="xlsxwriter")
    return content.getvalue()


def _saved_twice(frame):
    return pd.read_csv(io.StringIO(frame.to_csv())).to_csv()


@pytest.mark.parametrize("saved", [_parquet, _xlsx, _saved_twice, pd.DataFrame.to_csv])
@pytest.mark.parametrize("index", [[7, 90, 300], ["x", "x", "z"], pd.MultiIndex.from_arrays([[1, 2, 3], [5, 9, 6]])])
def test_a_saved_index_is_no_feature(read, saved, index):
    table = read(saved(FILTERED.set_axis(index)))
    assert [name for name in table.frame.columns if name not in table.index_columns] == ["a", "y"]
    assert "as a saved index" in table.notes[-1]


def test_a_named_index_a_declared_one_and_a_column_without_a_header_are_features(read):
    assert read(FILTERED.rename_axis("age").to_parquet()).index_columns == ()
    assert read(FILTERED.to_csv(), types="column_1=number").index_columns == ()
    assert read("1,2\n3,5\n").index_columns == read("column_1,y\n3,5\n").index_columns == ()


@pytest.mark.parametrize(
    "text",
    [
        '"a"\t"b"\t"y"\n"1"\t0.1\t"x y"\t7\n"2"\tNA\t"z"\t3\n',
        '"a" "b" "y"\n"Mazda RX4" 0.1 "x y" 7\n"Fiat, 128" NA "z" 3\n',
        '"","a","b","y"\n"1",0.1,"x y",7\n"2",NA,"z",3\n',
        "a\tb\ty\n4\t0.1\tx y\t7\n9\tNA\tz\t3\n",
    ],
)
def test_row_names_from_r(read, text):
    table = read(text)
    assert table.frame.drop(table.index_columns).to_dict(as_series=False) == {
        "a": [0.1, None],
        "b": ["x y", "z"],
        "y": [7, 3],
    }


def test_a_header_that_may_lack_its_last_name_is_refused(read):
    with pytest.raises(InputError, match=r"3 columns of data under 2 names.* row names"):
        read(as_text([["id", "a"], *([row, row % 3, 5] for row in range(9))]))
