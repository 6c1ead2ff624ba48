"""No command changes a file that it did not write."""

from pathlib import Path

import pytest

import seawall as sw
from tests.support.customers import run
from tests.support.line import line, quick_fit

QUICK = ["--model", "linear", "--risk", "mean"]
COMMANDS = {
    "fit": ["fit", "t.csv", "--target", "y", *QUICK],
    "adapt": ["adapt", "m.seawall", "new.csv"],
    "audit": ["audit", "t.csv", "--target", "y", "--prediction", "x"],
    "shift": ["shift", "t.csv", "new.csv", "--sample", "20"],
    "demo": ["demo"],
}
NAMES = ["report.html", "audit.html", "shift.html", "model.seawall", "to-label.csv", "adult.csv.gz"]


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line(100).write_csv("t.csv")
    line(50, 1).write_csv("new.csv")
    Path("site").mkdir()


@pytest.mark.parametrize("title", ["Q3 sales", "Audit of Q3", "Shift plan"])
@pytest.mark.parametrize("command", COMMANDS)
def test_the_users_own_files_survive(capsys, command, title):
    if command == "adapt":
        quick_fit("t.csv").save("m.seawall")
    page = f'<!doctype html>\n<html lang="en"><head><title>{title}</title></head><body>Mine</body></html>'
    for name in NAMES:
        Path("site", name).write_text(page)
    code, _, err = run(capsys, *COMMANDS[command], "--out", "site")
    assert [Path("site", name).read_text() for name in NAMES] == [page] * len(NAMES)
    if command in ("audit", "shift"):
        assert (code, "seawall" in Path("site", f"{command}-2.html").read_text()) == (0, True)
    else:
        assert (code, "--out" in err) == (2, True)


def test_a_foreign_file_under_the_models_name_survives():
    Path("site/model.seawall").write_text("my notes")
    with pytest.raises(sw.InputError, match="is no seawall model"):
        quick_fit("t.csv", out="site")


def test_only_a_model_of_the_same_target_is_replaced(capsys):
    quick_fit("t.csv", out="site")
    first = Path("site/model.seawall").read_bytes()
    quick_fit("t.csv", "x").save("m.seawall")
    for command in (["fit", "t.csv", "--target", "x", *QUICK], COMMANDS["adapt"]):
        code, _, err = run(capsys, *command, "--out", "site")
        assert (code, "is a model of 'y'" in err, Path("site/model.seawall").read_bytes()) == (2, True, first)
    quick_fit("new.csv", "Y", out="site")
    assert sw.load("site/model.seawall").summary["rows"] == 50


def test_a_model_that_was_cut_short_can_be_fitted_again():
    quick_fit("t.csv", out="site")
    Path("site/model.seawall").write_bytes(Path("site/model.seawall").read_bytes()[:200])
    quick_fit("t.csv", out="site")
    assert sw.load("site/model.seawall").summary["rows"] == 100


def test_an_audit_replaces_its_own_earlier_page(capsys):
    for _ in range(2):
        assert run(capsys, *COMMANDS["audit"], "--out", "site")[0] == 0
    assert [path.name for path in Path("site").iterdir()] == ["report.html"]


def test_edits_do_not_reach_the_file():
    model = quick_fit(line().with_columns(y=line()["y"] > 0))
    model.summary["model"] = "churn v2"
    del model.summary["risk"]
    model.summary["robust"].clear()
    model.classes.append("maybe")
    model.save("m.seawall")
    loaded = sw.load("m.seawall")
    assert (loaded.summary["model"], loaded.summary["risk"], loaded.classes) == ("linear", "Mean()", [False, True])
    assert loaded.summary["robust"]["accuracy"] > 0.9
