"""fit says no more than the rows show."""

import numpy as np
import polars as pl
import pytest

import seawall as sw
from tests.support.people import people

SEEDS = range(4)


def noise(seed, rows=600):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.normal(size=(rows, 5)).round(3), list("abcde"))
    return frame.with_columns(
        g=rng.choice(list("pqr"), rows, p=[0.6, 0.3, 0.1]), y=1 * (rng.random(rows) < 0.3), z=rng.normal(size=rows)
    )


def fit(table, **options):
    notes = []
    return sw.fit_table(table, log=notes.append, **options).summary, " ".join(notes)


@pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": "y", "subgroups": [["g", "y"]]},
        {"target": "y", "risk": "cvar:tail=0.2", "model": "linear"},
        {"target": "z", "subgroups": "g", "model": "linear"},
    ],
    ids=str,
)
def test_pure_noise(seed, options):
    summary, _ = fit(noise(seed), seed=seed, **options)
    assert "no better than a constant" in summary["verdict"]
    assert "helped" not in summary["verdict"]


@pytest.mark.parametrize("seed", SEEDS)
def test_what_softer_probabilities_give_is_not_robustness(seed):
    table = people(3000, seed)["skill", "job", "paid"]
    fitted = sw.fit_table(table, target="paid", model="linear", seed=seed)
    assert (fitted.summary["method"], fitted.summary["risk"]) == ("ordinary", "Mean()")
    verdict = fit(table, target="paid", model="linear", risk="chi2:penalty=1", seed=seed)[0]["verdict"]
    assert "did not help here by more than softer probabilities" in verdict


@pytest.mark.parametrize("seed", SEEDS)
def test_what_a_weaker_ridge_gives_is_not_robustness(seed):
    """A risk makes the losses count for more against the ridge, which here holds the fit back."""
    rng = np.random.default_rng(seed)
    base, gap = rng.normal(size=2000), rng.normal(0, 0.01, 2000)
    table = pl.DataFrame({"a": base, "b": base + gap, "y": 100 * gap + rng.normal(0, 0.1, 2000)})
    assert fit(table, target="y", model="linear", seed=seed)[0]["risk"] == "Mean()"
    assert (
        "training helped" not in fit(table, target="y", model="linear", risk="cvar:tail=0.1", seed=seed)[0]["verdict"]
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_real_gain_is_still_called_one(seed):
    summary, _ = fit(people(3000, seed), target="wage", drop="paid", subgroups="race", model="linear", seed=seed)
    assert summary["verdict"].startswith("Robust training helped")
    assert summary["robust"]["worst_subgroup_loss"] < 0.5 * summary["ordinary"]["worst_subgroup_loss"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_one_row_subgroup_decides_nothing(seed):
    table = people(1500, seed).with_columns(race=pl.when(pl.int_range(1500) < 2).then(pl.lit("D")).otherwise("race"))
    summary, notes = fit(table, target="paid", drop="wage", subgroups=["race", "paid"], model="linear", seed=seed)
    assert "Pooled 'race: (rare values)" in notes
    assert summary["robust"]["accuracy"] > 0.7


@pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_useless_model_is_not_saved_in_silence(seed):
    table = people(2000, seed)["skill", "paid"]
    summary, notes = fit(table, target="paid", model="linear", risk="cvar:tail=0.05", seed=seed)
    assert "has collapsed" in summary["verdict"]
    assert "Warning: The measured model has collapsed" in notes
    assert "training helped" not in summary["verdict"]
    rng = np.random.default_rng(seed)
    rare = table.with_columns(paid=1 * (rng.random(2000) < np.where(table["skill"] > 0, 0.1, 0.03)))
    summary, notes = fit(rare, target="paid", model="linear", seed=seed)
    assert "predicts a single class" in summary["verdict"]
    assert "Warning: The measured model predicts a single class" in notes


@pytest.mark.parametrize("seed", SEEDS)
def test_copies_stay_on_one_side(seed):
    table = noise(seed).drop("z").with_columns(y=np.random.default_rng(seed).integers(0, 2, 600))
    summary, notes = fit(pl.concat([table, table]), target="y", model="trees", risk="mean", seed=seed)
    assert summary["ordinary"]["accuracy"] < 0.6
    assert "600 rows repeat" in notes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("rows", "levels"), [(2000, [2, 3, 4]), (1500, [6, 6, 6, 6]), (3000, [2] * 9)])
def test_a_few_discrete_columns_are_split_at_random(seed, rows, levels):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.binomial(count - 1, 0.4, rows) for count in levels])
    table = pl.DataFrame(X).with_columns(y=1 * (X[:, 0] + X[:, 1] + rng.logistic(size=rows) > X[:, :2].sum(1).mean()))
    summary, notes = fit(table, target="y", model="linear", risk="mean", seed=seed)
    assert "repeat" not in notes
    assert summary["test_rows"] == pytest.approx(rows / 4, abs=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_test_table_that_repeats_training_rows(seed):
    train, fresh = people(600, seed), people(200, seed + 10)
    options = {"target": "paid", "model": "linear", "risk": "mean"}
    assert "Warning: 50 of the 250 test rows repeat" in fit(train, test=pl.concat([fresh, train[:50]]), **options)[1]
    assert "repeat" not in fit(train, test=fresh, **options)[1]


def test_a_leak_is_warned_of():
    table = people(600).with_columns(refund=(pl.col("paid") == "yes") * pl.col("age"))
    assert "derivable from 'refund' alone" in fit(table, target="paid", model="linear", risk="mean")[1]


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_scale_of_the_weights_does_not_matter(scale):
    table = people(2000).drop("wage").with_columns(w=np.random.default_rng(0).uniform(0.5, 3, 2000))
    options = {"target": "paid", "subgroups": ["sex", "paid"], "weight": "w", "model": "linear"}
    first, second = (fit(table.with_columns(pl.col("w") * each), **options)[0] for each in (1, scale))
    assert first["method"] == second["method"] != "ordinary"
    assert first["robust"]["accuracy"] == pytest.approx(second["robust"]["accuracy"])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_coin_flip_is_no_protection(seed):
    table = noise(seed, 2000).drop("z")
    table = table.with_columns(y=1 * (np.random.default_rng(seed).random(2000) < np.where(table["g"] == "p", 0.2, 0.8)))
    summary, _ = fit(table, target="y", subgroups=["g", "y"], model="linear", seed=seed)
    assert "training helped" not in summary["verdict"]
    assert summary["robust"]["accuracy"] > 0.6 or "no better than chance" in summary["verdict"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_perfect_fit_leaves_nothing_to_gain(seed):
    table = noise(seed).with_columns(y=pl.col("a") - pl.col("b"))
    assert fit(table, target="y", model="linear", seed=seed)[0]["risk"] == "Mean()"


def test_one_wild_row_is_named_as_the_cause():
    table, test = people(600), people(200, 1)
    test[0, "skill"] = 1e4
    assert "One held-out row has" in fit(table, test=test, target="wage", model="linear", risk="mean")[0]["verdict"]


def test_copies_under_other_times_and_entities(tmp_path):
    table = noise(0).drop("z").with_columns(y=np.random.default_rng(0).integers(0, 2, 600))
    twice, options = pl.concat([table, table]).with_row_index("n"), {"target": "y", "risk": "mean"}
    assert fit(twice, id="n", model="trees", **options)[0]["ordinary"]["accuracy"] < 0.6
    assert "Warning: 300 of the 300 test rows repeat" in fit(twice, time="n", model="linear", **options)[1]
    twice.drop("n").write_parquet(tmp_path / "t.parquet")
    assert "None was split from its copy" in fit(tmp_path / "t.parquet", stream=True, **options)[1]
