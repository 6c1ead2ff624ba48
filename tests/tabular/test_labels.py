"""Labels are identities: matched by name before position, and by spelling last."""

import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import seawall as sw
from tests.support.customers import run

TIERS = ["bronze", "silver", "gold"]
NAMES = [
    ["+ve", "-ve"], ["=A1", "@home"], ["a", "A"], ["'quoted", "plain"], ["<=50K", ">50K"], ["no", "yes"], [-1, 1],
    [2, 10], [False, True], [0.5, 1.5], ["1", "one"], ["a,b", 'c "d"'], ["probability_x", "prediction"], ["é", "日本"],
    ["a b", "a_b"], ["-", "+", "++"], TIERS, ["10", "9", "x"], ["A+", "A", "A-"], ["none", "some", "all"],
    ["- x", "= y", "+ 1"],
]  # fmt: skip


def audit_of(capsys, *arguments):
    code, out, err = run(capsys, "audit", *arguments, "--json")
    assert code == 0, err
    return json.loads(out)


@pytest.mark.parametrize(("seed", "classes"), list(enumerate(NAMES)), ids=map(str, NAMES))
def test_fit_predict_and_audit_agree(capsys, tmp_path, seed, classes):
    rng = np.random.default_rng(seed)
    codes, file, out = rng.integers(0, len(classes), 240), tmp_path / "t.csv", tmp_path / "p.csv"
    pl.DataFrame({"x": rng.normal(codes, 0.5), "y": pl.Series(classes).gather(codes)}).write_csv(file)
    fitted = sw.fit_table(file, target="y", test=file, model="linear", risk="mean", out=tmp_path).summary["robust"]
    assert fitted["accuracy"] > 0.7
    assert run(capsys, "predict", tmp_path / "model.seawall", file, "--keep", "y", "--out", out)[0] == 0
    chances = next(csv.reader(out.read_text().splitlines()))[2:]
    for columns in [["prediction"], chances[::-1], *([name] for name in chances if len(classes) == 2)]:
        audit = audit_of(capsys, out, "--target", "y", "--prediction", ",".join(columns))
        assert audit["accuracy"] == pytest.approx(fitted["accuracy"])
        assert columns == ["prediction"] or audit["mean_loss"] == pytest.approx(fitted["mean_loss"])


@pytest.mark.parametrize(
    ("classes", "flag"), [(["a", "A", "b"], "--types=y=verbatim"), (["NA", "EU", "AS"], "--missing=?")]
)
def test_classes_that_the_model_tells_apart_stay_apart(capsys, tmp_path, classes, flag):
    rng, file, out = np.random.default_rng(0), tmp_path / "t.csv", tmp_path / "p.csv"
    codes = rng.integers(0, 3, 240)
    pl.DataFrame({"x": rng.normal(codes, 0.5), "y": np.take(classes, codes)}).write_csv(file)
    command = [
        "fit",
        file,
        "--target=y",
        "--test",
        file,
        "--model=linear",
        "--risk=mean",
        "--out",
        tmp_path,
        "--json",
        flag,
    ]
    accuracy = json.loads(run(capsys, *command)[1])["robust"]["accuracy"]
    run(capsys, "predict", tmp_path / "model.seawall", file, "--keep", "y", "--out", out)
    for columns in ("prediction", ",".join(f"probability_{name}" for name in classes)):
        audit = audit_of(capsys, out, "--target", "y", "--prediction", columns)
        assert (audit["rows"], audit["accuracy"]) == (240, pytest.approx(accuracy))


@pytest.mark.parametrize(
    "classes", [["a", "A"], ["a", "A", "b"], ["x", "x "], ["yes", "true", "no"], ["1", "1.0", "x"]]
)
def test_a_model_that_is_always_wrong(capsys, tmp_path, classes):
    targets = classes * 20
    predictions = targets[1:] + targets[:1]
    assert sw.audit(targets=targets, predictions=predictions).figures()["accuracy"] == 0
    if "x " not in classes:
        pl.DataFrame({"y": targets, "p": predictions}).write_csv(tmp_path / "t.csv")
        assert audit_of(capsys, tmp_path / "t.csv", "--target", "y", "--prediction", "p")["accuracy"] == 0


def test_spelling_matches_where_nothing_tells_labels_apart(capsys, tmp_path):
    assert sw.audit(targets=["Yes", "No"] * 9, predictions=["yes", "no "] * 9).figures()["accuracy"] == 1
    pl.DataFrame({"y": ["Yes", "yes", "NO", "no"] * 9, "p": ["yes", "yes", "no", "no"] * 9}).write_csv(
        tmp_path / "t.csv"
    )
    assert audit_of(capsys, tmp_path / "t.csv", "--target", "y", "--prediction", "p")["accuracy"] == 1


@pytest.mark.parametrize(
    "container", [np.array, pl.Series, lambda each: pd.DataFrame({"region": each}), lambda each: {"region": each}]
)
def test_subgroups_are_not_merged_by_spelling(container):
    audit = sw.audit(np.arange(40.0), subgroups=container(["NA", "EU", "eu", None] * 10))
    assert [each.rows for each in audit.subgroups] == [10] * 4


@pytest.mark.parametrize("pattern", ["{}", "p_{}", "score of {} (v2)"])
def test_names_come_before_positions(capsys, tmp_path, pattern):
    codes, names = np.arange(50) % 5 // 2, [pattern.format(tier) for tier in TIERS]
    table = pl.DataFrame(0.1 + 0.7 * np.eye(3)[codes], names).with_columns(tier=np.take(TIERS, codes))
    table.write_csv(tmp_path / "t.csv")
    from_file = audit_of(capsys, tmp_path / "t.csv", "--target", "tier", "--prediction", ",".join(names))
    for figures in (from_file, sw.audit(targets=table["tier"], predictions=table.to_pandas()[names]).figures()):
        assert (figures["accuracy"], figures["mean_loss"]) == (1, pytest.approx(-np.log(0.8)))


def test_features_only_describe_so_none_is_refused():
    features = pd.DataFrame({"day": ["01/02/2020", "03/04/2020"] * 200, "ratio": [np.inf, 1.0] * 200})
    assert sw.audit(np.tile([5.0, 1.0], 200) + np.arange(400) / 400, features=features).tail[0].tail_share == 1


def test_messages_in_python_name_arguments():
    table = pl.DataFrame({"day": ["01/02/2020", "03/04/2020"] * 20, "y": range(40)})
    with pytest.raises(sw.InputError, match="date_order=") as error:
        sw.fit_table(table, target="y")
    assert "--" not in str(error.value)


@pytest.mark.parametrize("content", ["y,p\n", "y,p\nyes,\nno,\n", "y,p\n,yes\n,no\n"])
def test_a_file_without_labels_is_refused(capsys, tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    assert run(capsys, "audit", tmp_path / "t.csv", "--target", "y", "--prediction", "p")[0] == 2


@pytest.mark.parametrize(
    "classes",
    [["5%", "10%"], ["$5", "-$10"], ["1.1", "1.10", "1.2"], ["01", "1"], ["2020-01-01", "2021-01-01"]],
    ids=str,
)
def test_classes_that_look_like_quantities(capsys, tmp_path, classes):
    codes, file, out = np.arange(90) % len(classes), tmp_path / "t.csv", tmp_path / "p.csv"
    pl.DataFrame({"x": codes + np.linspace(0, 0.5, 90), "y": np.take(classes, codes)}).write_csv(file)
    sw.fit_table(file, target="y", types={"y": "text"}, model="linear", risk="mean", out=tmp_path)
    run(capsys, "predict", tmp_path / "model.seawall", file, "--keep", "y", "--out", out)
    chances = [f"probability_{name}" for name in classes]
    for columns in ("prediction", ",".join(chances), *chances[: len(classes) == 2]):
        for flags in ([], ["--types=y=text"]):
            assert audit_of(capsys, out, "--target", "y", "--prediction", columns, *flags)["accuracy"] == 1


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda x: f"-${-x}" if x < 0 else f"${x}", {}),
        (lambda x: f"{x} kg", {}),
        (lambda x: f"{x + 5}.250", {"decimal": "comma"}),
        (lambda x: f"{x + 5},250", {"decimal": "comma"}),
    ],
)
def test_a_kept_quantity_is_audited_as_it_was_fitted(capsys, tmp_path, spell, options):
    x, file, out = np.arange(120) - 4, tmp_path / "t.csv", tmp_path / "p.csv"
    pl.DataFrame({"x": x, "y": list(map(spell, x))}).write_csv(file, separator=";")
    fitted = sw.fit_table(file, target="y", test=file, model="linear", risk="mean", out=tmp_path, **options)
    run(capsys, "predict", tmp_path / "model.seawall", file, "--keep", "y", "--out", out)
    audit = audit_of(capsys, out, "--target", "y", "--prediction", "prediction")
    assert (audit["rows"], audit["mean_loss"]) == (120, pytest.approx(fitted.summary["robust"]["mean_loss"]))


@pytest.mark.parametrize("container", [dict, pa.table])
def test_named_columns_in_other_containers(container):
    predictions = container(dict(zip(TIERS, 0.1 + 0.7 * np.eye(3), strict=True)))
    assert sw.audit(targets=TIERS, predictions=predictions).figures()["accuracy"] == 1


def test_a_named_probability_is_of_that_class_whichever_is_positive():
    chances = pl.Series("probability_churn", [0.9, 0.1, 0.8, 0.6])
    figures = sw.audit(targets=["churn", "stay"] * 2, predictions=chances, positive="stay").figures()
    assert (figures["accuracy"], figures["true_positive_rate"], figures["precision"]) == (0.75, 0.5, 1)


def test_a_note_in_python_names_an_argument_that_works():
    table = pl.DataFrame({"x": [*range(90), *[-999] * 30], "y": range(120)})
    notes = []
    sw.fit_table(table, target="y", model="linear", risk="mean", log=notes.append)
    assert 'missing=["-999"]' in " ".join(notes)
