"""The first screen of each report: short, and true to the rows."""

import re

import numpy as np
import polars as pl
import pytest

import seawall as sw
from tests.support.customers import run
from tests.support.logs import log
from tests.support.people import people

TRAINING, TEST = people(4000), people(3000, 1)
PAID = {"target": "paid", "drop": "wage", "model": "linear", "test": TEST}


def first_screen(report):
    return " ".join(report._as_text(verbose=False).split())


def test_it_names_the_worst_subgroup_and_counts_the_errors():
    model = sw.fit_table(TRAINING, subgroups=["sex", "paid"], **PAID)
    is_right = pl.Series(model.predict(TEST)) == TEST["paid"]
    groups = TEST.with_columns(right=is_right).group_by("sex", "paid").agg(pl.len(), pl.col("right").mean())
    sex, paid, rows, accuracy = groups.sort("right").row(0)
    text = first_screen(model.report)
    assert f"lowest for [sex: {sex}, paid: {paid}]: {accuracy:.1%} on {rows:,} rows" in text
    assert f"Of 1,000 rows, {1000 * (1 - is_right.mean()):.0f} are decided wrongly" in text
    assert "best single threshold" in text


def test_every_accuracy_in_the_verdict_is_in_the_table_too():
    def with_a_few(rows):
        return rows.with_columns(
            pl.when(pl.int_range(pl.len()) % 150 == 0).then(pl.lit("X")).otherwise("sex").alias("sex")
        )

    model = sw.fit_table(with_a_few(TRAINING), subgroups=["sex", "paid"], **PAID | {"test": with_a_few(TEST)})
    cells = {cell.rstrip("*") for row in model.report._overview().grid.rows for cell in row}
    figures = set(re.findall(r"\d+\.\d%", model.summary["verdict"]))
    assert len(figures) > 2
    assert figures <= cells


@pytest.mark.parametrize("blind", [False, True])
def test_the_rule_is_that_of_the_saved_model(blind):
    require = ["true_positive_rate>=0.75"]
    model = sw.fit_table(TRAINING, subgroups="sex", require=require, blind=blind, refit=True, **PAID)
    thresholds = model._model.thresholds(model._model.predict(TEST.select(list(model._model.encoder.features))))
    assert model.summary["policy"]["thresholds"] == pytest.approx([thresholds.min(), thresholds.max()], abs=1e-4)
    assert ("depends on its subgroups" in first_screen(model.report)) != blind


def test_a_useless_model_is_not_to_be_deployed():
    noise = np.random.default_rng(0).normal(size=(2, 400))
    report = sw.fit_table({"x": noise[0], "y": noise[1]}, target="y", model="linear").report
    assert "What to do next: Do not deploy" in first_screen(report)


def test_a_page_explains_its_terms():
    page = sw.audit(np.arange(100.0), subgroups=["a", "b"] * 50)._repr_html_()
    assert [page.count(f"<dt>{term}:") for term in ("loss", "subgroup", "deviance")] == [1, 1, 0]


def test_each_command_prints_one_screen_unless_verbose(tmp_path, capsys):
    old, new, model = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "fit/model.seawall"
    log(4).drop("day").write_csv(old)
    log(14, 100, seed=1, factor=3, since=6).write_csv(new)
    commands = [
        ["fit", old, "--target", "y", "--prediction", "theirs", "--subgroups", "site"],
        ["audit", new, "--target", "y", "--prediction", "theirs", "--subgroups", "site"],
        ["shift", old, new, "--model", model],
        ["monitor", model, new, "--time", "day"],
        ["adapt", model, new],
    ]
    for command in commands:
        folder = tmp_path / command[0]
        short, long = (run(capsys, *command, "--out", folder, *flags)[1] for flags in ([], ["--verbose"]))
        assert len(short.splitlines()) <= 27
        assert short.endswith(f"{folder / 'report.html'}\n")
        assert all(question in short for question in ("What it costs", "How sure it is", "What to do next"))
        assert len(long) > len(short) or command[0] == "adapt"


def test_the_pages_of_an_audit_and_a_shift_name_the_target(tmp_path, capsys):
    rows = log(4).drop("day").rename({"y": "rent"})
    rows.write_csv(tmp_path / "flats.csv")
    run(capsys, "audit", tmp_path / "flats.csv", "--target", "rent", "--prediction", "theirs", "--out", tmp_path)
    assert "<title>Audit of rent in flats.csv" in (tmp_path / "report.html").read_text()
    model = sw.fit_table(rows, target="rent", prediction="theirs")
    assert "The model predicts 'rent'." in sw.shift(rows, rows, model=model)._overview().subject


@pytest.mark.parametrize("command", ["fit", "predict", "audit", "shift", "adapt", "monitor"])
def test_help_gives_every_option_a_task(command, capsys):
    others = run(capsys, command, "--help")[1].partition("Other options:")[2]
    assert set(re.findall(r"--[a-z-]+", others)) <= {"--help", "--seed"}
