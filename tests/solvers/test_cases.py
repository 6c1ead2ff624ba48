"""Reference values, from primal definitions and conic duals solved with Clarabel and HiGHS."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import seawall as sw
from seawall.evaluation import Sample
from seawall.evaluation.audit._marginal import ranked_masses
from seawall.losses import Deviance
from tests.support.risks import Exponential

pytestmark = pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")
CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def cases(*kinds):
    chosen = [pytest.param(case["inputs"], case["expected"], id=case["id"]) for case in CASES if case["kind"] in kinds]
    assert chosen
    return pytest.mark.parametrize(("given", "expected"), chosen)


def risk_of(given):
    if ball := given.get("wasserstein"):
        options = {"order": ball["type"], "cost": ball["cost"], "label_cost": ball.get("kappa")}
        return sw.Wasserstein(radius=ball["radius"], **options)
    options = {key: value for key, value in given["risk"].items() if key not in ("name", "points", "lipschitz")}
    name = given["risk"]["name"]
    if name == "CVaR" and "divergence" in options:
        name, options = "MeanCVaR", options | {"mix": 1}
    kind = {"TV": sw.TotalVariation, "Exponential": Exponential}.get(name) or getattr(sw, name)
    if issubclass(kind, sw.Spectral):
        options["divergence"] = options.get("divergence", "Chi2").lower()
    risk = kind(**options)
    if "lipschitz" in given["risk"]:
        return sw.Marginal(risk, lipschitz=given["risk"]["lipschitz"])
    return sw.Trimmed(risk, outliers=given["trim"]) if "trim" in given else risk


def model_of(given, risk, **options):
    settings = dict(given["loss"])
    name = settings.pop("name")
    if name in ("logistic", "hinge"):
        return sw.DROLinearClassifier(risk, loss=name.replace("logistic", "cross_entropy"), **options)
    return sw.DROLinearRegressor(risk, loss=name, **settings, **options)


@cases("spectral", "trimmed")
def test_risks_of_losses(given, expected):
    worst = risk_of(given).worst_case(given["losses"], sample_weight=given["sample_weight"])
    assert worst.value.item() == pytest.approx(expected["value"], abs=1e-7)
    if "probabilities" in expected:
        np.testing.assert_allclose(worst.probabilities, expected["probabilities"], atol=1e-7)


@cases("loss")
def test_deviances(given, expected):
    y, scores, slopes = (torch.tensor(given[key], dtype=torch.float64) for key in ("y", "predictions", "slopes"))
    loss = Deviance(y, given["loss"].get("power", 1.0 if given["loss"]["name"] == "poisson" else 2.0))
    values, (first, second) = loss.values(scores[None]), loss.derivatives(scores[None])
    conjugates = loss.tangent_gaps(scores[None], slopes[None]) - values + slopes * scores
    found = {"losses": values, "first": first[0], "second": second.diagonal[0], "conjugates": conjugates}
    for key, numbers in expected.items():
        np.testing.assert_allclose(found[key], numbers, atol=1e-7)


@cases("wasserstein")
def test_worst_moves_of_a_given_model(given, expected):
    model = model_of(given, sw.Mean()).fit(given["X"], given["y"])
    model.coef_, model.intercept_ = np.array(given["coefficients"]), given["intercept"]
    worst = model.worst_case(given["X"], given["y"], sample_weight=given["sample_weight"], risk=risk_of(given))
    assert worst.value.item() == pytest.approx(expected["value"], abs=1e-7)


@cases("marginal", "mmd")
def test_worst_shifts_of_given_losses(given, expected):
    X, losses = given["risk"]["points"], np.array(given["losses"])
    model = sw.DROLinearRegressor(sw.Mean()).fit(X, losses)
    model.coef_, model.intercept_ = 0 * model.coef_, 0.0
    weights = np.maximum(given["sample_weight"], 1e-10)  # a weight of 0 would take the row out of the support
    worst = model.worst_case(X, np.sqrt(losses), sample_weight=weights, risk=risk_of(given))
    assert worst.value.item() == pytest.approx(expected["value"], abs=1e-7)
    assert worst.probabilities.numpy() @ losses == pytest.approx(expected["value"], abs=1e-6)


@cases("two_stage")
def test_the_losses_of_rows_that_a_model_ranks(given, expected):
    sample = Sample(np.array(given["losses"]), np.array(given["sample_weight"], float))
    masses = ranked_masses(sample, np.array(given["modelled_losses"]), risk_of(given))
    assert masses @ sample.losses == pytest.approx(expected["value"], abs=1e-7)


@cases("lagrangian", "sinkhorn")
def test_moved_inputs(given, expected):
    X, y, coefficients = (torch.tensor(given[key], dtype=torch.float64) for key in ("X", "y", "coefficients"))
    copies = 1 if "variance" not in given else 4000

    def loss_fn(inputs):
        scores, targets = inputs @ coefficients + given["intercept"], y.repeat(copies)
        return (scores - targets) ** 2 if given["loss"]["name"] == "squared" else (-targets * scores).exp().log1p()

    if copies == 1:
        losses = sw.wasserstein_losses(loss_fn, X, penalty=given["penalty"], steps=200)
    else:
        options = {"penalty": given["penalty"], "variance": given["variance"], "samples": 50, "steps": 30}
        temperature = given["penalty"] * given["variance"]
        drawn = sw.sinkhorn_losses(loss_fn, X.repeat(copies, 1), **options).view(copies, -1)
        losses = temperature * (drawn / temperature).exp().mean(0).log()
    tolerance = 1e-7 if copies == 1 else 0.01
    np.testing.assert_allclose(losses, expected["losses"], atol=tolerance)
    assert risk_of(given)(losses).item() == pytest.approx(expected["value"], abs=tolerance)


@cases("fit")
def test_fits(given, expected):
    model = model_of(given, risk_of(given), l1=given["l1"], l2=given["l2"])
    model.fit(given["X"], given["y"], sample_weight=given["sample_weight"])
    assert model.converged_
    assert model.objective_ == pytest.approx(expected["value"], abs=1e-7)
    if given["l2"]:
        np.testing.assert_allclose(model.coef_.ravel(), expected["coefficients"], atol=1e-3)


@cases("conformal")
def test_conformal_ranks(given, expected):
    scores = np.arange(1.0, given["rows"] + 1)
    threshold = partial(sw.conformal_threshold, scores, level=given["coverage"], risk=risk_of(given))
    if expected["rank"] > given["rows"]:
        with pytest.raises(sw.InputError, match="needs at least"):
            threshold()
    else:
        assert threshold() == scores[expected["rank"] - 1]
