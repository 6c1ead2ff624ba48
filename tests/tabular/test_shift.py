"""Seeing a shift and pricing it: in fit, in predict and in shift."""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp, norm

import seawall as sw
from tests.support.customers import run
from tests.support.line import line, quick_fit
from tests.support.people import people
from tests.support.rents import rents

TRAIN, LARGER = rents(4000), rents(4000, 1).filter(pl.col("size") > pl.col("floor") + 3)


@pytest.fixture(scope="module")
def model():
    return sw.fit_table(TRAIN, target="rent", model="trees", risk="mean")


def loss(model, table):
    return float(np.mean((model.predict(table) - table["rent"].to_numpy()) ** 2))


def test_random_halves_rarely_raise_the_alarm():
    tables = [people(rows, seed) for seed, rows in enumerate([30, 100, 400, 1500] * 10)]
    assert sum(sw.shift(each[::2], each[1::2], target="paid").shifted for each in tables) <= 2


def test_the_columns_the_overlap_and_the_radius_are_the_known_ones():
    rng = np.random.default_rng(0)
    old, new = (pl.DataFrame({"same": rng.normal(size=8000), "moved": rng.normal(mean, 1, 8000)}) for mean in (0, 0.8))
    report = sw.shift(old, new)
    assert [(each.name, each.shifted) for each in report.columns] == [("moved", True), ("same", False)]
    assert report.columns[0].distance == pytest.approx(ks_2samp(old["moved"], new["moved"]).statistic)
    assert report.overlap == pytest.approx(2 * norm.cdf(-0.4), abs=0.05)
    assert report._odds.radius == pytest.approx(np.expm1(0.64) / 2, rel=0.3)
    assert (report.to_dict()["forecast"], "Without labels" in report.verdict) == (None, True)


def test_a_shift_of_labels_blanks_or_a_relation():
    old, new = rents(1500), rents(1500, 1)
    for changed, name in (
        (new.with_columns(pl.col("town").replace("old", "new")), "town"),
        (new.with_columns(floor=pl.when(pl.int_range(1500) % 5 > 0).then("floor")), "floor"),
    ):
        report = sw.shift(old, changed)
        assert (report.shifted, report.columns[0].name) == (True, name)
    assert "how its columns go together" in sw.shift(old, old.with_columns(pl.col("rent").shuffle(0))).verdict


def test_identifiers_and_dates_are_no_shift():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day // 4) for day in range(1200)]
    table = (
        rents(1200)
        .with_columns(day=pl.Series(days), key=pl.Series([f"k{row}" for row in range(1200)]))
        .with_row_index("id")
    )
    report = sw.shift(table[:600], table[600:])
    assert (report.shifted, report.columns[0].name) == (False, "day")


def test_the_forecast_is_not_flattered_by_the_training_rows(model):
    same, moved = (sw.shift(TRAIN, new.drop("rent"), model=model).to_dict() for new in (rents(4000, 2), LARGER))
    truth = loss(model, rents(20_000, 3))
    assert loss(model, TRAIN) < 0.85 * truth
    assert same["forecast"]["low"] < truth < same["forecast"]["high"]
    assert moved["forecast"]["value"] == pytest.approx(loss(model, LARGER), rel=0.2)
    assert same["forecast"]["high"] < loss(model, LARGER) < moved["worst_case"]
    again = sw.shift(TRAIN, pl.concat([TRAIN, LARGER]), model=model).to_dict()
    assert again["loss"]["value"] == pytest.approx(loss(model, LARGER))


def test_a_classifiers_forecast():
    old, new = people(6000).drop("wage"), people(6000, 1).drop("wage").filter(pl.col("skill").abs() < 1)
    model = sw.fit_table(old, target="paid", model="linear", risk="mean")
    report = sw.shift(old, new, model=model).to_dict()
    assert report["forecast"]["value"] == pytest.approx(report["loss"]["value"], rel=0.1)
    assert report["loss"]["value"] > 1.15 * model.summary["robust"]["mean_loss"]


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (LARGER, "features"),
        (rents(2000, 1, dearer=0.2), "target_given_features"),
        (
            pl.concat([rents(1500, 1), rents(500, 2).with_columns(pl.col("size") + 6, pl.col("rent") + 60)]),
            "new_regions",
        ),
    ],
    ids=["features", "target", "regions"],
)
def test_labels_show_the_cause(model, new, cause):
    report = sw.shift(TRAIN, new, model=model).to_dict()
    parts = report["parts"] | {"target_given_features": report["parts"]["target_given_features"]["value"]}
    assert sum(parts.values()) == pytest.approx(loss(model, new) - report["reference_loss"])
    assert max(parts, key=parts.get) == cause
    assert report["shifted"]
    assert ("follows the features differently" in report["verdict"]) == (cause == "target_given_features")


def test_tables_that_do_not_overlap_get_no_forecast(model):
    report = sw.shift(TRAIN, rents(500, 1).with_columns(pl.col("size") + 10).drop("rent"), model=model).to_dict()
    assert (report["forecast"], report["worst_case"], report["overlap"] < 0.02) == (None, None, True)
    assert "hardly overlap" in report["verdict"]


def test_from_a_sample_to_its_labels(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    later = rents(1000, 1, dearer=0.3).with_columns(key=pl.int_range(1000).cast(pl.String).str.zfill(5))
    TRAIN.write_csv("old.csv")
    later.drop("rent").write_csv("new.csv")
    for _ in range(2):
        assert not json.loads(
            run(capsys, "shift", "old.csv", "new.csv", "--model=m", "--sample=60", "--out=o", "--json")[1]
        )["shifted"]
    assert sorted(path.name for path in Path("o").iterdir()) == ["report.html", "to-label-2.csv", "to-label.csv"]
    assert Path("o/report.html").read_text().count("<img") == 2
    sample = pl.read_csv("o/to-label.csv", infer_schema=False)
    assert (sample["key"].n_unique(), sample["rent"].null_count(), sample["key"].max() > "00800") == (60, 60, True)
    some = later.with_columns(rent=pl.when(pl.col("key").is_in(sample["key"].implode())).then("rent"))
    assert "on 60 labelled rows" in sw.shift("old.csv", some, model="m").verdict


def test_bad_input(model):
    for new, options, message in (
        (TRAIN[:3], {}, "at least 10"),
        (TRAIN.drop("size"), {"model": model}, "no column 'size'"),
        (TRAIN.drop("rent"), {"model": model, "target": "rent"}, "no column 'rent'"),
        (TRAIN, {"model": model, "target": "size"}, "as a feature"),
        (TRAIN, {"model": 3}, "TableModel"),
        (TRAIN, {"sample": 0}, "sample"),
    ):
        with pytest.raises(sw.InputError, match=message):
            sw.shift(TRAIN, new, **options)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("size"), []),
        (pl.col("size") + 8, ["far outside their training range: 'size' (200 of 200 rows"]),
        (pl.col("size") * 1000, ["another scale than in training: 'size' (about 1,0"]),
        (pl.col("size", "floor") / 100, ["times smaller); 'floor'"]),
        (pl.lit(None, pl.Float64).alias("floor"), ["blank more often than in training: 'floor' (200 of 200"]),
    ],
)
def test_predict_notices(model, change, words, monkeypatch):
    monkeypatch.setattr("seawall.tabular.predict._batches._BATCH_ROWS", 70)
    notes = []
    model.predict(rents(200, 1).with_columns(change), log=notes.append)
    assert len(notes) == len(words)
    assert all(word in note for word, note in zip(words, notes, strict=True))


def test_ordinary_rows_get_no_note_even_one_at_a_time(model):
    notes = []
    for start in range(40):
        model.predict(rents(1 + start % 5, start), log=notes.append)
    assert notes == []


@pytest.mark.parametrize("role", ["domain", "time"])
def test_fit_reports_the_loss_on_a_left_out_domain(role):
    def fit(dearer):
        table = pl.concat(rents(500, at, dearer=dearer * at).with_columns(year=2020 + at) for at in range(6))
        return sw.fit_table(table, target="rent", model="linear", drop=["year"] * (role == "time"), **{role: "year"})

    steady, drifting = fit(0), fit(0.15)
    assert abs(steady.summary["left_out"]["rise"]) < 0.1 < 0.3 < drifting.summary["left_out"]["rise"]
    assert "On a left-out domain" in str(drifting.report)
    assert "year" not in drifting.feature_names_in_
    remarks = ["times the cross-validated" in " ".join(each.report.notes) for each in (steady, drifting)]
    assert remarks == [False, role == "time"]


def test_the_default_fit_is_an_average_that_beats_its_parts():
    def table(rows, seed):
        X = np.random.default_rng(seed).normal(size=(rows, 7))
        return pl.DataFrame(X[:, 1:]).with_columns(y=X.sum(1) + np.abs(X[:, 1]))

    train, test = table(1500, 0), table(5000, 1)
    losses = {
        kind: sw.fit_table(train, target="y", model=kind, risk="mean", test=test).summary["robust"]["mean_loss"]
        for kind in ("auto", "trees", "linear")
    }
    one = sw.DROBoostingRegressor(sw.Mean()).fit(train.drop("y"), train["y"]).losses(test.drop("y"), test["y"]).mean()
    assert losses["auto"] < min(losses["trees"], losses["linear"])
    assert losses["trees"] < 0.95 * one


def test_a_wild_number_is_clipped_where_that_helps():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 2000)
    model = sw.fit_table({"x": x, "y": np.minimum(x, 20) + rng.normal(size=2000)}, target="y", risk="mean")
    assert model.predict({"x": 1e6}) < 30


def test_another_spelling_is_no_shift():
    old, new = (
        people(1000),
        people(1000, 1).with_columns(pl.col("sex").str.to_lowercase(), pl.col("paid").str.to_uppercase()),
    )
    for model in (None, sw.fit_table(old, target="paid", model="linear", risk="mean")):
        assert not sw.shift(old, new, model=model, target="paid").shifted


def test_few_rows_do_not_pass_for_a_large_overlap():
    report = sw.shift(TRAIN, rents(300, 1).filter(pl.col("size") > 3.5)[:25])
    assert (report.shifted, report.overlap < 0.5, "With 25 rows" in report.notes[-1]) == (True, True, True)


def test_a_higher_loss_gets_advice_whatever_its_cause(model):
    assert "adapting" in sw.shift(TRAIN, rents(500, 1, dearer=0.3).with_columns(floor=None), model=model).verdict


def test_a_clearly_higher_loss_is_a_shift_and_leads_the_verdict():
    new = line(500, 1).with_columns(pl.col("y") + 23 * (pl.int_range(500) < 3))
    report = sw.shift(line(1000), new, model=quick_fit(line(1000)))
    assert report.shifted
    assert report.verdict.startswith("The model's squared error is clearly higher")


@pytest.mark.parametrize("seed", range(3))
def test_many_rare_labels(seed):
    rng = np.random.default_rng(seed)

    def shops(codes):
        return pl.DataFrame({"shop": [f"s{each}" for each in codes], "x": rng.normal(size=len(codes))})

    thrice, drawn = np.arange(400).repeat(3), rng.integers(300, size=(2, 1000))
    for old, new in ((thrice, thrice + 400), (drawn[0], drawn[1] + 300)):
        report = sw.shift(shops(old), shops(new))
        assert (report.shifted, report.columns[0].name) == (True, "shop")
        assert report.columns[0].distance > 0.9 > 0.1 > report.overlap
    same = sw.shift(*map(shops, drawn))
    assert (same.shifted, same.columns[0].distance < 0.1) == (False, True)


@pytest.mark.parametrize("task", ["squared", "absolute", "classes"])
def test_new_blanks_are_named_and_forecast(task):
    def table(rows, seed, blank=0.0):
        rng = np.random.default_rng(seed)
        a, b, kind = rng.normal(size=rows), rng.normal(size=rows), rng.choice(["p", "q"], rows)
        y = a + 3 * b + (kind == "p") + rng.normal(size=rows)
        blanked = pl.Series(np.where(rng.random(rows) < blank, np.nan, b)).fill_nan(None)
        return pl.DataFrame({"a": a, "b": blanked, "kind": kind, "y": y > 0 if task == "classes" else y})

    old = table(3000, 0)
    model = quick_fit(old, objective=None if task == "classes" else task)
    for blank in (0.1, 0.5):
        new = table(3000, 1, blank)
        labelled, unlabelled = (sw.shift(old, each, model=model).to_dict() for each in (new, new.drop("y")))
        assert unlabelled["forecast"]["value"] == pytest.approx(labelled["loss"]["value"], rel=0.25)
        assert unlabelled["worst_case"] >= unlabelled["forecast"]["value"]
        assert "follows the features differently" not in labelled["verdict"]
        assert all("Cells of 'b' are newly blank" in each["verdict"] for each in (labelled, unlabelled))
        parts = labelled["parts"]
        total = parts["features"] + parts["target_given_features"]["value"] + parts["new_regions"] + parts["new_blanks"]
        assert total == pytest.approx(labelled["loss"]["value"] - labelled["reference_loss"])


def test_a_reference_of_easier_rows_keeps_its_lower_loss():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    table = pl.DataFrame({"x": x, "y": 3 * x + rng.logistic(size=6000) > 0})
    model, easy = sw.fit_table(table[:3000], target="y", model="linear"), table[3000:].filter(pl.col("x").abs() > 1)
    real = -np.log(model.predict_proba(easy)[np.arange(len(easy)), easy["y"].cast(int)]).mean()
    assert sw.shift(easy, table[3000:], model=model).to_dict()["reference_loss"] == pytest.approx(real, abs=0.04)
