"""No flag is dropped, and no file of another command is lost."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seawall as sw
from tests.support.customers import run
from tests.support.people import people

TABLE = people(400)
FIT = ["fit", "t.csv", "--target=paid", "--model=linear", "--risk=mean", "--out=fit"]
MODEL = Path("fit/model.seawall")


@pytest.fixture(autouse=True)
def _fitted(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("t.csv")
    run(capsys, *FIT)


def test_every_repeat_of_a_list_flag_counts(capsys):
    flags = "--subgroups sex,paid --subgroups race --drop job --drop wage --types age=text --types skill=number"
    _, out, err = run(capsys, *FIT, *flags.split(), "--missing=A", "--missing=B", "--seed=1", "--seed=2", "--json")
    assert json.loads(out)["subgroups"] == [["sex", "paid"], ["race"]]
    assert "--seed is given 2 times" in err
    assert sw.load(MODEL)._model.encoder.types == {"skill": "number", "sex": "text", "race": "text", "age": "text"}
    assert sw.load(MODEL)._model.read_options.missing == ("A", "B")
    assert run(capsys, "predict", MODEL, "t.csv", "--keep=job", "--keep=sex")[1].startswith("job,sex,prediction")


def test_names_with_commas_and_a_single_row():
    options = {"target": "paid", "model": "linear", "risk": "mean"}
    model = sw.fit_table(TABLE, subgroups="sex,race", **options)
    assert model.summary["subgroups"] == [["sex", "race"]]
    assert sw.fit_table(TABLE.rename({"sex": "a,b"}), subgroups="a,b", **options).summary["subgroups"] == [["a,b"]]
    np.testing.assert_allclose(model.predict_proba(TABLE.row(3, named=True)), model.predict_proba(TABLE)[3:4])


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("p.parquet", pl.read_parquet),
        ("p.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("p.json", pl.read_json),
        ("p.jsonl", pl.read_ndjson),
        ("p.csv.gz", lambda path: pl.read_csv(gzip.decompress(Path(path).read_bytes()))),
    ],
)
def test_the_name_of_the_output_gives_its_format(capsys, monkeypatch, name, read):
    monkeypatch.setattr("seawall.tabular.predict._batches._BATCH_ROWS", 150)
    assert run(capsys, "predict", MODEL, "t.csv", "--keep=age", "--out", name)[0] == 0
    assert read(name)["age"].cast(pl.Int64).equals(TABLE["age"])
    np.testing.assert_allclose(read(name)["probability_yes"], sw.load(MODEL).predict_proba(TABLE)[:, 1])


def test_a_format_that_is_not_written_is_refused(capsys):
    code, _, err = run(capsys, "predict", MODEL, "t.csv", "--out=p.xlsx")
    assert (code, ".parquet" in err, os.path.exists("p.xlsx")) == (2, True, False)


def test_a_saved_index_is_no_feature(capsys):
    TABLE.to_pandas().query("age != 30 and skill < 1").to_parquet("t.parquet")
    for stream in ("--stream", "--no-stream"):
        assert "Set aside '__index_level_0__'" in run(capsys, "fit", "t.parquet", *FIT[2:], stream)[2]
        assert len(sw.load(MODEL).predict(TABLE)) == 400


def test_an_unreadable_column_can_be_dropped(capsys):
    pq.write_table(TABLE.to_arrow().append_column("wide", pa.array(range(400)).cast(pa.decimal256(50, 0))), "t.parquet")
    audit = ["audit", "t.parquet", "--loss=age"]
    for command in (["fit", "t.parquet", *FIT[2:]], ["fit", "t.parquet", *FIT[2:], "--stream"], audit):
        code, _, err = run(capsys, *command)
        assert (code, "'wide'" in err) == (2, True)
        assert run(capsys, *command, "--drop=wide,job")[0] == 0


def test_rows_of_weight_zero_decide_nothing_when_streamed_either():
    table = TABLE.with_columns(
        w=1 * (np.arange(400) > 9), paid=np.where(np.arange(400) > 9, TABLE["paid"] == "yes", -1)
    )
    table.write_parquet("t.parquet")
    for stream in (False, True):
        assert sw.fit_table(
            "t.parquet", target="paid", weight="w", model="linear", risk="mean", stream=stream
        ).classes == [0, 1]


def test_an_audit_and_a_fit_keep_each_others_reports(capsys):
    before = Path("fit/report.html").read_bytes()
    assert "audit.html" in run(capsys, "audit", "t.csv", "--loss=age", "--out=fit")[2]
    assert Path("fit/report.html").read_bytes() == before
    run(capsys, "audit", "t.csv", "--loss=age", "--out=review")
    code, _, err = run(capsys, *FIT[:-1], "--out=review")
    assert (code, "is an audit" in err, os.listdir("review")) == (2, True, ["report.html"])


def test_a_read_only_model_stays(capsys):
    before = MODEL.read_bytes()
    MODEL.chmod(0o444)
    code, _, err = run(capsys, *FIT, "--seed=1")
    assert (code, "read-only" in err, MODEL.read_bytes()) == (2, True, before)


@pytest.mark.filterwarnings("default:The report.html beside")
def test_a_signal_does_not_part_the_model_from_its_report(capsys, monkeypatch, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    old_report, rename = Path("fit/report.html").read_bytes(), Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (rename(*paths), signal.raise_signal(signal.SIGINT)))
    assert run(capsys, *FIT, "--seed=1")[0] == 130
    assert sw.load(MODEL).summary["seed"] == 1
    assert "another model" not in run(capsys, "predict", MODEL, "t.csv")[2]
    Path("fit/report.html").write_bytes(old_report)  # as a kill that cannot be caught leaves them
    assert "is of another model" in run(capsys, "predict", MODEL, "t.csv")[2]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", [["predict", MODEL, "t.csv"], ["audit", "t.csv", "--loss=age"], ["--version"]])
def test_a_full_standard_output(command):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "seawall", *command], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write the output")
    assert "Traceback" not in done.stderr


def test_bytes_and_durations_in_json(capsys):
    TABLE.with_columns(key=pl.lit(bytes(range(240, 256))), wait=pl.duration(hours=1)).write_parquet("t.parquet")
    assert run(capsys, "predict", MODEL, "t.parquet", "--keep=key,wait", "--out=p.jsonl")[0] == 0
    assert pl.read_ndjson("p.jsonl").row(0)[:2] == ("f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff", 3600)
