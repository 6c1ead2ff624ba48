"""Free text, exposure, monotone columns and recent rows, each against something independent."""

import base64
import json
import re
import zlib

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.pipeline import make_pipeline

import seawall as sw
from seawall.cli import main
from seawall.tables import FreeText
from seawall.tabular.stages import Adaptation, Recalibration
from tests.support.claims import claims
from tests.support.people import people
from tests.support.reviews import reviews


@pytest.fixture(scope="module")
def text_model():
    return sw.fit_table(reviews(900), target="liked", log=len)


def tf_idf_loss(train, new):
    rival = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=3))
    return log_loss(new["liked"], rival.fit(train["review"], train["liked"]).predict_proba(new["review"]))


class TestFreeText:
    def test_the_terms_are_scikit_learns_tf_idf(self):
        texts = reviews(200)["review"]
        theirs = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=5).fit_transform(texts)
        ours = FreeText.fit(texts).terms(texts) / 2
        assert ours.shape == theirs.shape
        np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=2e-3)

    def test_a_lone_column_of_text_reaches_tf_idf(self):
        train, new = reviews(900).drop("minutes"), reviews(1000, 1)
        model = sw.fit_table(train, target="liked")
        assert log_loss(new["liked"], model.predict_proba(new)) < 1.04 * tf_idf_loss(train, new)

    def test_other_columns_add_to_it(self, text_model):
        new = reviews(1000, 1)
        assert log_loss(new["liked"], text_model.predict_proba(new)) < 0.85 * tf_idf_loss(reviews(900), new)

    def test_a_streamed_table_learns_from_it_too(self, tmp_path):
        train, new = reviews(900).drop("minutes"), reviews(1000, 1)
        train.write_parquet(tmp_path / "t.parquet")
        model = sw.fit_table(tmp_path / "t.parquet", target="liked", stream=True)
        assert log_loss(new["liked"], model.predict_proba(new)) < 1.1 * tf_idf_loss(train, new)

    def test_a_training_rows_score_has_not_seen_its_target(self):
        texts, noise = reviews(600)["review"], np.random.default_rng(0).normal(size=(600, 1))
        assert abs(np.corrcoef(FreeText.fit(texts, None, noise).scores(texts)[:, 0], noise[:, 0])[0, 1]) < 0.15

    def test_the_file_holds_no_word_and_no_hash_of_a_rare_one(self, tmp_path):
        table = reviews(300).with_row_index()
        marks = pl.when(pl.col("index") < 4).then(pl.lit(" zanzibar")).when(pl.col("index") < 200).then(pl.lit(" oslo"))
        table = table.with_columns(pl.col("review") + marks.otherwise(pl.lit(""))).drop("index")
        sw.fit_table(table, target="liked", model="linear", out=tmp_path)
        content = (tmp_path / "model.seawall").read_bytes()
        assert not re.search(rb"zanzibar|oslo|good0", content + (tmp_path / "report.html").read_bytes())
        stored = base64.b64decode(re.search(rb'hashes\\": \\"([^\\]*)', content)[1])
        assert zlib.crc32(b"oslo") in np.frombuffer(stored, "<u4")
        assert zlib.crc32(b"zanzibar") not in np.frombuffer(stored, "<u4")

    def test_capitals_spaces_blanks_and_new_words_are_harmless(self, text_model):
        new = reviews(20, 1)
        shouted = new.with_columns(pl.col("review").str.to_uppercase().str.replace_all(" ", "  \n"))
        np.testing.assert_allclose(text_model.predict_proba(shouted), text_model.predict_proba(new))
        odd = {"review": [None, "", "qqq zzz", "映画"], "minutes": [1.0] * 4}
        assert np.isfinite(text_model.predict_proba(odd, log=len)).all()

    def test_shift_sees_other_words_and_quotes_none(self, text_model):
        old, new = reviews(500, 2), reviews(500, 3)
        moved = new.with_columns(pl.col("review").str.replace_all("plain1", "plain2"))
        for model in (None, text_model):
            assert not sw.shift(old, new, model=model).shifted
            report = sw.shift(old, moved, model=model)
            assert report.shifted
            assert report.columns[0].name == "review"
            assert "plain" not in json.dumps(report.to_dict()["columns"])

    def test_the_training_table_as_a_reference_is_as_hard_as_held_out_rows(self):
        def rich(rows, seed):
            """Many rare words, which let the model learn its rows by heart."""
            words = np.random.default_rng(seed).integers(1500, size=(rows, 60))
            rare = pl.Series([" ".join(f" w{word}" for word in each) for each in words])
            table = reviews(rows, seed)
            cue = pl.Series(np.where(table["liked"].to_numpy() ^ (words[:, 0] < 75), " fine" * 4, " poor" * 4))
            return pl.DataFrame({"review": rare + cue, "liked": table["liked"]})

        train, new = rich(500, 0), rich(2000, 1)
        model = sw.fit_table(train, target="liked", model="linear")
        report = sw.shift(train, new, model=model).to_dict()
        assert report["reference_loss"] == pytest.approx(model.summary["robust"]["mean_loss"], rel=0.1)

    def test_it_is_a_reason_and_can_be_adapted(self, text_model, tmp_path, capsys):
        text_model.adapt(reviews(100, 4), log=len).save(tmp_path / "m")
        reviews(60, 5).write_csv(tmp_path / "new.csv")
        with pytest.raises(SystemExit):
            main(["predict", str(tmp_path / "m"), str(tmp_path / "new.csv"), "--explain"])
        assert (pl.read_csv(capsys.readouterr().out.encode())["reason_1"] == "review").mean() > 0.3

    def test_types_overrule_the_guess_both_ways(self):
        table = reviews(300).with_columns(
            tag=pl.col("review").str.extract(r"(\w+)"), code=pl.Series(np.arange(300).astype(str)) + "x"
        )
        for types, expected in (({}, ["review"]), ({"tag": "free-text", "review": "text"}, ["tag"])):
            encoder = sw.fit_table(table, target="liked", model="linear", types=types)._model.encoder
            assert list(encoder.of_kind(FreeText)) == expected
            assert "code" not in encoder.features


@pytest.fixture(scope="module")
def count_model():
    return sw.fit_table(claims(3000), target="claims", exposure="years", subgroups=[["region"], ["fleet"]])


class TestExposure:
    @pytest.mark.parametrize("stream", [False, True])
    def test_a_linear_model_is_the_poisson_glm(self, stream, tmp_path):
        table = claims(3000).select("bonus", "years", "claims")
        table.write_parquet(tmp_path / "t.parquet")
        options = {"model": "linear", "risk": "mean", "stream": stream}
        model = sw.fit_table(tmp_path / "t.parquet", target="claims", exposure="years", **options)
        glm = PoissonRegressor(alpha=0, tol=1e-8).fit(
            table[["bonus"]], table["claims"] / table["years"], table["years"]
        )
        np.testing.assert_allclose(model.predict(table), glm.predict(table[["bonus"]]) * table["years"], rtol=0.015)

    def test_the_count_is_in_proportion_to_it_even_after_adapting(self, count_model):
        new, adapted = claims(200, 1), count_model.adapt(claims(400, 2, factor=2.0))
        assert adapted.report.changed
        for model in (count_model, adapted):
            tripled = model.predict(new.with_columns(pl.col("years") * 3), log=len)
            np.testing.assert_allclose(tripled, 3 * model.predict(new))
        assert count_model.predict(new.row(0, named=True) | {"years": 0}, log=len) == pytest.approx(0)

    def test_its_unit_does_not_matter(self):
        table, new = claims(800), claims(50, 1)
        in_days = pl.col("years") * 256
        years, days = (
            sw.fit_table(each, target="claims", exposure="years") for each in (table, table.with_columns(in_days))
        )
        np.testing.assert_allclose(days.predict(new.with_columns(in_days)), years.predict(new), rtol=0.03)

    def test_the_totals_are_right_in_each_subgroup(self, count_model):
        table = claims(3000).with_columns(predicted=count_model.predict(claims(3000)))
        for column in ("region", "fleet", pl.lit(0)):
            totals = table.group_by(column).agg(pl.col("claims", "predicted").sum())
            np.testing.assert_allclose(totals["predicted"], totals["claims"], rtol=0.04)

    def test_intervals_are_whole_numbers_that_cover(self, count_model):
        new = claims(4000, 1)
        ends, y = count_model.predict_interval(new), new["claims"].to_numpy()
        np.testing.assert_array_equal(ends, ends.round())
        assert 0.87 < ((ends[:, 0] <= y) & (y <= ends[:, 1])).mean() < 0.94

    def test_intervals_widen_as_poisson_noise_does_beyond_the_training_exposures(self, count_model):
        long, longer = (claims(500, 1).with_columns(years=years) for years in (100.0, 400.0))
        widths = [np.diff(count_model.predict_interval(each)).mean() for each in (long, longer)]
        assert widths[1] / widths[0] == pytest.approx(2, rel=0.05)
        deviation = np.sqrt(count_model.predict(long)).mean()
        assert widths[0] == pytest.approx(2 * 1.645 * deviation, rel=0.2)

    def test_shift_measures_and_forecasts_the_deviance_of_the_counts(self, count_model):
        new = claims(2000, 1)
        report = sw.shift(claims(3000), new, model=count_model).to_dict()
        deviance = mean_poisson_deviance(new["claims"], count_model.predict(new))
        assert report["loss"]["value"] == pytest.approx(deviance)
        assert report["forecast"]["value"] == pytest.approx(deviance, rel=0.15)

    @pytest.mark.parametrize(
        ("change", "options", "cause"),
        [
            (pl.col("claims"), {"task": "classification"}, "not to classes"),
            (pl.col("claims").cast(pl.String) + " claims filed", {"types": {"claims": "text"}}, "holds classes"),
            (pl.col("claims"), {"objective": "squared"}, "squared error does not allow"),
            (pl.col("claims"), {"weight": "years"}, "no other role"),
            (pl.col("years") - 1, {}, "0 or more in every row"),
            (pl.col("years").round(), {}, "exposure of 0"),
        ],
    )
    def test_what_does_not_apply_is_refused(self, change, options, cause):
        with pytest.raises(sw.InputError, match=cause):
            sw.fit_table(claims(200).with_columns(change), target="claims", exposure="years", **options)

    def test_an_audit_of_the_predictions_measures_the_same_deviance(self, count_model):
        new = claims(500, 1)
        given = {"targets": new["claims"], "objective": "poisson"}
        report = sw.audit(predictions=count_model.predict(new), **given)
        assert report.overall.loss.value == pytest.approx(
            mean_poisson_deviance(new["claims"], count_model.predict(new))
        )
        with pytest.raises(sw.InputError, match="predictions above 0"):
            sw.audit(predictions=np.zeros(500), **given)

    def test_a_blank_exposure_is_refused_when_predicting(self, count_model):
        with pytest.raises(sw.InputError, match="is the exposure"):
            count_model.predict(claims(1).row(0, named=True) | {"years": None}, log=len)


def wavy(rows, seed, *, flipped=False):
    """The target goes up and down with ``x``, and one subgroup is far off a line."""
    rng = np.random.default_rng(seed)
    x, z, kind = rng.uniform(-3, 3, rows), rng.normal(size=rows), rng.choice(list("abc"), rows)
    signal = (-1 if flipped else 1) * (0.4 * x + np.sin(3 * x)) + z * np.where(kind == "a", -2, 1) - 0.1 * z
    amount = signal + 0.5 * rng.normal(size=rows)
    table = pl.DataFrame({"x": x, "z": z, "kind": kind, "amount": amount, "class": (amount > 0).astype(int)})
    return table.with_columns(count=pl.Series(rng.poisson(np.exp(signal / 3))))


def assert_monotone(model, directions):
    rows, grid = wavy(25, 9), np.linspace(-5, 5, 41)
    for name, sign in directions.items():
        table = pl.concat([rows.with_columns(pl.lit(value).alias(name)) for value in grid])
        outputs = model.predict_proba(table, log=len)[:, 1] if model.classes else model.predict(table, log=len)
        assert (sign * np.diff(outputs.reshape(len(grid), -1), axis=0) >= -1e-12).all()


class TestMonotone:
    @pytest.mark.parametrize(
        ("target", "options"),
        [
            ("amount", {}),
            ("amount", {"model": "linear", "subgroups": [["kind"], ["x"]]}),
            ("amount", {"model": "trees", "objective": "pinball:quantile=0.8"}),
            ("class", {"subgroups": [["kind", "class"], ["x", "class"]]}),
            ("class", {"risk": "chi2:penalty=1"}),
            ("count", {"objective": "poisson", "subgroups": "kind", "model": "linear"}),
        ],
        ids=str,
    )
    def test_it_holds_for_the_saved_and_the_adapted_model(self, target, options, tmp_path):
        drop = [name for name in ("amount", "class", "count") if name != target]
        sw.fit_table(wavy(500, 0), target=target, drop=drop, monotone={"x": "up", "z": "up"}, out=tmp_path, **options)
        model = sw.load(tmp_path / "model.seawall")
        assert_monotone(model, {"x": 1, "z": 1})
        later = wavy(200, 1, flipped=True).with_columns(pl.col("amount") + 2, pl.col("count") * 3)
        adapted = model.adapt(later.filter((pl.col("class") == 1) | (pl.col("z") > 0)), reference=wavy(500, 0))
        assert adapted._model.every(Adaptation)
        assert_monotone(adapted, {"x": 1, "z": 1})

    def test_it_holds_where_a_fold_lacks_some_labels(self):
        table = (
            wavy(500, 0)
            .drop("class", "count")
            .select((pl.int_range(500) % 90).cast(pl.String).add("a").alias("shop"), pl.all())
        )
        model = sw.fit_table(table, target="amount", monotone={"x": "up"}, model="linear")
        assert (model.predict(table.with_columns(pl.col("x") + 0.5)) >= model.predict(table)).all()

    def test_without_it_the_model_is_not_monotone(self):
        with pytest.raises(AssertionError):
            assert_monotone(sw.fit_table(wavy(500, 0), target="amount", drop="class,count"), {"x": 1})

    def test_down_keeps_what_does_go_down(self):
        table = wavy(500, 0, flipped=True).drop("class", "count")
        model = sw.fit_table(table, target="amount", monotone="X=down")
        assert_monotone(model, {"x": -1})
        assert model.score(table, table["amount"]) > 0.6

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ({"monotone": {"x": "higher"}}, "direction of 'x'"),
            ({"monotone": ["x"]}, "pairs of a column"),
            ({"monotone": "x=up,x=down"}, "both directions"),
            ({"monotone": "kind=up"}, "labels, text or dates"),
            ({"monotone": "x=up", "drop": "x"}, "does not learn from"),
            ({"monotone": "y=up"}, "no column 'y'"),
            ({"monotone": "x=up", "target": "kind"}, "two classes"),
            ({"monotone": "x=up", "stream": True, "model": "linear"}, "in memory"),
        ],
    )
    def test_what_does_not_apply_is_refused(self, options, cause):
        with pytest.raises(sw.InputError, match=cause):
            sw.fit_table(wavy(100, 0), **({"target": "amount"} | options))


class TestRecency:
    @staticmethod
    def series(drift, seed=0):
        rng = np.random.default_rng(seed)
        day, x = np.arange(1500) // 5, rng.normal(size=1500)
        return pl.DataFrame({"day": day, "x": x, "y": (1 + drift * day / 300) * x + 0.3 * rng.normal(size=1500)})

    def test_a_drifting_slope_is_followed(self):
        model = sw.fit_table(self.series(2.0), target="y", time="day", model="linear")
        assert model.summary["half_life"] < 200
        assert np.diff(model.predict({"day": [299, 299], "x": [0.0, 1.0]})) == pytest.approx(3, abs=0.3)

    def test_without_a_drift_all_rows_count_alike(self):
        assert sw.fit_table(self.series(0.0), target="y", time="day", model="linear").summary["half_life"] is None


class TestCalibrationBySubgroup:
    @staticmethod
    def scored(seed, rows=4000):
        rng = np.random.default_rng(seed)
        logits, kind = rng.normal(-2, 1.5, rows), rng.choice(list("abcd"), rows, p=[0.5, 0.3, 0.18, 0.02])
        return logits, kind, (logits + rng.logistic(size=rows) > 0).astype(int)

    def test_an_audit_names_each_kind_of_fault(self):
        logits, kind, y = self.scored(0, 20_000)
        stated = np.select([kind == "b", kind == "c"], [logits + 0.7, 0.3 * logits - 0.85], logits)
        report = sw.audit(targets=y, predictions=1 / (1 + np.exp(-stated)), subgroups=kind)
        faults = {each.name: each.fault for each in report.subgroup_calibration}
        assert faults == {"a": None, "b": "too high", "c": "too timid", "d": None}
        assert re.search(r"probabilities are too \w+ in [bc]", report.verdict)

    def test_true_probabilities_seldom_get_one(self):
        found = 0
        for logits, kind, y in map(self.scored, range(60)):
            report = sw.audit(targets=y, predictions=1 / (1 + np.exp(-logits)), subgroups=kind)
            found += any(each.fault for each in report.subgroup_calibration)
        assert found <= 2

    def test_a_fit_mends_a_slope_that_its_model_cannot_have(self):
        def table(seed):
            rows = people(4000, seed)
            noise = np.random.default_rng(seed + 10).logistic(size=4000)
            return rows.select(
                "skill", "sex", paid=pl.col("skill") * pl.when(sex="F").then(0.4).otherwise(3) + noise > 0
            )

        new, faults = table(1), []
        for subgroups in (None, ["sex", "paid"]):
            model = sw.fit_table(table(0), target="paid", model="linear", subgroups=subgroups)
            report = sw.audit(targets=new["paid"], predictions=model.predict_proba(new)[:, 1], subgroups=new["sex"])
            faults.append([each.fault for each in report.subgroup_calibration])
        assert all(faults[0])
        assert not any(faults[1])

    def test_a_calibrated_model_is_left_alone(self):
        model = sw.fit_table(people(), target="paid", drop="wage", model="linear", subgroups=["sex", "paid"])
        assert not model._model.every(Recalibration)
