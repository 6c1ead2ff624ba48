"""Subgroups, from a matrix and from columns."""

import datetime
import doctest
import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

import seawall as sw
from tests.support.people import people

TABLE = people(600)


@pytest.mark.parametrize("form", [TABLE, TABLE.to_pandas(), TABLE.to_pandas().convert_dtypes(), TABLE.to_dict()])
def test_columns_are_crossed_within_a_family_and_families_overlap(form):
    subgroups = sw.Subgroups.of(form, [["sex", "paid"], ["race"]], min_rows=0)
    expected = {f"race: {race}": TABLE["race"] == race for race in "ABC"} | {
        f"sex: {sex}, paid: {paid}": (TABLE["sex"] == sex) & (TABLE["paid"] == paid)
        for sex in "FM"
        for paid in ("no", "yes")
    }
    found = dict(zip(subgroups.names, subgroups.membership.T.tolist(), strict=True))
    assert found == {name: rows.to_list() for name, rows in expected.items()}
    assert subgroups.sizes.sum() == 2 * len(subgroups) == 1200


def test_many_numbers_or_dates_are_banded_and_few_are_not():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(101)]
    frame = pl.DataFrame({"age": [*range(100), None], "day": days, "code": np.arange(101) % 5})
    ages = sw.Subgroups.of(frame, [["age"]], min_rows=0)
    assert dict(zip(ages.names, ages.sizes, strict=True)) == {
        "age: under 25": 25,
        "age: 25 to under 50": 25,
        "age: 50 to under 75": 25,
        "age: 75 and over": 25,
        "age: (missing)": 1,
    }
    assert "4 bands" in ages.notes[0]
    assert sw.Subgroups.of(frame, [["day"]], min_rows=0).names[0] == "day: under 2020-01-26"
    assert len(sw.Subgroups.of(frame, [["code"]], min_rows=0).names) == 5


@pytest.mark.parametrize(
    ("sizes", "pooled"), [([100, 40, 20, 15], [100, 40, 35]), ([100, 40, 1], [100, 41]), ([5, 3], [8])]
)
def test_small_cells_are_pooled_and_named(sizes, pooled):
    labels = np.repeat(list("abcd")[: len(sizes)], sizes)
    subgroups = sw.Subgroups.of({"g": labels}, [["g"]])
    assert subgroups.sizes.tolist() == pooled
    assert f"g: {labels[-1]}" in subgroups.notes[0]


def test_it_slices_as_an_array_does():
    subgroups = sw.Subgroups.of(TABLE, [["sex"], ["race"]])
    for rows in (slice(5, 50, 3), [4, 4, 0], np.arange(600) % 7 == 0, []):
        np.testing.assert_array_equal(subgroups[rows].membership, subgroups.membership[rows])
    rows, _, part, _ = train_test_split(np.arange(600), pickle.loads(pickle.dumps(subgroups)), random_state=0)
    np.testing.assert_array_equal(part.membership, subgroups.membership[rows])
    assert part.names == subgroups.names


def test_a_frame_of_booleans_names_them():
    assert sw.Subgroups(pd.DataFrame({"young": [True, False], "urban": [1, 1]})).names == ["young", "urban"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sw.Subgroups([0, 1, 1]), r"shaped \(rows, subgroups\)"),
        (lambda: sw.Subgroups([[0.5, 1.0]]), "True or False"),
        (lambda: sw.Subgroups([[np.nan, 1.0]]), "True or False"),
        (lambda: sw.Subgroups([[False]]), "no row in any subgroup"),
        (lambda: sw.Subgroups([[True, True]], names=["a", "a"]), "2 distinct names"),
        (lambda: sw.Subgroups.of(TABLE, [["sexx"]]), "'sex'"),
        (lambda: sw.Subgroups.of(TABLE, [[]]), "lists of names"),
        (lambda: sw.Subgroups.of(np.ones((3, 2)), [["0"]]), "pandas or polars frame"),
        (lambda: sw.Subgroups.of({"a": [1, 2], "b": [1]}, [["a"]]), "one value for each row"),
        (lambda: sw.WorstSubgroup()([1.0, 2.0], subgroups=sw.Subgroups([[True]])), "subgroups"),
        (lambda: sw.WorstSubgroup(shrinkage=-1), "shrinkage"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(sw.InputError, match=message):
        make()


def test_the_docstring():
    assert doctest.testmod(import_module("seawall.subgroups._subgroups")) == (0, 3)


def test_times_of_any_type_are_banded():
    days = pd.Series(pd.date_range("2020-01-01", periods=400, tz="Asia/Tokyo"))
    for column in (days, days.dt.date, days - days[0]):
        assert sw.Subgroups.of({"t": column}, [["t"]]).sizes.tolist() == [100] * 4
