"""Columns that are set aside, and targets that the features give away."""

import numpy as np
import polars as pl
import pytest

from seawall.tables import leak_warnings, screen_columns

ROWS = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_identifiers_constants_and_empty_columns(rng):
    distinct = rng.permutation(10**5)[:ROWS]
    frame = pl.DataFrame(
        {
            "instant": rng.permutation(ROWS) + 1,
            "CustomerID": distinct,
            "email": [f"u{row}@example.org" for row in range(ROWS)],
            "price": distinct,
            "year": np.arange(1700, 1700 + ROWS),
            "store_id": rng.integers(0, 9, ROWS),
            "paid": distinct,
            "flag": ["x", None] * (ROWS // 2),
            "country": "NO",
            "blank": pl.Series([None] * ROWS, dtype=pl.String),
        }
    )
    kept, notes = screen_columns(frame)
    assert kept == ["price", "year", "store_id", "paid", "flag"]
    assert [note.split(" as ")[0] for note in notes] == [
        "Set aside 'instant', 'CustomerID'",
        "Set aside 'email'",
        "Set aside 'country'",
        "Set aside 'blank'",
    ]
    assert screen_columns(frame, keep=["instant"])[0] == ["instant", *kept]
    assert screen_columns(frame.select("instant")) == (["instant"], [])


def test_numbers_that_could_be_dates_are_noted():
    columns = {"serial": [45_000, 44_100, None], "compact": [20240131, 20231201, 20240229], "pay": [45_000, 900, 7]}
    frame = pl.DataFrame(columns | {"code": [20241399, 20240101, 20240102]})
    assert screen_columns(frame)[1] == [
        "Read 'serial', 'compact' as numbers, though they could be dates; --types COL=date reads dates."
    ]
    assert screen_columns(frame, keep=["serial", "compact"])[1] == []


def test_pooling_is_noted():
    assert "Pooled the rare labels of 'a'" in screen_columns(pl.DataFrame({"a": ["x", "y"] * 200 + ["z"]}))[1][0]


@pytest.fixture
def features(rng):
    return pl.DataFrame(
        {
            "casual": rng.poisson(30, ROWS),
            "registered": rng.poisson(200, ROWS),
            "price": rng.lognormal(2, 1, ROWS).round(2),
            "noise": pl.Series(rng.normal(size=ROWS)).scatter(range(0, ROWS, 9), None),
            "reason": rng.choice(["moved", "price", "none"], ROWS),
        }
    )


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (pl.col("casual") + pl.col("registered"), "a weighted sum of 'casual', 'registered'."),
        ((pl.col("price") - 0.19 * pl.col("casual") + 4).round(2), "a weighted sum of 'casual', 'price'."),
        (pl.col("price") * pl.col("casual"), "a product of 'casual', 'price'."),
        (pl.col("price").log(), "'price' alone"),
        ((pl.col("price") > 8).cast(pl.String), "'price' alone"),
        ((pl.col("reason") == "none").cast(pl.String), "'reason' alone"),
        (pl.col("noise").is_null().cast(pl.Int64), "'noise' alone"),
    ],
)
def test_a_derivable_target(features, target, cause):
    (warning,) = leak_warnings(features, features.select(y=target)["y"])
    assert f"'y' looks derivable from {cause}" in warning
    assert "--drop" in warning


def test_a_target_that_is_only_predictable(features, rng):
    signal = features["casual"] + features["registered"]
    rare = pl.Series(np.arange(ROWS) == features["price"].arg_max())
    for target in (signal + rng.normal(size=ROWS), (signal + rng.normal(0, 3, ROWS) > 230), rare):
        assert leak_warnings(features, target.cast(pl.Float64)) == []


def test_more_columns_than_rows_prove_nothing(rng):
    assert leak_warnings(pl.DataFrame(rng.normal(size=(30, 300))), pl.Series(rng.normal(size=30))) == []


def near_copies(rng, rows):
    """Pairs of a leaking column and its target."""
    classes, amount = rng.integers(0, 2, rows), rng.normal(0, 1.5, rows)
    first, three = np.arange(rows) == 0, rng.choice(["a", "b", "c"], rows)
    yield classes ^ first, classes
    yield np.where(first, "z", np.char.upper(three)), three
    yield np.where(first, 99, amount), amount
    yield -amount.round(), amount
    yield amount.round(2), amount
    yield np.where(amount > 1, "high", np.where(amount > -1, "middle", "low")), amount
    yield classes * rng.lognormal(3, 1, rows).round(2), classes
    yield (classes ^ first) * rng.integers(1, 40, rows), np.where(classes, "yes", "no")


@pytest.mark.parametrize(("seed", "rows"), list(enumerate([80, 300, 300, 8000])))
def test_a_column_that_all_but_gives_the_target_away(seed, rows):
    rng = np.random.default_rng(seed)
    for column, target in near_copies(rng, rows):
        (warning,) = leak_warnings(pl.DataFrame({"leak": column, "x": rng.random(rows)}), pl.Series("y", target))
        assert "from 'leak' alone" in warning


@pytest.mark.parametrize("seed", range(8))
def test_strong_predictors_and_sorted_files_are_no_leaks(seed):
    rng, rows = np.random.default_rng(seed), (40, 400)[seed % 2]
    x = rng.normal(size=rows)
    frame = pl.DataFrame(
        {"x": x, "band": x.round(), "rare": 1 * (rng.random(rows) < 0.03), "z": rng.poisson(0.3, rows)}
    )
    for y in (x + rng.normal(0, 0.4, rows), 1 * (x + rng.normal(0, 0.7, rows) > 0), rng.integers(0, 3, rows)):
        assert leak_warnings(frame[np.argsort(y)], pl.Series(np.sort(y))) == []
