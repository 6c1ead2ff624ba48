"""Trees under the losses for counts, amounts and quantiles."""

import lightgbm
import numpy as np
import polars as pl
import pytest
import torch
from sklearn import metrics

import seawall as sw
from seawall._core.scores import Objective
from seawall.losses import regression_loss
from tests.support.customers import run

CASES = {
    "poisson": (metrics.mean_poisson_deviance, {"objective": "poisson"}),
    "gamma": (metrics.mean_gamma_deviance, {"objective": "gamma"}),
    "tweedie:power=1.3": (
        lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.3),
        {"objective": "tweedie", "tweedie_variance_power": 1.3},
    ),
    "absolute": (metrics.mean_absolute_error, {"objective": "l1"}),
    "pinball:quantile=0.9": (
        lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.9),
        {"objective": "quantile", "alpha": 0.9},
    ),
}


def amounts(text, rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    mean = np.exp(0.8 * X[:, 0] + 0.5 * (X[:, 1] > 0))
    return X, rng.poisson(mean) * 1.0 if text[0] in "pt" and "pinball" not in text else mean * rng.gamma(3, 1 / 3, rows)


@pytest.mark.parametrize("text", CASES)
def test_values_and_slopes(text):
    objective, y = Objective.parse(text), amounts(text, 50, 0)[1]
    loss, scores = (
        regression_loss(objective, torch.tensor(y)),
        torch.linspace(-1, 2, 50, dtype=torch.float64)[None] + 0.01,
    )
    assert loss.values(scores).mean().item() == pytest.approx(
        CASES[text][0](y, objective.predictions(scores[0].numpy()))
    )
    slopes, curvature = loss.derivatives(scores)
    np.testing.assert_allclose(slopes[0], (loss.values(scores + 1e-6) - loss.values(scores - 1e-6)) / 2e-6, atol=1e-6)
    np.testing.assert_allclose(curvature.diagonal, (loss.derivatives(scores + 1e-6)[0] - slopes) / 1e-6, atol=1e-3)


@pytest.mark.parametrize("text", CASES)
def test_the_trees_match_lightgbms_in_any_unit(text):
    (X, y), (X_test, y_test), (score, options) = amounts(text, 3000, 0), amounts(text, 5000, 1), CASES[text]
    peer = lightgbm.train(options | {"verbosity": -1, "num_leaves": 8}, lightgbm.Dataset(X, y), 80).predict(X_test)
    for unit in (1.0, 1e6, 1e-6):
        model = sw.DROBoostingRegressor(sw.Mean(), num_leaves=8, **Objective.parse(text).settings).fit(X, unit * y)
        assert score(y_test, model.predict(X_test) / unit) < 1.03 * score(y_test, peer)


def test_a_risk_applies_to_them():
    (X, y), rare = amounts("poisson", 4000, 0), np.arange(4000) < 400
    y = np.where(rare, 4 * y, y)
    plain, robust = (
        sw.DROBoostingRegressor(risk, loss="poisson", num_leaves=4).fit(X, y, **extra).losses(X, y)[rare].mean()
        for risk, extra in ((sw.Mean(), {}), (sw.WorstSubgroup(), {"subgroups": rare}))
    )
    assert robust < 0.7 * plain


@pytest.mark.parametrize("text", CASES)
def test_fit_reports_and_saves_that_loss(tmp_path, text):
    train, test = (pl.DataFrame(X).with_columns(y=y) for X, y in (amounts(text, 600, 0), amounts(text, 300, 1)))
    summary = sw.fit_table(train, target="y", objective=text, test=test, risk="mean", out=tmp_path).summary
    model = sw.load(tmp_path / "model.seawall")
    assert summary["robust"]["mean_loss"] == pytest.approx(CASES[text][0](test["y"], model.predict(test)))
    assert summary["robust"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(test["y"], model.predict(test)))
    assert "constant" not in summary["verdict"]
    assert model.predict_interval(test).min() >= 0
    dearer = test.with_columns(pl.col("y") * 3)
    assert CASES[text][0](dearer["y"][150:], model.adapt(dearer[:150]).predict(test[150:])) < 0.8 * CASES[text][0](
        dearer["y"][150:], model.predict(test[150:])
    )


@pytest.mark.parametrize(("least", "lowest"), [(0, 0), (-1, -50)])
def test_a_target_that_is_never_negative_is_never_predicted_so(least, lowest):
    x = np.linspace(least, 100, 200)
    model = sw.fit_table({"x": x, "y": x}, target="y", model="linear", risk="mean", test={"x": x, "y": x})
    assert model.predict({"x": -50}) == pytest.approx(lowest, abs=0.1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--objective poisson", "needs targets of 0 or more, but one is -1"),
        ("--risk wasserstein:radius=0.1 --model trees", "linear"),
        ("--objective absolute --task classification", "only to a quantity"),
        ("--objective poison", "Did you mean 'poisson'"),
        ("--objective pinball:quantile=90", "quantile"),
        ("--objective gamma:power=1.5", "applies only"),
    ],
)
def test_bad_objectives(tmp_path, capsys, flags, message):
    pl.DataFrame({"x": np.arange(40) % 7, "y": np.arange(40) - 1}).write_csv(tmp_path / "t.csv")
    code, _, err = run(capsys, "fit", tmp_path / "t.csv", "--target=y", "--out", tmp_path, *flags.split())
    assert (code, message in err) == (2, True)


@pytest.mark.parametrize(
    ("objective", "risk"),
    [("poisson", "extremile"), ("absolute", "wasserstein:radius=0.01"), ("gamma", "cvar:tail=0.5,lipschitz=0.1")],
)
def test_a_linear_model_takes_them_too(tmp_path, objective, risk):
    train, test = (
        pl.DataFrame(X).with_columns(y=y) for X, y in (amounts(objective, 500, 0), amounts(objective, 300, 1))
    )
    sw.fit_table(train, target="y", objective=objective, test=test, risk=risk, model="linear", out=tmp_path)
    predictions, score = sw.load(tmp_path / "model.seawall").predict(test), CASES[objective][0]
    assert score(test["y"], predictions) < 0.8 * score(test["y"], np.full(300, train["y"].mean()))
