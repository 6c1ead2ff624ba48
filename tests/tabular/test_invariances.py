"""Weights act like repeated rows, and nothing depends on the target's unit, the precision or the container."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seawall as sw
from tests.support.line import line, quick_fit, squared_error
from tests.support.people import people
from tests.support.rents import rents

pytestmark = pytest.mark.filterwarnings("error::seawall.DataWarning")


def weighted_and_repeated(table, seed=0):
    weights = np.random.default_rng(seed).integers(0, 4, table.height)
    return table.with_columns(w=weights), table[np.arange(table.height).repeat(weights)].with_columns(w=1)


@pytest.mark.parametrize(("target", "objective"), [("rent", None), ("rent", "gamma"), ("town", None)])
def test_weights_act_like_repeated_rows_in_a_fit(target, objective):
    tables, new = weighted_and_repeated(rents(400)), rents(50, 1)
    first, second = (quick_fit(each, target, weight="w", objective=objective, log=print) for each in tables)
    outputs = "predict_proba" if target == "town" else "predict"
    np.testing.assert_allclose(getattr(first, outputs)(new), getattr(second, outputs)(new), rtol=1e-5)


def test_weights_act_like_repeated_rows_in_shift_adapt_and_audit():
    old, new = rents(600).with_columns(w=1), rents(150, 1, larger=0.5, dearer=0.3)
    model, tables = quick_fit(old, "rent", weight="w"), weighted_and_repeated(new)
    first, second = (sw.shift(old, each, model=model).to_dict() for each in tables)
    for key in ("loss", "forecast"):
        assert first[key]["value"] == pytest.approx(second[key]["value"])
    distances = [{each["name"]: each["distance"] for each in report["columns"]} for report in (first, second)]
    assert distances[0] == pytest.approx(distances[1])
    weights = tables[0]["w"]
    assert first["loss"]["rows"] == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    first, second = (model.adapt(each) for each in tables)
    assert first.report.changed
    np.testing.assert_allclose(first.predict_interval(old), second.predict_interval(old))
    first, second = (
        sw.audit(targets=each["rent"], predictions=model.predict(each), sample_weight=each["w"]) for each in tables
    )
    assert first.figures() == pytest.approx(second.figures())


def test_rows_of_weight_zero_count_nowhere():
    def table(rows, seed):
        return (
            line(rows, seed).with_columns(w=pl.int_range(rows) % 2).with_columns(pl.col("y") + 10 * (1 - pl.col("w")))
        )

    model, new = quick_fit(table(800, 0), weight="w"), table(300, 1)
    adapted, report = model.adapt(new), sw.shift(table(800, 0), new, model=model, sample=50)
    assert (adapted.report.helped, adapted.report.rows) == (False, 150)
    assert squared_error(adapted, line(2000, 2)) < 0.1
    assert not report.shifted
    assert report.to_dict()["loss"]["value"] == pytest.approx(0.09, abs=0.03)
    assert report.sample["w"].min() == 1
    with pytest.warns(sw.DataWarning, match="weights in 'w'"):
        model.adapt(line(50, 3))
    with pytest.raises(sw.InputError, match="0 or more in every row"):
        model.adapt(new.with_columns(w=-1))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "linear", "subgroups": "race"},
        {"model": "linear", "objective": "pinball:quantile=0.9"},
        {"model": "linear", "objective": "gamma"},
        {"model": "auto", "objective": "absolute"},
    ],
    ids=str,
)
def test_nothing_depends_on_the_targets_unit(options):
    def results(unit):
        old, new = (
            people(rows, seed).drop("paid").with_columns((pl.col("wage") + 5 * seed) * unit)
            for rows, seed in ((600, 0), (100, 1))
        )
        model = sw.fit_table(old, target="wage", log=print, **options)
        adapted = model.adapt(new, log=print)
        return model.summary["method"], np.column_stack([model.predict(new), adapted.predict_interval(new)]) / unit

    (method, usual), (other_method, scaled) = results(1.0), results(2.0**20)
    assert method == other_method
    np.testing.assert_allclose(scaled, usual, rtol=1e-3)


def test_nothing_depends_on_the_precision_or_the_container(tmp_path):
    rng = np.random.default_rng(0)
    table = line(500).with_columns(pl.col("x", "y").round(3), rate=rng.choice([0.1, 0.2, 0.3, 1 / 3], 500))
    narrow = table.cast(pl.Float32)
    table.write_csv(tmp_path / "t.csv")
    narrow.write_parquet(tmp_path / "t.parquet")
    model = quick_fit(table, subgroups="rate")
    expected = model.predict_interval(table, level=0.8, risk="worst-subgroup")
    forms = [
        table.to_pandas(),
        table.to_dict(as_series=False),
        tmp_path / "t.csv",
        narrow,
        narrow.to_pandas(),
        tmp_path / "t.parquet",
    ]
    for form in forms:
        np.testing.assert_allclose(quick_fit(form).predict(table), model.predict(table), atol=1e-5)
        np.testing.assert_allclose(model.predict_interval(form, level=0.8, risk="worst-subgroup"), expected, atol=1e-5)
    for pair in ((table, narrow), (narrow.to_pandas(), table), (table, narrow.cast(pl.Float64))):
        report = sw.shift(*pair)
        assert (report.shifted, max(each.distance for each in report.columns)) == (False, pytest.approx(0, abs=1e-9))
        assert report.overlap > 0.9


def test_which_rows_count_never_depends_on_their_labels():
    def table(rows, seed):
        rng = np.random.default_rng(seed)
        codes = rng.integers(7, size=(rows, 5))
        labels = {f"c{at}": np.take(list("abcdefg"), column) for at, column in enumerate(codes.T)}
        return pl.DataFrame(labels | {"y": rng.random(rows) < 0.1 + 0.05 * codes[:, 0]})

    old, new = table(3000, 0), table(400, 1)
    model = quick_fit(old, log=print)
    assert model.adapt(new, reference=old, log=print).report.rows == 400  # these agree only by chance
    old, fresh = line(400), line(100, 1)
    model = quick_fit(old)
    for repeats in (old[:50], old[:50].with_columns(pl.col("y") + 1)):
        assert model.adapt(pl.concat([fresh, repeats]), reference=old).report.rows == 100
        assert sw.shift(old, pl.concat([fresh, repeats]), model=model).to_dict()["loss"]["rows"] == pytest.approx(100)


def test_an_entity_given_to_fit_is_one_observation_in_a_new_table():
    def table(rows, seed):
        return line(rows, seed).with_columns(who=pl.format("c{}", pl.int_range(rows) // 4 + 1000 * seed))

    report = sw.shift(table(400, 0), table(200, 1), model=quick_fit(table(400, 0), id="who"))
    assert report.to_dict()["loss"]["rows"] == pytest.approx(50)


def test_series_in_different_orders_are_refused():
    losses, groups = pd.Series(np.arange(60.0)), pd.Series(["a"] * 30 + ["b"] * 30)
    backwards = groups[::-1]
    for call in (
        lambda: sw.audit(losses, subgroups=backwards),
        lambda: sw.audit(targets=losses, predictions=losses[::-1]),
        lambda: sw.conformal_threshold(losses, risk=sw.WorstSubgroup(), subgroups=backwards),
        lambda: sw.Subgroups.of({"g": groups, "h": backwards}, [["g", "h"]]),
    ):
        with pytest.raises(sw.InputError, match=r"The indexes of .* different orders"):
            call()
    assert sw.audit(losses, subgroups=groups.set_axis(range(100, 160))).subgroups[0].name == "b"
