"""seawall audit."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support.customers import customers, run


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = customers(2000).with_columns(guess=50 + 10 * pl.col("usage"))
    frame = frame.with_columns(squared=(pl.col("guess") - pl.col("spend")) ** 2)
    frame.write_csv("t.csv")
    return frame


@pytest.mark.parametrize("arguments", ["--target spend --prediction guess --drop squared", "--loss squared"])
def test_a_foreign_model_is_audited(arguments, table, capsys, tmp_path):
    code, out, _ = run(capsys, "audit", "t.csv", *arguments.split(), "--subgroups", "plan", "--json", "--out", "o")
    figures = json.loads(out)
    assert code == 0
    assert figures["tail_loss"] == pytest.approx(np.sort(table["squared"])[-200:].mean())
    assert figures["subgroups"][0]["name"] == "plan: rare"
    assert figures["subgroups"][0]["rows"] == (table["plan"] == "rare").sum()
    assert "plan = rare" in figures["tail"][0]["conditions"]
    assert "plan = rare" in (tmp_path / "o" / "report.html").read_text()


def test_the_output_of_predict_gives_the_figures_of_fit(table, capsys):
    fit = ["fit", "t.csv", "--target", "plan", "--test", "t.csv", "--model", "linear", "--risk", "mean", "--json"]
    expected = json.loads(run(capsys, *fit)[1])["robust"]
    run(capsys, "predict", "seawall-out/model.seawall", "t.csv", "--keep", "plan", "--out", "p.csv")
    shuffled = "probability_rare,probability_basic,probability_plus"
    for prediction, keys in [(shuffled, ["mean_loss", "tail_loss", "auc"]), ("prediction", ["accuracy"])]:
        figures = json.loads(run(capsys, "audit", "p.csv", "--target", "plan", "--prediction", prediction, "--json")[1])
        assert [figures[key] for key in keys] == pytest.approx([expected[key] for key in keys])


def test_users_text_reaches_the_terminal_as_text(table, capsys):
    table.with_columns(pl.col("plan").replace("rare", "[red]a\x1b[2Jb:smile:")).write_csv("t.csv")
    _, out, err = run(capsys, "audit", "t.csv", "--loss", "squared", "--subgroups", "plan")
    assert "[red]a\\x1b[2Jb:smile:" in out
    assert "\x1b" not in out + err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target spend", "with --prediction"),
        ("--target spend --prediction gues", "Did you mean 'guess'"),
        ("--target spend --prediction spend", "is the target"),
        ("--target spend --prediction age", "first in data row"),
        ("--target churn --prediction usage", "spelled alike"),
        ("--target spend --prediction guess --positive 1", "applies only to"),
        ("--loss plan", "must hold numbers"),
    ],
)
def test_bad_input(arguments, message, table, capsys):
    code, out, err = run(capsys, "audit", "t.csv", *arguments.split())
    assert (code, out) == (2, "")
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("spellings", "model"),
    [
        ((["Y", "Y", "Yes"], ["N", "N", "no"]), ("Yes", "no")),
        ((["1"] * 3, ["0"] * 3), ("Yes", "no")),
        ((["b c.", "b c.", "b  c"], ["a."] * 3), ("B c", "a")),
    ],
)
@pytest.mark.parametrize(
    "options",
    [
        ["probability_{0},probability_{1}"],
        ["probability_{0}"],
        ["probability_{1}"],
        ["prediction"],
        ["other", "--positive", "{1}"],
    ],
)
def test_classes_are_matched_however_the_model_spells_them(spellings, model, options, tmp_path, capsys):
    first = np.repeat([0.9, 0.1], 3)
    columns = {"y": [*spellings[0], *spellings[1]], "prediction": np.repeat(model, 3), "other": 1 - first}
    columns |= {f"probability_{model[0]}": first, f"probability_{model[1]}": 1 - first}
    pl.concat([pl.DataFrame(columns)] * 10).write_csv(tmp_path / "t.csv")
    options = [option.format(*model) for option in options]
    code, out, _ = run(capsys, "audit", str(tmp_path / "t.csv"), "--target", "y", "--json", "--prediction", *options)
    assert code == 0
    assert json.loads(out)["accuracy"] == 1
    assert json.loads(out)["mean_loss"] == pytest.approx(0 if options == ["prediction"] else -np.log(0.9))
