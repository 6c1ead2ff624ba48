"""The estimators take what scikit-learn's do, and a column's container does not decide its meaning."""

from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import seawall as sw
from tests.support.people import people

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 100, 600).round(2)
LEVEL = RNG.choice(["a", "b", "c"], 600)
Y = X + 30 * (LEVEL == "b")
TABLE = people(800)


def trees(**options):
    return sw.DROBoostingRegressor(sw.Mean(), n_estimators=60, **options)


def decimals(values):
    return [Decimal(str(each)) for each in values]


FRAMES = {
    "object": lambda x, level: pd.DataFrame({"x": x, "level": level}, dtype=object),
    "decimal": lambda x, level: pd.DataFrame({"x": decimals(x), "level": pd.Categorical(level)}),
    "nullable": lambda x, level: pd.DataFrame({"x": x, "level": level}).convert_dtypes(),
    "large": lambda x, level: pa.table({"x": decimals(x), "level": pa.array(level, pa.large_string())}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "view": lambda x, level: pa.table({"x": x, "level": pa.array(list(map(str, level)), pa.string_view())}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "dictionary": lambda x, level: pa.table({"x": x, "level": pa.array(level).dictionary_encode()}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": lambda x, level: pl.DataFrame(
        {"x": pl.Series(x).cast(pl.Decimal(9, 2)), "level": pl.Series(level, dtype=pl.Categorical)}
    ),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_the_container_does_not_matter(make):
    plain = pd.DataFrame({"x": X, "level": LEVEL})
    reference, model = trees().fit(plain, Y), trees().fit(make(X, LEVEL), Y)
    assert reference.score(plain, Y) > 0.99
    for each in (reference, model):
        np.testing.assert_allclose(each.predict(make(X, LEVEL)), reference.predict(plain))
        assert each.predict(make(X[7:8], LEVEL[7:8])) == pytest.approx(reference.predict(plain)[7])


def test_a_code_stays_a_code_in_a_later_frame():
    codes = RNG.choice(["250", "401", "V57"], 600)
    model = trees().fit(pd.DataFrame({"code": codes}), 10.0 * (codes == "401"))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"code": [250, 401]})), [0, 10], atol=0.1)


def test_a_transformer_is_called_as_cross_validation_calls_it():
    levels, y = RNG.integers(0, 300, (900, 1)), RNG.integers(0, 2, 900)
    pipeline = make_pipeline(TargetEncoder(cv=KFold(5)), sw.DROLinearClassifier(sw.Mean()))
    search = sw.RobustnessSearchCV(pipeline, risks=[], cv=KFold(3)).fit(levels, y)
    for l2, found in zip(
        [each["l2"] for each in search.cv_results_["params"]], search.cv_results_["mean_loss"], strict=True
    ):
        pipeline[-1].set_params(l2=l2)
        expected = -cross_val_score(pipeline, levels, y, cv=KFold(3), scoring="neg_log_loss").mean()
        assert found == pytest.approx(expected, abs=1e-4)


class WorstOfItsOwn(sw.Risk):
    def worst_case(self, losses, *, sample_weight=None, subgroups=None):
        assert subgroups is not None
        return sw.WorstSubgroup(penalty=0.1).worst_case(losses, sample_weight=sample_weight, subgroups=subgroups)


def test_a_users_risk_gets_the_subgroups_in_trees_and_in_the_audit():
    features, y = TABLE["skill", "job"], TABLE["paid"]
    ordinary, own = (
        sw.DROBoostingClassifier(risk, n_estimators=30, num_leaves=4).fit(features, y, **extra)
        for risk, extra in ((sw.Mean(), {}), (WorstOfItsOwn(), {"subgroups": y}))
    )
    rare = [
        log_loss(np.ones(len(rows)), each.predict_proba(rows), labels=[0, 1])
        for each in (ordinary, own)
        for rows in [features.filter(y == "yes")]
    ]
    assert rare[1] < 0.8 * rare[0]
    audit = sw.audit(TABLE["wage"], subgroups=y)
    assert audit.worst_case(WorstOfItsOwn()).value == pytest.approx(
        audit.worst_case(sw.WorstSubgroup(penalty=0.1)).value
    )


@pytest.mark.parametrize(
    "model",
    [
        sw.DROLinearClassifier(sw.WorstSubgroup()),
        sw.DROBoostingClassifier(sw.WorstSubgroup(), n_estimators=5, early_stopping=False),
    ],
)
def test_several_columns_are_crossed(model):
    features, y, columns = TABLE["skill", "job"], TABLE["paid"], TABLE["sex", "paid"]
    expected = model.fit(features, y, subgroups=TABLE["sex"] + y).predict_proba(features)
    for form in (columns, columns.to_pandas(), columns.to_numpy(), columns.to_dict(as_series=False)):
        np.testing.assert_allclose(model.fit(features, y, subgroups=form).predict_proba(features), expected, atol=1e-5)


def test_scikit_learns_conventions():
    features, y = TABLE["skill", "job"], TABLE["paid"]
    scorer = sw.risk_scorer(sw.CVaR(tail=0.5), loss="error")
    tuned = TunedThresholdClassifierCV(sw.DROLinearClassifier(), scoring=scorer, cv=2).fit(features, y)
    assert -tuned.best_score_ == pytest.approx(2 * (1 - tuned.score(features, y)), abs=0.05)
    search = sw.RobustnessSearchCV(sw.DROBoostingClassifier(n_estimators=3, n_jobs=-2), risks=[]).fit(features, y)
    assert search.feature_names_in_.tolist() == ["skill", "job"]


@pytest.mark.parametrize("model", [sw.DROLinearClassifier(), sw.DROBoostingClassifier()])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_too_many_classes_are_refused(model):
    with pytest.raises(sw.InputError, match=r"15,000 classes.*limit"):
        model.fit(np.zeros((30_000, 1)), np.arange(30_000) // 2)


@pytest.mark.parametrize("constraints", [[1, 0], {"x": 1}, {0: 1}])
def test_monotone_constraints_and_importances(constraints):
    frame, y = pd.DataFrame({"x": X, "noise": RNG.random(600)}), X + 20 * np.sin(X / 4)
    grid = pd.DataFrame({"x": np.linspace(0, 100, 300), "noise": 0.5})
    free, held = (trees(monotone_constraints=each).fit(frame, y) for each in (None, constraints))
    assert np.diff(free.predict(grid)).min() < -1
    assert np.diff(held.predict(grid)).min() >= 0
    assert free.feature_importances_.sum() == pytest.approx(1)
    assert free.feature_importances_[0] > 0.95


@pytest.mark.parametrize("constraints", [[1], {"z": 1}, [2, 0], {"level": 1}])
def test_bad_monotone_constraints(constraints):
    with pytest.raises(sw.InputError, match="monotone"):
        trees(monotone_constraints=constraints).fit(pd.DataFrame({"x": X, "level": LEVEL}), Y)


@pytest.mark.parametrize(("system", "threads"), [("darwin", {1}), ("linux", {2})])
def test_lightgbm_gets_one_thread_beside_torch_on_macos(monkeypatch, system, threads):
    seen, build, predict = set(), lightgbm.Booster.__init__, lightgbm.Booster.predict

    def building(self, params=None, *arguments, **options):
        seen.update([params["num_threads"]] if params else [])
        build(self, params, *arguments, **options)

    monkeypatch.setattr(lightgbm.Booster, "__init__", building)
    monkeypatch.setattr(lightgbm.Booster, "predict", lambda *a, **k: seen.add(k["num_threads"]) or predict(*a, **k))
    monkeypatch.setattr("sys.platform", system)
    trees(n_jobs=2).fit(X[:, None], Y).predict(X[:, None])
    assert seen == threads
