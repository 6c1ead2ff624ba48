"""A folder or a glob of Parquet files gives the rows of the table and no others, and no output lands in it."""

from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
import typer.core

from seawall import InputError
from seawall._core import check_outputs
from seawall.cli._app import main
from seawall.tables import ReadOptions, StreamedTable, read_table


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, rows=4):
    pl.DataFrame({"x": range(rows), "y": range(rows)}).write_parquet(path, mkdir=True)


@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")],
)
def test_a_table_with_a_log_of_deletions_is_refused(log, name):
    write("lake/t/data/part-0.parquet")
    Path("lake/t", log).parent.mkdir()
    Path("lake/t", log).write_text("{}")
    for source in ("lake", "lake/t", "lake/t/data", "lake/t/**/*.parquet"):
        for reader in (read_table, lambda path: StreamedTable.open(path, ReadOptions())):
            with pytest.raises(InputError, match=f"{name} table"):
                reader(source)
    assert read_table("lake/t/data/part-0.parquet").frame.height == 4


def test_a_wildcard_passes_over_bookkeeping():
    write("_jobs/sp/part-0.parquet", 40)
    write("_jobs/sp/_temporary/0/part-1.parquet", 10)
    for source in ("_jobs/sp", "_jobs/sp/**/*.parquet", "_jobs/**", "_j*/**/*.parquet"):
        assert read_table(source).frame.height == 40
    assert read_table("_jobs/sp/_temporary/*/*.parquet").frame.height == 10
    assert read_table("_jobs/*/_temporary/*/*.parquet").frame.height == 10


def test_partitions_share_one_scan(monkeypatch):
    for key in range(12):
        write(f"hive [1]/k={key}/part.parquet", 2)
    scans, concat = [], pl.concat
    monkeypatch.setattr(pl, "concat", lambda items, **options: scans.append(len(items)) or concat(items, **options))
    keys = [key for key in range(12) for _ in range(2)]
    for source in ("hive [1]", "./hive [1]/", Path("hive [1]").absolute(), "hive*/*/*.parquet"):
        assert read_table(source).frame["k"].to_list() == keys
    assert max(scans) <= 2
    assert StreamedTable.open("hive [1]", ReadOptions()).cells(range(5, 8))["k"].to_list() == ["2", "3", "3"]


@pytest.mark.parametrize("source", ["parts", "parts/**/*.parquet", "p*/*/[ab].parquet", "alias", "alias/*/*"])
@pytest.mark.parametrize("out", ["parts/deep/a.parquet", "parts/deep/b.parquet", "alias/new/../deep/b.parquet"])
def test_no_output_replaces_or_joins_the_parts(source, out):
    write("parts/deep/a.parquet")
    Path("alias").symlink_to("parts")
    with pytest.raises(InputError, match=r"would (overwrite|land inside) an input"):
        check_outputs([Path(out)], [source])


def test_a_part_that_is_a_link_is_an_input():
    write("elsewhere/a.parquet")
    Path("parts").mkdir()
    Path("parts/a.parquet").symlink_to("../elsewhere/a.parquet")
    with pytest.raises(InputError, match="would overwrite an input"):
        check_outputs([Path("elsewhere/a.parquet")], ["parts"])


def test_a_model_may_lie_in_its_input_folder_and_predictions_may_not(capsys):
    write("parts/a.parquet", 60)
    before = Path("parts/a.parquet").read_bytes()
    codes = []
    for command in (
        "fit parts --target y --model linear --risk mean --out parts/fit",
        "predict parts/fit/model.seawall parts/*.parquet --out parts/predictions.csv",
        "predict parts/fit/model.seawall parts --out parts/a.parquet",
    ):
        with pytest.raises(SystemExit) as ending:
            main(command.split())
        codes.append(ending.value.code)
    assert codes == [0, 0, 2]
    assert Path("parts/a.parquet").read_bytes() == before


def test_a_glob_reaches_the_reader_on_windows(monkeypatch, capsys):
    write("parts/a.parquet")
    write("parts/b.parquet")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(typer.core.os) | {"name": "nt"}))
    monkeypatch.setattr("sys.argv", ["seawall", "fit", "parts/*.parquet", "--target", "absent"])
    with pytest.raises(SystemExit):
        main()
    assert "parts/*.parquet has no column 'absent'" in capsys.readouterr().err
