"""seawall predict, and TableModel.predict."""

import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import seawall as sw
from seawall.cli import main
from tests.support.tables import as_text, cells, customers, german, save, saved_forms

TRAINING, NEW = customers(120), customers(8, seed=1)


def fitted(table, target="outcome", **options):
    return sw.fit_table(table, target=target, model="linear", risk="mean", **options)


@pytest.fixture(scope="module")
def model():
    return fitted(TRAINING)


@pytest.fixture
def predict(model, tmp_path, capsys):
    """The exit code, the rows printed, and the notes."""

    def run(content, *flags, model=model):
        model.save(tmp_path / "model.seawall")
        with pytest.raises(SystemExit) as ending:
            main(["predict", str(tmp_path / "model.seawall"), str(save(tmp_path, content)), *map(str, flags)])
        printed, notes = capsys.readouterr()
        return ending.value.code, list(csv.reader(io.StringIO(printed))), notes

    return run


def test_the_output(predict, model):
    code, (header, *rows), notes = predict(as_text(cells(NEW)), "--keep", "Home City,visits")
    assert (code, notes) == (0, "")
    assert header == ["home city", "visits", "prediction", "probability_leaves", "probability_stays"]
    assert [row[:2] for row in rows] == cells(NEW.select("home city", "visits"), header=False)
    assert [row[2] for row in rows] == model.predict(NEW).tolist()
    assert_array_equal(np.array(rows)[:, 3:].astype(float), model.predict_proba(NEW))


def test_predictions_follow_a_known_rule():
    frame = TRAINING.with_columns(y=3 * pl.col("share") + 2 * (pl.col("member") == "true")).select(
        "share", "member", "y"
    )
    rows = pd.DataFrame({"member": [True, False], "share": ["50%", "10%"]})
    assert_allclose(fitted(frame, "y").predict(rows), [3.5, 0.3], atol=0.01)


def test_any_order_and_case_extra_columns_and_no_target(predict):
    other = NEW.drop("outcome").with_columns(when=pl.lit("01/02/03"), ratio=pl.lit("inf"))
    other = other.select(other.columns[::-1]).rename(str.upper)
    assert predict(as_text(cells(other))) == predict(as_text(cells(NEW)))


def test_a_row_alone_gets_what_it_gets_among_others(model, tmp_path):
    alone = [model.predict_proba(save(tmp_path, as_text(cells(NEW[row]))))[0] for row in range(len(NEW))]
    assert_allclose(alone, model.predict_proba(NEW), rtol=1e-12)


def test_a_missing_column_is_named(predict):
    code, rows, notes = predict(as_text(cells(NEW.rename({"income": "incom"}).drop("visits"))))
    assert (code, rows) == (2, [])
    assert "no column 'income' (the model was trained on it; also missing: 'visits'). Did you mean 'incom'?" in notes


def test_unseen_levels_are_taken_and_counted(predict):
    code, rows, notes = predict(as_text(cells(NEW, city=lambda _: "Atlantis")))
    assert (code, len(rows)) == (0, 9)
    assert "'home city' has 8 cells with labels that training did not have: 'Atlantis'" in notes


def test_columns_have_their_training_types(predict):
    codes = pl.DataFrame({"code": ["007", "7", "x"] * 20, "y": [1.0, 5.0, 9.5] * 20})
    _, rows, _ = predict("code\n007\n7\n", "--keep", "code", model=fitted(codes, "y"))
    assert [(code, round(float(value))) for code, value in rows[1:]] == [("007", 1), ("7", 5)]
    text = as_text(cells(NEW)).replace(str(NEW["income"][2]), "lots")
    code, _, notes = predict(text)
    assert code == 2
    assert "'income' must hold finite numbers, but has 'lots' in row 3" in notes
    assert predict(text, "--types", "income=number")[0] == 0
    assert "was read as number in training" in predict(text, "--types", "income=text")[2]


def test_the_training_file_settles_a_row_that_is_ambiguous(tmp_path, model):
    spelling = {"joined": lambda day: f"{day:%d/%m/%Y}", "income": german, "share": lambda x: german(x, 3)}
    european = fitted(save(tmp_path, as_text(cells(TRAINING, **spelling), ";")))
    row = save(tmp_path, "joined;home city;member;income;share;visits\n01/02/2022;Zürich;true;45.000;1;2\n")
    with pytest.raises(sw.InputError, match="date_order="):
        model.predict(row)
    assert_array_equal(european.predict_proba(row), model.predict_proba(row, date_order="dmy", decimal=","))


def test_a_model_trained_without_a_header(tmp_path, model):
    frame = TRAINING.select("outcome", pl.exclude("outcome"))
    by_position = fitted(save(tmp_path, as_text(cells(frame, header=False))), "column_1")
    for rows in (NEW.select(frame.columns), NEW.drop("outcome"), NEW.drop("outcome")[:1]):
        path = save(tmp_path, as_text(cells(rows, header=False)))
        assert_allclose(by_position.predict_proba(path), model.predict_proba(rows), rtol=1e-12)
    with pytest.raises(sw.InputError, match="5 columns, but 7 names are known from training"):
        by_position.predict(save(tmp_path, as_text(cells(NEW.drop("outcome", "share"), header=False))))


def test_booleans_come_back_as_booleans():
    assert fitted(TRAINING.with_columns(pl.col("member") == "true"), "member").predict(NEW).dtype == bool


def test_text_never_becomes_a_formula_or_a_terminal_command(predict):
    texts = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", "-5.5", "\x1b[2J\x9b\u202e", "[red]a,\nb"]
    labelled = fitted(TRAINING.with_columns(outcome="=" + pl.col("outcome")))
    frame = NEW.with_columns(pl.Series("=note", texts))
    _, (header, *rows), _ = predict(as_text(cells(frame)), "--keep", "=note", model=labelled)
    assert header[0] == "'=note"
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:5]), "-5.5", r"\x1b[2J\x9b\u202e", texts[-1]]
    assert {row[1] for row in rows} == {"'=leaves", "'=stays"}
    assert "\x1b" not in predict(as_text(cells(NEW, city=lambda _: "\x1b[2J")))[2]


def test_a_kept_column_may_be_called_prediction(predict):
    _, rows, _ = predict(as_text(cells(NEW.with_columns(prediction=1))), "--keep", "prediction")
    assert (rows[0][:2], rows[1][0]) == (["input_prediction", "prediction"], "1")


def test_out(predict, tmp_path):
    text = as_text(cells(NEW))
    assert predict(text, "--out", tmp_path / "out.csv")[:2] == (0, [])
    assert (tmp_path / "out.csv").read_text() == as_text(predict(text)[1])
    for name in ("table.csv", "model.seawall"):
        assert "would overwrite an input" in predict(text, "--out", tmp_path / name)[2]
    assert (tmp_path / "table.csv").read_text() == text


@pytest.fixture
def in_parts(monkeypatch):
    """From when it is called, files are read a few rows at a time."""

    def shrink(batch_rows=None):
        monkeypatch.setattr("seawall.tables.formats._csv.PIECE_BYTES", 1000)
        monkeypatch.setattr("seawall.tables.formats._parquet._PART_ROWS", 17)
        if batch_rows:
            monkeypatch.setattr("seawall.tabular.predict._batches._BATCH_ROWS", batch_rows)

    return shrink


@pytest.mark.parametrize("kind", ["linear", "trees"])
@pytest.mark.parametrize("form", ["parquet", "decimal commas", "missing as ?", "space after commas"])
def test_a_file_in_parts_gives_the_same_rows_and_notes(predict, in_parts, tmp_path, kind, form):
    model = sw.fit_table(TRAINING, target="outcome", model=kind, risk="mean")
    rows = customers(100, seed=2).with_columns(pl.col("home city").replace("Zürich", "Atlantis"))
    content, flags = saved_forms(rows)[form][0], ["--keep", "income,visits"]
    whole = predict(content, *flags, model=model)
    expected = model.predict_proba(rows)
    assert_array_equal(np.array(whole[1][1:])[:, 3:].astype(float), expected)
    assert f"has {(rows['home city'] == 'Atlantis').sum()} cells with labels" in whole[2]
    in_parts()
    assert predict(content, *flags, model=model) == whole
    in_parts(batch_rows=25)
    code, printed, notes = predict(content, *flags, model=model)
    assert (code, [row[:3] for row in printed], notes) == (0, [row[:3] for row in whole[1]], whole[2])
    assert_allclose(np.array(printed[1:])[:, 3:].astype(float), expected, rtol=1e-12)


def test_rows_are_written_before_the_rest_is_read(predict, in_parts):
    in_parts(batch_rows=10)
    rows = customers(100)
    code, printed, notes = predict(as_text(cells(rows)).replace(str(rows["income"][94]), "lots"))
    assert (code, len(printed) > 50) == (2, True)
    assert "'lots' in row 95" in notes


def test_a_late_failure_leaves_the_earlier_output(predict, in_parts, tmp_path):
    in_parts(batch_rows=10)
    rows, out = customers(100), tmp_path / "out" / "predictions.csv"
    assert predict(as_text(cells(rows)), "--out", out)[0] == 0
    earlier = out.read_text()
    assert earlier == as_text(predict(as_text(cells(rows)))[1])
    code, _, notes = predict(as_text(cells(rows.with_columns(rows["share"].clone().scatter(94, 1e308)))), "--out", out)
    assert (code, list(out.parent.iterdir()), out.read_text()) == (2, [out], earlier)
    assert "row 95 has numbers too large" in notes


def test_a_file_without_rows(predict):
    for content in (as_text([NEW.columns]), saved_forms(NEW.clear())["parquet"][0]):
        code, printed, notes = predict(content)
        assert (code, printed, "has no rows to predict" in notes) == (2, [], True)


def test_what_cannot_be_predicted(model):
    with pytest.raises(sw.InputError, match="no rows"):
        model.predict(NEW.clear())
    with pytest.raises(sw.InputError, match="row 2 has numbers too large"):
        model.predict(NEW.with_columns(NEW["share"].clone().scatter(1, 1e308)))
    with pytest.raises(sw.InputError, match="Did you mean 'delimiter'"):
        model.predict(NEW, delimeter=";")


def test_help_lists_the_flags_and_loads_nothing_heavy():
    script = (
        "import atexit, sys\nfrom seawall.cli import main\n"
        "atexit.register(lambda: print({'torch', 'polars'} & set(sys.modules)))\nmain(['predict', '--help'])"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--date-order" in printed
    assert printed.endswith("set()\n")
