"""Past a limit, a table is refused."""

import csv
import gzip
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter

from seawall import InputError
from seawall.tables import read_table
from seawall.tables.formats import _bytes
from seawall.tables.reading import _limits
from tests.support.tables import workbook


def test_columns(read):
    names = [f"c{index}" for index in range(_limits.MAX_COLUMNS + 1)]
    for content in (",".join(names) + "\n" + "1," * len(names), "{" + ",".join(f'"{name}": 1' for name in names) + "}"):
        with pytest.raises(InputError, match=r"has 20,00\d columns, and the limit is 20,000"):
            read(content)


@pytest.mark.parametrize("before", [0, 1000])
def test_cell_length(read, before):
    start, limit = "a,b\n" + "1,x\n" * before, csv.field_size_limit()
    assert len(read(f"{start}2,{'y' * _limits.MAX_CELL_LENGTH}\n").frame["b"][-1]) == _limits.MAX_CELL_LENGTH
    with pytest.raises(InputError, match="longer than the limit of 1,000,000 characters"):
        read(f"{start}2,y{'y' * _limits.MAX_CELL_LENGTH}\n")
    assert csv.field_size_limit() == limit


def test_line_length(read):
    with pytest.raises(InputError, match="line 1 is longer than the limit of 16 MiB"):
        read("a," * _limits.MAX_LINE_BYTES)


def test_file_size(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(_limits.MAX_BYTES + 1)  # sparse
    with pytest.raises(InputError, match="larger than the limit of 16 GiB"):
        read_table(tmp_path / "huge.csv")


def test_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(_limits, "_ALWAYS_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(_bytes, "_CHUNK", 2**16)
    rows = b"1,2\n" * 2**20
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        read(gzip.compress(rows))
    content = io.BytesIO(workbook({"S": [["a"], [1]]}))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", rows * 2)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(content.getvalue())


def test_a_stray_cell_in_the_far_corner_of_a_sheet(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns, and the limit is 200,000,000 cells"):
        read(content.getvalue())


def test_parquet_is_measured_before_it_is_read(read, monkeypatch):
    monkeypatch.setattr(_limits, "MAX_CELLS", 99)
    content = io.BytesIO()
    pl.DataFrame({"a": range(50), "b": range(50)}).write_parquet(content)
    monkeypatch.setattr("seawall.tables.formats._parquet.from_polars", None)
    with pytest.raises(InputError, match="limit is 99 cells"):
        read(content.getvalue())
