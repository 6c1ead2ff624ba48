"""A linear fit depends on the data, and not on its unit, its precision, its container or how repeats are written."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import torch

import seawall as sw
from tests.support.fits import fit, make_data, make_model
from tests.support.risks import labels_for

LOSSES = ["squared", "huber", "absolute", "pinball", "poisson", "gamma", "tweedie"]
# One risk for each of the solver's methods. None of them has a setting in the units of the loss.
RISKS = [
    sw.Mean(),
    sw.Chi2(radius=0.1),
    sw.CVaR(tail=0.3),
    sw.WorstSubgroup(),
    sw.Extremile(),
    sw.Trimmed(sw.Mean(), outliers=0.1),
    sw.Marginal(sw.CVaR(tail=0.5), lipschitz=1),
    sw.MMD(radius=0.05),
]
PAIRS = [(loss, risk) for loss in LOSSES for risk in RISKS[:2]]
PAIRS += [(loss, risk) for loss in ("squared", "pinball", "poisson") for risk in RISKS[2:]]
PAIRS += [("squared", sw.Wasserstein(radius="auto", order=2))]
PAIRS += [(loss, sw.Wasserstein(radius=0.05)) for loss in ("huber", "absolute")]


def default_fit(loss, risk, X, y, weights, labels):
    model = sw.DROLinearRegressor(risk, loss=loss, quantile=0.9 if loss == "pinball" else None)
    return model.fit(X, y, weights, **labels_for(risk, labels))


@pytest.mark.parametrize(("loss", "risk"), PAIRS, ids=str)
def test_a_default_fit_does_not_depend_on_the_unit_of_the_target(loss, risk):
    X, y, weights, labels = make_data(loss, rows=40, features=2)
    plain = default_fit(loss, risk, X, y, weights, labels).predict(X)
    for unit in (1e-6, 1e6):
        scaled = default_fit(loss, risk, X, y * unit, weights, labels).predict(X)
        np.testing.assert_allclose(scaled / unit, plain, atol=1e-4 * plain.std(), rtol=0)


@pytest.mark.parametrize("options", [{"risk": "mean"}, {}], ids=["quick", "searched"])
@pytest.mark.parametrize(("objective", "share"), [("absolute", 0.5), ("pinball:quantile=0.9", 0.9)])
def test_a_table_with_a_target_in_the_millions_gets_its_quantile(objective, share, options):
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    y, predictions = 2 * x + 0.3 * noise + 10, []
    for unit in (1, 1e6):
        table = pl.DataFrame({"x": x, "y": y * unit})
        model = sw.fit_table(table, target="y", objective=objective, model="linear", **options)
        predictions.append(np.asarray(model.predict(table)) / unit)
    np.testing.assert_allclose(*predictions, atol=1e-3)
    assert np.mean(y < predictions[1]) == pytest.approx(share, abs=0.05)
    assert np.std(y - predictions[1]) == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("loss", ["absolute", "poisson"])
def test_the_searchs_ridges_follow_the_unit_of_the_target(loss):
    X, y, *_ = make_data(loss, features=2)
    search = sw.RobustnessSearchCV(sw.DROLinearRegressor(loss=loss), risks=[])
    plain, scaled = (search.fit(X, y * unit).cv_results_["mean_loss"] / unit for unit in (1, 1e6))
    np.testing.assert_allclose(scaled, plain, rtol=1e-3)


def test_a_given_ridge_keeps_its_meaning():
    # The absolute loss of these rows falls at the rate 1 up to a coefficient of 1e6, and the ridge's rate is l2 * coef.
    model = sw.DROLinearRegressor(sw.Mean(), loss="absolute", l2=1e-4, fit_intercept=False, tol=1e-12)
    assert model.fit([[-1.0], [1.0]], [-1e6, 1e6]).coef_[0] == pytest.approx(1e4, rel=1e-4)
    assert model.l2_ == 1e-4


@pytest.mark.parametrize("loss", LOSSES)
def test_the_defaults_read_weights_as_repeated_rows(loss):
    X, y, weights, labels = make_data(loss, rows=40, features=2)
    counts, risk = (2 * weights).astype(int) - 1, sw.Chi2(radius=0.1)  # some are 0
    weighted = default_fit(loss, risk, X, y, counts, labels)
    repeated = default_fit(loss, risk, X.repeat(counts, 0), y.repeat(counts), None, None)
    assert weighted.l2_ == pytest.approx(repeated.l2_, rel=1e-12)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-6)


@pytest.mark.parametrize("task", ["multinomial", "huber", "poisson"])
def test_precision_and_container_do_not_matter(task):
    X, y, weights, labels = make_data(task)
    X, y, risk = X.astype(np.float32), y if task == "multinomial" else y.astype(np.float32), sw.WorstSubgroup()
    wanted = fit(task, risk, X.astype(float), y.astype(float), weights, labels).coef_
    forms = [
        (X, y, weights.astype(np.float32), labels.astype(np.int8)),
        (np.asfortranarray(X), y.tolist(), weights.tolist(), labels.astype(str).tolist()),
        (pd.DataFrame(X), *map(pd.Series, (y, weights, labels))),
        (pl.DataFrame(X), *map(pl.Series, (y, weights, labels))),
        (scipy.sparse.csc_array(X), y, weights, labels),
        tuple(map(torch.tensor, (X, y, weights, labels))),
    ]
    for form in forms:
        np.testing.assert_allclose(make_model(task, risk).fit(*form).coef_, wanted, atol=1e-7)
