"""Intervals and sets cover as often as they say."""

import doctest
import math
from importlib import import_module
from pathlib import Path

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

import seawall as sw
from tests.support.customers import run
from tests.support.people import people
from tests.support.rents import covered, rents

TEST = rents(20_000, seed=9)
OLD = Path(__file__).parent / "model/format_1"


@pytest.fixture(scope="module")
def model():
    return sw.fit_table(rents(8000), target="rent", subgroups="town", model="linear", risk="mean")


@pytest.mark.parametrize(
    ("risk", "rows", "rank"),
    [
        (None, 59, 54),
        (sw.Mean(), 9, 9),
        (sw.Chi2(radius=0.1), 200, 196),
        ("kl:radius=0.1", 500, 493),
        (sw.CVaR(tail=0.25), 150, 148),
        (sw.CVaR(tail=0.5), 59, 57),
    ],
)
def test_reference_ranks(risk, rows, rank):
    assert sw.conformal_threshold(np.random.default_rng(0).permutation(rows) + 1, risk=risk) == rank


def test_the_level_is_the_least_that_holds_throughout_the_ball():
    threshold = sw.conformal_threshold(np.arange(1, 100_000) / 100_000, level=0.8, risk=sw.Chi2(radius=0.3))
    p, q = np.array([threshold, 1 - threshold]), cp.Variable(2, nonneg=True)
    worst = cp.Problem(cp.Minimize(q[0]), [cp.sum(q) == 1, cp.sum(cp.square(q - p) / p) / 2 <= 0.3]).solve()
    assert worst == pytest.approx(0.8, abs=1e-4)


@pytest.mark.parametrize(("risk", "needed"), [(None, 9), (sw.Chi2(radius=0.1), 36), (sw.KL(radius=0.5), 3821)])
def test_too_few_rows(risk, needed):
    assert math.isfinite(sw.conformal_threshold(np.arange(needed), risk=risk))
    with pytest.raises(sw.InputError, match=f"at least {needed:,} held-out rows"):
        sw.conformal_threshold(np.arange(needed - 1), risk=risk)


def test_a_threshold_for_every_subgroup():
    scores, labels = np.append(np.arange(1, 100), 10 * np.arange(1, 20)), [0] * 99 + [1] * 19
    assert sw.conformal_threshold(scores, risk=sw.WorstSubgroup(), subgroups=labels) == 180
    assert doctest.testmod(import_module("seawall.estimators.decisions._conformal")) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 90}, "level"),
        ({"risk": sw.Chi2(penalty=1)}, "no set of distributions"),
        ({"risk": sw.WorstSubgroup()}, "subgroups="),
        ({"risk": sw.KL(radius=50)}, "no number of rows"),
        ({"scores": [1.0, np.nan]}, "NaN"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.conformal_threshold(**{"scores": np.arange(100)} | options)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_coverage_is_nominal_and_widths_follow_the_row(model, level):
    ends = model.predict_interval(TEST, level=level)
    assert covered(ends, TEST["rent"]).mean() == pytest.approx(level, abs=0.025)
    noise = TEST["size"].to_numpy() * np.where(TEST["town"] == "old", 3, 1)
    assert np.corrcoef(np.diff(ends)[:, 0], noise)[0, 1] > 0.9
    np.testing.assert_allclose(model.predict_interval(TEST[3], level=level), ends[3:4])


@pytest.mark.parametrize(
    "options",
    [{"test": rents(300, 1, dearer=1)}, {"refit": True}, {"model": "trees"}, {"risk": "cvar:tail=0.3"}],
    ids=["test", "refit", "trees", "risk"],
)
def test_every_kind_of_fit_is_calibrated_on_its_own_table(options):
    model = sw.fit_table(rents(3000), **{"target": "rent", "model": "linear", "risk": "mean"} | options)
    assert covered(model.predict_interval(TEST), TEST["rent"]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_risk_covers_its_worst_case(model):
    for risk in (sw.Chi2(radius=0.1), sw.CVaR(tail=0.3)):
        missed = ~covered(model.predict_interval(TEST, risk=risk), TEST["rent"])
        assert risk(1.0 * missed).item() == pytest.approx(0.1, abs=0.035)
    inside = covered(model.predict_interval(TEST, risk=sw.WorstSubgroup()), TEST["rent"])
    for town in ("east", "west", "old"):
        assert inside[(TEST["town"] == town).to_numpy()].mean() == pytest.approx(0.9, abs=0.035)


def test_sets_cover_each_subgroup_and_class_when_asked(tmp_path, capsys):
    test = people(20_000, 1)
    model = sw.fit_table(
        people(12_000), target="paid", drop="wage", subgroups=["sex", "paid"], model="linear", out=tmp_path
    )
    rows, y = np.arange(20_000), 1 * (test["paid"] == "yes").to_numpy()
    plain, each = (model.predict_set(test, risk=risk) for risk in (None, "worst-subgroup"))
    rare = ((test["sex"] == "F") & (test["paid"] == "yes")).to_numpy()
    assert plain[rows, y].mean() == pytest.approx(0.9, abs=0.02)
    assert plain[rows, y][rare].mean() < 0.7 < 0.85 < each[rows, y][rare].mean()
    assert model.predict_set(test, level=0.05).any(1).all()
    test[:50].write_csv(tmp_path / "t.csv")
    output = pl.read_csv(
        run(capsys, "predict", tmp_path / "model.seawall", tmp_path / "t.csv", "--interval=0.9")[1].encode()
    )
    np.testing.assert_array_equal(output["possible_no", "possible_yes"], plain[:50])
    with pytest.raises(sw.InputError, match="predict_set"):
        model.predict_interval(test)


def test_the_command(model, tmp_path, capsys):
    model.save(tmp_path / "m")
    TEST[:20].write_parquet(tmp_path / "t.parquet")
    command = ["predict", tmp_path / "m", tmp_path / "t.parquet"]
    output = pl.read_csv(run(capsys, *command, "--interval=0.8", "--risk=chi2:radius=0.1")[1].encode())
    assert output.columns == ["prediction", "low", "high"]
    np.testing.assert_allclose(
        output["low", "high"], model.predict_interval(TEST[:20], level=0.8, risk=sw.Chi2(radius=0.1))
    )
    for flags, message in (
        (["--risk=mean"], "Add --interval"),
        (["--interval=0.9999"], "at least 9,999 held-out rows"),
    ):
        code, out, err = run(capsys, *command, *flags)
        assert (code, out, message in err) == (2, "", True)


def test_a_model_of_format_1_says_what_to_do():
    with pytest.raises(sw.InputError, match=r"Refit it.*or adapt it"):
        sw.load(OLD / "trees_regression.seawall").predict_interval(OLD / "new_rows.csv")
