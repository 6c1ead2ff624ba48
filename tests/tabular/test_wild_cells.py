"""One cell far from all the others spoils no model, wherever the split puts it, and cannot be read off the file."""

import numpy as np
import polars as pl
import pytest

import seawall as sw
from tests.support.line import line, quick_fit

NEW = line(2000, 1)


def with_cell(table, column, row, value):
    return table.with_columns(table[column].clone().scatter(row, value))


@pytest.mark.parametrize("model", ["linear", "auto"])
@pytest.mark.parametrize("has_classes", [False, True])
def test_a_code_among_the_numbers(model, has_classes):
    table, new = line(400), NEW
    if has_classes:
        table, new = (each.with_columns(pl.col("y") > NEW["y"].median()) for each in (table, new))
    clean, was_refitted = sw.fit_table(table, target="y", model=model).score(new, new["y"]), set()
    for row in range(8):
        notes = []
        fitted = sw.fit_table(with_cell(table, "x", row, 999_999), target="y", model=model, log=notes.append)
        assert fitted.score(new, new["y"]) > clean - 0.03
        assert any("'x' lie very far from all the others, as 999999 does" in note for note in notes)
        was_refitted.add(fitted.summary["refit"])
    assert True in was_refitted


def test_a_far_cell_that_is_right_is_learnt_from():
    slope, intercept = np.polyfit(NEW["x"], NEW["y"], 1)
    for row in range(8):
        table = with_cell(with_cell(line(400), "x", row, 500), "y", row, intercept + 500 * slope)
        model = sw.fit_table(table, target="y", model="linear")
        assert model.summary["refit"]
        assert model.score(NEW, NEW["y"]) > 0.9


@pytest.mark.parametrize("usual", [0.0, 1.0])
def test_the_one_odd_cell_of_a_column_leaves_no_trace_in_its_mean_or_spread(usual):
    def stored(cell):
        table = with_cell(line(400).with_columns(bonus=pl.lit(usual)), "bonus", 20, cell)
        model = quick_fit(table)._model
        return model.encoder.features["bonus"], model.stages[-2].columns["bonus"]

    assert stored(48_213.77) == stored(48_251.02)


def test_a_wild_target_is_named():
    with pytest.warns(sw.DataWarning, match="cells of 'y' lie very far"):
        quick_fit(with_cell(line(400), "y", 3, 98_765.4))
