"""What the reader makes of a table, as a model and its predictions show it."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import seawall as sw
from seawall._core import for_report
from seawall.tables import (
    ReadOptions,
    StoredReadOptions,
    cells_as_written,
    read_new_table,
    read_parts_for_model,
    read_table,
    safe_csv,
)
from tests.support.customers import run
from tests.support.tables import as_text, save, workbook

X = np.random.default_rng(0).normal(size=120).round(4)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(table, **options):
    return sw.fit_table(table, target="y", model="linear", risk="mean", log=lambda _: None, **options)


def features(source, first, **options):
    """The rows that a model of the ``first`` table is given."""
    types = {name: kind for name, kind in first.types.items() if name != "y"}
    options = {"types": types, "trained": first.read_options, "target": "y"} | options
    return [row for table, _ in read_parts_for_model(source, ReadOptions(), **options) for row in table.frame.rows()]


def as_of_version_0_2(table):
    entry = {key: value for key, value in table.read_options.to_json().items() if key != "revision"}
    return StoredReadOptions.from_json(entry)


@pytest.mark.parametrize("marker", ["NA", "null", "?"])
def test_a_class_is_no_marker_where_the_format_has_nulls(marker):
    frame = pl.DataFrame({"x": X, "y": [marker, "EU", "APAC", None] * 30})
    frame.write_parquet("t.parquet")
    frame.write_ndjson("t.jsonl")
    for source in (frame, frame.to_pandas(), "t.parquet", "t.jsonl"):
        assert read_table(source, target="y").frame["y"].to_list() == frame["y"].to_list()
    assert read_table(frame, ReadOptions.of(missing=marker), target="y").frame["y"].count() == 60
    for options in ({"test": frame}, {"stream": True}):
        assert fitted("t.parquet", **options).classes == sorted([marker, "EU", "APAC"])


@pytest.mark.parametrize(
    "labels",
    [["false", "true"], ["False", "True"], ["FALSE", "TRUE"], ["0", "1"], ["01", "02"], ["1.0", "2.50"], [False, True]],
)
def test_classes_come_back_with_their_type(labels):
    frame = pd.DataFrame({"x": X, "y": [labels[int(x > 0)] for x in X]})
    fitted(frame).save("m.seawall")
    model = sw.load("m.seawall")
    assert [(type(each), each) for each in model.classes] == [(type(each), each) for each in labels]
    assert model.score(frame, frame["y"]) > 0.95


def test_many_classes_that_look_like_numbers_come_back_as_they_were():
    frame = pd.DataFrame({"x": X, "y": [f"0{int(x > 0) + int(x > 1)}" for x in X]})
    assert fitted(frame, task="classification").classes == ["00", "01", "02"]


def test_true_and_false_in_a_text_file_are_booleans(tmp_path):
    assert fitted(save(tmp_path, as_text([["x", "y"], *([x, x > 0] for x in X)]))).classes == [False, True]


def test_common_spellings_stay_apart_if_the_target_differs(tmp_path):
    spellings = ["AA", "Aa", "aa"] * 40
    steps = np.tile([0, 5, 10], 40)
    for target, kinds in ((steps + X, 3), (np.where(steps > 0, "ill", "well"), 3), (X, 1), (X > 0, 1)):
        path = save(tmp_path, as_text([["geno", "y"], *zip(spellings, target, strict=True)]))
        assert read_table(path, target="y").frame["geno"].n_unique() == kinds
    model = fitted({"geno": spellings, "y": steps + X / 10})
    assert_allclose(model.predict({"geno": spellings[:3]}), [0, 5, 10], atol=0.1)


def test_another_spelling_of_a_verbatim_label_is_a_new_label():
    model, notes = fitted({"g": ["ab", "cd", "ef"] * 40, "y": np.tile([0, 5, 10], 40) + X / 10}, types="g=verbatim"), []
    predictions = model.predict({"g": ["AB", "EF", "zz"]}, log=notes.append)
    assert predictions[0] == predictions[1] == predictions[2]
    assert "3 cells with labels" in " ".join(notes)


@pytest.mark.parametrize("limit", [1.5, 0.2])
def test_a_bound_is_read_as_its_value(read, tmp_path, limit):
    cells = [f">{limit}" if x > limit else f"<= -{limit}" if x < -limit else x for x in X]
    first = read(as_text([["x", "y"], *zip(cells, cells, strict=True)]))
    assert_array_equal(first.frame["y"], X.clip(-limit, limit))
    assert [note.column for note in first.notes if note.casts_doubt] == ["x", "y"]
    assert features({"x": ">7"}, first) == [(7,)]
    with pytest.raises(sw.InputError, match="'>7' in row 1"):
        features({"x": ">7"}, first, trained=as_of_version_0_2(first))


def test_bands_stay_labels(column):
    assert column(["<1", "1", "2", ">2"] * 9) == ["<1", "1", "2", ">2"] * 9


@pytest.mark.parametrize("at", [1, 2, 4])
def test_an_empty_row_gets_a_prediction(read, tmp_path, at):
    first, rows = read("x,z,y\n1,2,3\n"), [("x", "z"), (1, 0), (2, 0), (3, 0)]
    rows.insert(at, (None, None))
    text = as_text(rows)
    for content in (text, text.replace("\n", "\n\n"), *([workbook({"S": rows})] if at < 4 else [])):
        assert features(save(tmp_path, content), first) == rows[1:]


@pytest.mark.parametrize("form", ["{}.000 TL", "{}.500 Ft", "${}.000", "{}.000 €"])
def test_money_with_three_digits_after_the_point_is_not_guessed(read, tmp_path, form):
    text = as_text([["x", "price", "y"], *([x, form.format(24 + row), 1] for row, x in enumerate(X))])
    with pytest.raises(sw.InputError, match="--decimal point or --decimal comma"):
        read(text)
    table = read(text, decimal="comma")
    assert_array_equal(table.frame["x"], X)
    assert table.frame["price"][0] in (24_000, 24_500)
    assert features(save(tmp_path, text), table) == table.frame.drop("y").rows()
    assert read(text, decimal="point").frame["price"][0] in (24, 24.5)


def test_a_measure_may_have_three_decimals(column):
    assert column(["1.250 kg", "2.500 kg"]) == [1.25, 2.5]


def test_a_given_decimal_mark_holds_whatever_the_separator(read, tmp_path):
    first = read("a;b;y\n1.000;1;1\n9.999;2;2\n", decimal="comma")
    for source in ("a;b\n2.500;1\n", "a\tb\n2.500\t1\n", "a|b\n2.500|1\n"):
        assert features(save(tmp_path, source), first) == [(2500, 1)]
    assert features({"a": "2.500", "b": 1}, first) == [(2500, 1)]
    for source in ("a,b\n2.500,1\n3.100,2\n", "a,b\n2.500,0.5\n", "a\tb\n2.500\t1\n2.5\t1\n"):
        with pytest.raises(sw.InputError, match=r"may have a decimal mark or a thousands separator.*decimal"):
            features(save(tmp_path, source), first)
    assert features(save(tmp_path, "a,b\n2.5,1\n"), first) == [(2.5, 1)]


def test_a_decimal_mark_that_is_given_for_a_new_table_is_used(read, tmp_path):
    first = read("a;y\n1,5;1\n")
    options = {"types": first.types, "trained": first.read_options, "optional": (), "target": "y"}
    table, _ = read_new_table(save(tmp_path, "a,y\n2.500,1\n"), ReadOptions.of(decimal="comma"), **options)
    assert table.frame["a"][0] == 2500


def test_a_given_type_holds_for_a_new_table(read):
    assert features({"a": ["refused", "2"]}, read("a,y\n1,1\n", types="a=number")) == [(None,), (2,)]


def test_a_missing_column_is_named_truly(read):
    with pytest.raises(sw.InputError, match=r"no column 'k' .* Its columns are 'a', 'b', 'y'\.$"):
        features(pl.DataFrame({"a": 1, "b": 2, "y": 3}), read("a,b,k,y\n1,2,3,4\n"))


def test_keeping_a_column_changes_no_feature(read):
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 2.0]}), "t.sav", variable_value_labels={"x": {1: "low", 2: "high"}})
    assert features("t.sav", read("x,y\n1,2\n"), keep=["x"]) == [(1,), (2,)]


def test_the_escape_of_kept_cells_is_noted(capsys):
    frame = pl.DataFrame({"id": ["-A12", "@x", "+49 30 1234"] * 40, "x": X, "y": 2 * X})
    frame.write_csv("t.csv")
    fitted(frame.drop("id")).save("m.seawall")
    for out in ("p.csv", "p.tsv", "p.jsonl"):
        notes = run(capsys, "predict", "m.seawall", "t.csv", "--keep=id", f"--out={out}")[2]
        assert ("cells of 'id'" in notes and "Parquet and JSON Lines" in notes) == (out != "p.jsonl")
        assert read_table(out).frame["id"].to_list() == frame["id"].to_list()
    assert "'-A12" in Path("p.csv").read_text()


@pytest.mark.parametrize("separator", [",", "\t"])
def test_what_is_written_is_read_back(tmp_path, separator):
    rng = random.Random(0)
    cells = ["".join(rng.choices("''-+=@a1.,\"", k=rng.randint(1, 5))) for _ in range(500)]
    frame = pl.DataFrame({"-row": range(500), "'=v": cells})
    path = save(tmp_path, safe_csv(frame, separator))
    assert read_table(path, ReadOptions.of(types={"'=v": "verbatim"})).frame.equals(frame)


def test_rows_to_label_mean_what_they_meant(read, tmp_path):
    rows = [["a", "b", "test", "y"], ["1.234", "1,234 kg", "+ve", "0,5"], ["2.500", "2.500 kg", "-ve", "1,5"]]
    first = read(as_text(rows, ";"))
    options = {"types": first.types, "trained": first.read_options, "optional": (), "target": "y"}
    _, cells = read_new_table(save(tmp_path, as_text(rows, ";")), ReadOptions(), **options)
    for row in range(2):
        again, _ = read_new_table(save(tmp_path, safe_csv(cells_as_written(cells[row]))), ReadOptions(), **options)
        assert again.frame.row(0) == first.frame.row(row)


def test_labels_in_the_file_that_shift_writes_are_known(capsys):
    frame = pl.DataFrame({"test": ["+ve", "-ve", "none seen"] * 40, "x": X, "y": X + np.tile([10, -10, 0], 40)})
    frame.write_csv("t.csv")
    model = fitted(frame)
    model.save("m.seawall")
    assert run(capsys, "shift", "t.csv", "t.csv", "--model=m.seawall", "--sample=30", "--out=shift")[0] == 0
    assert "'+ve" in Path("shift/to-label.csv").read_text()
    assert_allclose(model.predict("shift/to-label.csv"), pl.read_csv("shift/to-label.csv")["y"], atol=0.1)


def test_32_bit_floats_are_the_numbers_that_they_stand_for():
    frame = pl.DataFrame({"rate": [0.1, 0.7, None, 250.01, -12345.67, 3.0, 0.0, 1e-5], "y": 1.5})
    narrow = frame.cast(pl.Float32)
    narrow.write_parquet("t.parquet")
    for source in (narrow, narrow.to_pandas(), narrow.to_pandas().astype("Float32"), "t.parquet"):
        for types in ({}, {"rate": "text"}):
            reading = ReadOptions.of(types=types)
            assert read_table(source, reading).frame.equals(read_table(frame, reading).frame)
    first = read_table(frame)
    assert features(narrow, first, trained=as_of_version_0_2(first))[0] == (float(np.float32(0.1)),)


def test_no_report_or_stored_option_holds_a_cell(read):
    rows = [[f"{row} CHF", row, "flu", f"{row % 7:03}", row] for row in range(60)]
    rows[7][1:3], rows[9][1], rows[11][4] = ["user8@example.org", "FLU"], "12 Smith", ">4321"
    table = read(as_text([["Mrs Jones"], ["fee", "age", "illness", "code", "y"], *rows, ["Signed Miller"]]))
    private = ["user8", "row 8", "FLU", "CHF", "4321", "Jones", "Miller"]
    assert all(cell in " ".join(table.notes) for cell in private)
    assert not any(cell in " ".join(map(for_report, table.notes)) for cell in private)
    assert {note.column for note in table.notes} == {None, "fee", "age", "illness", "code", "y"}
    assert "CHF" in json.dumps(table.read_options.to_json())
    stored = json.dumps(table.read_options.restricted_to(["age", "y"]).to_json())
    assert not any(word in stored for word in ("CHF", "fee", "Smith"))
    assert features({"age": "12 Smith"}, table, types={"age": "number"}) == [(None,)]
