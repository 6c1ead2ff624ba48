import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import seawall as sw
from tests.support.tables import customers, save


def test_files_of_format_1_predict_what_they_did(saved, folder):
    expected = json.loads((folder / "expected.json").read_text())[saved.stem]
    model, rows = sw.load(saved), folder / "new_rows.csv"
    if model.classes is None:
        assert_allclose(model.predict(rows), expected["predict"], rtol=1e-9)
    else:
        assert model.predict(rows).tolist() == expected["predict"]
        assert_allclose(model.predict_proba(rows), expected["predict_proba"], rtol=1e-9)


@pytest.mark.parametrize("name", ["thresholds", "blind_thresholds", "loss_layer", "frequencies", "adapted"])
def test_files_of_format_2_predict_what_they_did(folder, name):
    folder = folder.with_name("format_2")
    model, rows = sw.load(folder / f"{name}.seawall"), folder / "new_rows.csv"
    found = (
        [model.predict_proba(rows, calibrated=each) for each in (False, True)]
        if model.classes
        else model.predict_interval(rows)
        if name == "adapted"
        else model.predict(rows)
    )
    assert_allclose(found, json.loads((folder / "expected.json").read_text())[name], rtol=1e-9)


@pytest.mark.parametrize("name", ["whole_classes", "whole_counts"])
def test_whole_files_of_format_2_keep_their_intervals_by_subgroup(folder, name):
    folder = folder.with_name("format_2")
    model, rows = sw.load(folder / f"{name}.seawall"), folder / "new_rows.csv"
    methods = (model.predict_proba, model.predict_set) if model.classes else (model.predict, model.predict_interval)
    found = np.column_stack([methods[0](rows), methods[1](rows, level=0.8, risk="worst-subgroup")])
    assert_allclose(found, json.loads((folder / "expected.json").read_text())[name], rtol=1e-9)


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_saving_changes_nothing(tmp_path, kind):
    model = sw.fit_table(customers(120), target="home city", model=kind, risk="mean")
    model.save(tmp_path / "first")
    loaded = sw.load(tmp_path / "first")
    assert_array_equal(loaded.predict_proba(customers(seed=1)), model.predict_proba(customers(seed=1)))
    assert (loaded.summary, loaded.classes) == (model.summary, model.classes)


def test_a_truncated_file(saved, tmp_path):
    content = saved.read_bytes()
    for length in (0, 7, 100, len(content) // 2, len(content) - 1):
        with pytest.raises(sw.InputError, match="it is cut short, or is not a seawall model"):
            sw.load(save(tmp_path, content[:length]))


def test_a_changed_bit(saved, tmp_path):
    content = bytearray(saved.read_bytes())
    content[-40] ^= 1
    with pytest.raises(sw.InputError, match="has changed since it was saved"):
        sw.load(save(tmp_path, content))


def test_a_foreign_file(tmp_path):
    weights = {"w": np.zeros(2)}
    nested = safetensors.numpy.save(weights, {"seawall": "[" * 100_000})
    for content in (b"a,b\n1,2\n" * 9, pickle.dumps(weights), safetensors.numpy.save(weights), nested):
        with pytest.raises(sw.InputError, match="is not a seawall model"):
            sw.load(save(tmp_path, content))
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(sw.InputError, match="There is no model file"):
            sw.load(path)


def test_a_newer_file(folder, altered):
    with pytest.raises(sw.InputError, match=r"has format 4, and this seawall reads up to format 3\. Upgrade"):
        sw.load(altered(folder / "linear_regression.seawall", lambda header, _: header.update(format=4, encoder=None)))


CHANGES = {
    "unknown estimator": lambda header, _: header["estimator"].update(kind="os.system"),
    "unknown feature": lambda header, _: header["encoder"][0].update(type="eval"),
    "one feature fewer": lambda header, _: header["encoder"].pop(),
    "no features": lambda header, _: header["encoder"].clear(),
    "a repeated name": lambda header, _: header["encoder"][0].update(name="income"),
    "a scale of zero": lambda header, _: header["encoder"][3].update(scale=0.0),
    "a scale of NaN": lambda header, _: header["encoder"][3].update(scale=np.nan),
    "one class more": lambda header, _: header["classes"].append("returns"),
    "classes of two types": lambda header, _: header.update(classes=["a", 1]),
    "another kind in the summary": lambda header, _: header["summary"].update(model="trees"),
    "an infinite coefficient": lambda _, arrays: arrays["coef"].fill(np.inf),
    "a transposed array": lambda _, arrays: arrays.update(coef=arrays["coef"].T.copy()),
    "single precision": lambda _, arrays: arrays.update(coef=arrays["coef"].astype(np.float32)),
    "an absent array": lambda _, arrays: arrays.pop("intercept"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_contents_are_checked_even_under_a_right_checksum(folder, altered, change):
    path = folder / "linear_classification.seawall"
    assert sw.load(altered(path, lambda *_: None)).classes == ["leaves", "stays"]
    with pytest.raises(sw.InputError, match="Cannot load"):
        sw.load(altered(path, CHANGES[change]))


def test_an_old_model_is_saved_in_the_newest_format_under_the_same_keys(saved, folder, tmp_path):
    model, rows = sw.load(saved), folder / "new_rows.csv"
    model.save(tmp_path / "again")
    assert_array_equal(sw.load(tmp_path / "again").predict(rows), model.predict(rows))
    with safetensors.safe_open(saved, "numpy") as old, safetensors.safe_open(tmp_path / "again", "numpy") as new:
        before, after = (json.loads(file.metadata()["seawall"]) for file in (old, new))
        assert sorted(old.keys()) == sorted(new.keys())
    assert (after["format"], after["stages"]) == (3, ["habits", "encoder", "estimator"])
    assert all(after[key] == before[key] for key in ("target", "classes", "summary"))
    assert after["estimator"]["kind"] == before["estimator"]["kind"]


def test_several_predictors_are_averaged(folder, altered, tmp_path):
    def add_a_constant(header, arrays):
        stages = ["habits", "encoder", "estimator", "estimator.1"]
        header.update({"format": 2, "stages": stages, "estimator.1": {"kind": "linear"}})
        arrays.update({"coef.estimator.1": 0 * arrays["coef"], "intercept.estimator.1": np.array([10.0])})

    path, rows = folder / "linear_regression.seawall", folder / "new_rows.csv"
    sw.load(altered(path, add_a_constant)).save(tmp_path / "again")
    assert_allclose(sw.load(tmp_path / "again").predict(rows), (sw.load(path).predict(rows) + 10) / 2)


@pytest.mark.parametrize(
    "stages",
    [[], ["habits", "encoder"], ["encoder", "habits", "estimator"], ["habits", "encoder", "estimator", "target"]],
)
def test_stages_must_be_known_and_in_order(folder, altered, stages):
    with pytest.raises(sw.InputError, match="do not fit together"):
        sw.load(altered(folder / "linear_regression.seawall", lambda header, _: header.update(format=2, stages=stages)))


@pytest.mark.parametrize("name", ["adapted_twice", "adapted_reweighted"])
def test_protected_files_of_format_2_keep_their_decisions_also_when_saved_again(folder, name, tmp_path):
    folder = folder.with_name("format_2")
    rows, expected = folder / "new_rows.csv", json.loads((folder / "adapted.json").read_text())[name]
    sw.load(folder / f"{name}.seawall").save(tmp_path / "again")
    for model in map(sw.load, (folder / f"{name}.seawall", tmp_path / "again")):
        assert model.predict(rows).tolist() == expected["predict"]
        assert_allclose(model.predict_proba(rows), expected["own"], rtol=1e-9)
        assert_allclose(model.predict_proba(rows, calibrated=True), expected["calibrated"], rtol=1e-9)
