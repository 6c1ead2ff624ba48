"""sw.audit against plain computations."""

import datetime
import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy.stats import binomtest
from sklearn.metrics import log_loss, roc_auc_score

import seawall as sw

RNG = np.random.default_rng(0)
LOSSES, LABELS = RNG.exponential(size=2000), RNG.choice(["a", "b", "c"], 2000, p=[0.89, 0.1, 0.01])


def test_the_curve_holds_the_means_of_the_largest_losses():
    curve = sw.audit(torch.tensor(LOSSES, requires_grad=True), protect=0.25).curve
    assert [point.share for point in curve] == [1, 0.7, 0.5, 0.3, 0.25, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01]
    for point in curve:
        count = round(point.share * 2000)
        assert point.loss.value == pytest.approx(np.sort(LOSSES)[-count:].mean())
        assert point.loss.low < point.loss.value < point.loss.high
        assert point.loss.rows == pytest.approx(count)
        assert point.loss.supported == (count >= 30)


def test_a_tail_of_one_row_has_no_upper_bound():
    report = sw.audit(LOSSES[:50])
    assert report.worst_case(sw.CVaR(tail=0.01)).high == math.inf
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["curve"][-1]["loss"]["high"] is None
    assert "too few to trust" in repr(report)


def test_error_rates_have_wilsons_interval():
    rate = sw.audit(np.arange(200) < 13).worst_case(sw.Mean())
    assert (rate.low, rate.high) == pytest.approx(binomtest(13, 200).proportion_ci(method="wilson"))
    assert sw.audit(np.zeros(200)).worst_case(sw.Mean()).high > 0.01


def test_the_subgroup_table():
    report = sw.audit(LOSSES, subgroups=LABELS)
    expected = pd.Series(LOSSES).groupby(LABELS).agg(["mean", "size"]).sort_values("mean", ascending=False)
    assert [each.name for each in report.subgroups] == list(expected.index)
    assert [each.rows for each in report.subgroups] == list(expected["size"])
    assert [each.loss.value for each in report.subgroups] == pytest.approx(list(expected["mean"]))
    assert [each.loss.supported for each in report.subgroups] == list(expected["size"] >= 30)
    assert report.worst_case(sw.WorstSubgroup()).value == pytest.approx(expected["mean"].max())


def test_a_frame_of_subgroups_is_crossed_and_a_missing_label_is_a_subgroup():
    crossed = pd.DataFrame({"x": ["u", "u", None, None], "y": [1, 2, None, None]})
    names = [each.name for each in sw.audit([1.0, 2, 3, 4], subgroups=crossed).subgroups]
    assert names == ["x: (missing), y: (missing)", "x: u, y: 2", "x: u, y: 1"]


def test_weights_mask_rows_and_their_scale_does_not_matter():
    weights = RNG.integers(3, size=2000)
    risk, kept = sw.Chi2(radius=0.2), weights > 0
    masked = sw.audit(np.where(kept, LOSSES, np.nan), sample_weight=weights * 1e6).worst_case(risk)
    plain = sw.audit(LOSSES[kept], sample_weight=weights[kept]).worst_case(risk)
    assert (masked.value, masked.high) == pytest.approx((risk(LOSSES.repeat(weights)).item(), plain.high))


def test_a_risk_known_only_by_its_worst_case_is_resampled():
    class Average(sw.Risk):
        def worst_case(self, losses, **options):
            return sw.Mean().worst_case(losses, **options)

    own, known = (sw.audit(LOSSES).worst_case(risk) for risk in (Average(), sw.Mean()))
    assert own.high - own.low == pytest.approx(known.high - known.low, rel=0.2)


def features(rows, rng):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in rng.integers(365, size=rows)]
    return pl.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "income": pl.Series(np.where(rng.random(rows) < 0.08, np.nan, rng.normal(size=rows))).fill_nan(None),
            "day": days,
        }
    )


@pytest.mark.parametrize(
    ("planted", "words"),
    [
        ((pl.col("age") > 60) & (pl.col("region") == "south"), ["age > ", "region = south"]),
        (pl.col("income").is_null(), ["income is missing"]),
        (pl.col("day") > datetime.date(2024, 11, 25), ["day > 2024-11-"]),
    ],
)
def test_a_planted_tail_is_found(planted, words):
    frame = features(6000, np.random.default_rng(1))
    inside = frame.select(planted).to_series().to_numpy()
    segment = sw.audit(RNG.exponential(size=6000) + 6 * inside, features=frame).tail[0]
    assert all(each.startswith(word) for each, word in zip(sorted(segment.conditions), words, strict=True))
    assert segment.share == pytest.approx(inside.mean(), abs=0.02)
    assert segment.tail_share > 0.6
    assert segment.loss.value > 6


def test_noise_is_not_described():
    found = [sw.audit(rng.exponential(size=1500), features=features(1500, rng)).tail for rng in RNG.spawn(30)]
    assert sum(map(bool, found)) <= 1


def test_probabilities_give_cross_entropy_auc_and_calibration():
    stated = RNG.random(20_000)
    targets = np.where(RNG.random(20_000) < stated, "yes", "no")
    for predictions, options in [(stated, {}), (1 - stated, {"positive": "no"}), (np.c_[1 - stated, stated], {})]:
        figures = sw.audit(targets=targets, predictions=predictions, **options).to_dict()
        assert figures["mean_loss"] == pytest.approx(log_loss(targets, stated))
        assert figures["accuracy"] == pytest.approx(np.mean((stated > 0.5) == (targets == "yes")))
        assert figures["auc"] == pytest.approx(roc_auc_score(targets, stated))
        assert figures["calibration_error"] < 0.015
    flattened = sw.audit(targets=targets, predictions=0.25 + stated / 2).calibration
    assert flattened.error == pytest.approx(0.125, abs=0.01)
    with pytest.warns(UserWarning, match="may be the other's"):
        sw.audit(targets=targets, predictions=1 - stated)


def test_many_classes():
    probabilities, targets = RNG.dirichlet(np.ones(4), 300), RNG.integers(4, size=300)
    figures = sw.audit(targets=targets, predictions=probabilities).to_dict()
    assert figures["mean_loss"] == pytest.approx(log_loss(targets, probabilities))
    assert figures["auc"] == pytest.approx(roc_auc_score(targets, probabilities, multi_class="ovr"))


@pytest.mark.parametrize(
    ("targets", "predictions", "task", "loss", "mean"),
    [
        ([1.0, 2, 4], [1.0, 3, 1], "auto", "squared error", 10 / 3),
        ([1, 2, 4], [1, 2, 1], "classification", "error rate", 1 / 3),
        (["a", "b", "c"], ["A", "b", "b"], "auto", "error rate", 1 / 3),
        ([True, False, True], [1.0, 0.0, 0.0], "auto", "error rate", 1 / 3),
        ([0, 0], [0.5, 0.5], "auto", "cross-entropy", math.log(2)),
        ([0, 1], [0.5, 0.5], "regression", "squared error", 0.25),
    ],
)
def test_what_predictions_are(targets, predictions, task, loss, mean):
    figures = sw.audit(targets=targets, predictions=predictions, task=task).to_dict()
    assert (figures["loss"], figures["mean_loss"]) == (loss, pytest.approx(mean))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either losses"),
        ({"losses": 0.5}, 'reduction="none"'),
        ({"losses": [1, np.nan]}, "NaN at row 1"),
        ({"losses": [1, 2], "sample_weight": [1, -1]}, "negative"),
        ({"losses": [1, 2], "subgroups": ["a"]}, "each of the 2 rows"),
        ({"losses": [1, 2], "features": np.ones((3, 1))}, "one row for each"),
        ({"losses": [1, 2], "protect": 10}, "protect=0.1"),
        ({"targets": [0, 1], "predictions": [-2.0, 3.0]}, "neither those nor probabilities"),
        ({"targets": ["a", "b"], "predictions": ["x", "y"]}, "spelled alike"),
        ({"targets": ["a", "b"], "predictions": [0.2, 0.7], "positive": "c"}, "one of the target's classes"),
        ({"targets": [0, 1], "predictions": [[0.9, 0.9], [0.5, 0.5]]}, "sum to 1"),
        ({"targets": [0, 1], "predictions": [0.5, np.inf]}, "infinity at row 1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(sw.InputError, match=message):
        sw.audit(**arguments)


def test_a_subgroup_risk_needs_subgroups():
    with pytest.raises(sw.InputError, match="Pass subgroups="):
        sw.audit(LOSSES).worst_case(sw.WorstSubgroup())


def test_hard_predictions_in_another_spelling_get_a_warning():
    with pytest.warns(UserWarning, match="holds only 0 and 1"):
        sw.audit(targets=["bad", "good", "good"], predictions=[0, 1, 0])


def test_columns_named_for_other_classes_are_not_taken_in_order():
    predictions = pl.DataFrame(np.eye(3) * 0.7 + 0.1, ["probability_b", "probability_c", "probability_d"])
    with pytest.raises(sw.InputError, match="'a' has no column"):
        sw.audit(targets=["a", "b", "c"], predictions=predictions)


def test_probabilities_in_the_wrong_order_warn():
    with pytest.warns(UserWarning, match="another order"):
        sw.audit(targets=["a", "b"] * 20, predictions=[[0.2, 0.8], [0.9, 0.1]] * 20)


def test_the_marginal_figure_finds_a_hard_region_and_not_noise():
    rng = np.random.default_rng(0)
    features, noise = pl.DataFrame({"a": rng.random(6000), "b": rng.random(6000)}), rng.exponential(size=6000)
    in_noise = sw.audit(noise, features=features, protect=0.2)
    assert in_noise.marginal.low < 1 < in_noise.marginal.high < in_noise.worst_case(sw.CVaR(tail=0.2)).value / 2
    in_region = sw.audit(noise * np.where(features["a"] > 0.8, 3, 1), features=features, protect=0.2)
    assert in_region.marginal.value == pytest.approx(3, abs=0.25)
    assert "lower estimate" in str(in_region)
    assert in_region.to_dict()["marginal"]["value"] == in_region.marginal.value
    assert sw.audit(noise).marginal is None
