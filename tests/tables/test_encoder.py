import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from seawall.tables import Encoder
from tests.support.tables import customers


def linear(encoder, **columns):
    X = encoder.for_linear(pl.DataFrame(columns))
    assert (X.dtype, X.shape[1]) == (np.float64, encoder.linear_width)
    return X.toarray() if scipy.sparse.issparse(X) else X


def test_missing_numbers_are_filled_and_flagged():
    encoder = Encoder.fit(pl.DataFrame({"a": [1, 2, 9, None] * 5}))
    spread = np.std([1, 2, 9])
    assert_allclose(linear(encoder, a=[9, None]), [[5 / spread, 0], [-2 / spread, 1]])
    assert_array_equal(encoder.for_trees(pl.DataFrame({"a": [9, None]})), [[9], [np.nan]])


@pytest.mark.parametrize("size", [1e-300, 1e-8, 1e300])
def test_numbers_of_any_size_are_standardised(size):
    values = [size, 2 * size, 3 * size]
    assert_allclose(
        linear(Encoder.fit(pl.DataFrame({"a": np.tile(values, 5)})), a=values)[:, 0],
        [-(1.5**0.5), 0, 1.5**0.5],
        atol=1e-12,
    )


def test_a_column_that_is_constant_or_empty_in_a_fold():
    frame = pl.DataFrame({"a": [0.1] * 7, "b": pl.Series([None] * 7, dtype=pl.Float64)})
    assert_allclose(linear(Encoder.fit(frame), a=[0.1, 0.2], b=[None, 0.0]), [[0, 0], [0.1, 0]])


def test_rare_and_unseen_levels_share_a_pool():
    encoder = Encoder.fit(pl.DataFrame({"a": ["x"] * 100 + [None] * 200 + ["rare", "rarer"]}))
    cells = [None, "x", "X ", "rare", "new"]
    assert_array_equal(linear(encoder, a=cells), np.eye(3)[[0, 1, 1, 2, 2]])
    assert_array_equal(encoder.for_trees(pl.DataFrame({"a": cells}))[:, 0], [0, 1, 1, 2, 2])


def test_without_a_pool_an_unseen_level_sets_nothing():
    encoder = Encoder.fit(pl.DataFrame({"a": ["yes", "yes", "no"] * 5}))
    assert_array_equal(linear(encoder, a=["TRUE", "0", "maybe", None]), [[1, 0], [0, 1], [0, 0], [0, 0]])
    assert np.isnan(encoder.for_trees(pl.DataFrame({"a": ["maybe"]}))).all()


def test_levels_are_capped_and_stored_sparsely():
    frame = pl.DataFrame({"a": [f"level {row % 1000}" for row in range(6000)] + ["level 999"] * 9})
    encoder = Encoder.fit(frame)
    X = encoder.for_linear(frame)
    assert (X.format, X.shape, X.nnz) == ("csr", (6009, 251), 6009)
    assert X[[-1]].toarray()[0, 0] == 1  # the commonest is kept


def test_dates_become_a_trend_and_the_parts_that_vary():
    days = pl.DataFrame({"d": [date(1970, 1, 1), date(1970, 1, 2), date(1970, 2, 5), None]})
    encoder = Encoder.fit(days)
    assert_array_equal(encoder.for_trees(days), [[0, 1, 4], [1, 1, 5], [35, 2, 4], [np.nan] * 3])
    assert encoder.categorical_for_trees == [False] * 3
    assert_array_equal(linear(encoder, d=[date(1970, 2, 6), None])[:, 1:], [[0, 0, 1, 0, 1], [1, 0, 0, 0, 0]])
    hours = pl.DataFrame({"d": [datetime(1970, 1, 1, 6), datetime(1970, 1, 1, 18)]})
    assert_array_equal(Encoder.fit(hours).for_trees(hours), [[0.25, 6], [0.75, 18]])


def test_spelling_does_not_change_the_numbers():
    frame = customers()
    respelled = frame.with_columns(pl.col("home city").str.reverse())
    assert_array_equal(Encoder.fit(frame).for_trees(frame), Encoder.fit(respelled).for_trees(respelled))


def test_json_rebuilds_it():
    encoder = Encoder.fit(customers())
    assert Encoder.from_json(json.loads(json.dumps(encoder.to_json()))) == encoder
    assert list(encoder.types.values()) == ["date", "text", "text", "number", "number", "number", "text"]
