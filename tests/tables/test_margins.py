"""Sums, remarks and second lines of a header are never taken for data, and data is never taken for them."""

import random

import polars as pl
import pytest

from seawall import InputError
from seawall._core import Option
from seawall.tables import ReadOptions, read_table, read_test_table
from tests.support.tables import as_text, german, save, workbook

HEADER = ["shop", "staff", "sales"]
SHOPS = [[f"shop {row}", 1 + row % 9, 110 + 10 * (row % 9)] for row in range(200)]
SUMS = [sum(row[at] for row in SHOPS) for at in (1, 2)]
KINDS = [[*HEADER, "kind"], *([*row, "town" if row[1] > 4 else "village"] for row in SHOPS)]


@pytest.mark.parametrize("label", ["All", "Overall", "Total sales", "Gesamtergebnis", "合计", ""])
def test_a_row_of_sums_is_skipped_whatever_its_label(read, label):
    rows = [HEADER, *SHOPS, [label, *SUMS]]
    euros = [HEADER, *([shop, staff, f"{german(sales)} €"] for shop, staff, sales in rows[1:])]
    frame = pl.DataFrame(rows[1:], HEADER, orient="row")
    for table in (read(as_text(rows)), read(as_text(euros, ";")), read(workbook({"S": rows})), read_table(frame)):
        assert table.frame.rows() == list(map(tuple, SHOPS))
        assert "holds the sums" in " ".join(table.notes)
    assert read(as_text(rows), skip_footer=0).frame.height == 201


def test_a_second_table_loses_its_sums_too(read, tmp_path):
    path = save(tmp_path, as_text([HEADER, *SHOPS, ["All", *SUMS]]), "test.csv")
    second = read_test_table(path, read(as_text([HEADER, *SHOPS])), columns=["staff"], target="sales")
    assert second.frame.height == 200


def test_rows_that_add_up_by_chance_are_data(read):
    assert read("x,z\n1,0\n2,0\n3,0\n").frame.height == 3
    rng = random.Random(0)
    for _ in range(200):
        signed = [rng.randint(-3, 3) for _ in range(12)]
        if abs(sum(signed)) <= 3:
            values = [3, -3, *signed, sum(signed)]
            assert read_table({"a": values, "b": values}).frame.height == 15


@pytest.mark.parametrize(
    "below",
    [
        [[], ["Source:", "Statistics Office", 2024, "provisional"]],
        [[], ["Compiled by", "Statistics Office", 2024, "provisional"]],
        [["Source:", "Statistics Office", 2024, "provisional"]],
        [[], ["Years:", 2023, 2024, "provisional"]],
        [[], ["Our own books"], [], ["Checked by", "the auditors"], [2024, "provisional"]],
    ],
)
def test_a_remark_is_skipped_however_many_cells_it_spans(read, below):
    for content in (as_text([*KINDS, *below]), workbook({"S": [*KINDS, *below]})):
        assert read(content).frame.rows() == list(map(tuple, KINDS[1:]))


@pytest.mark.parametrize("last", [[[], ["shop x", 3, 130, "town"]], [["shop x", "unsure", 130, "town"]]])
def test_one_oddity_does_not_make_a_remark(read, last):
    assert read(as_text([*KINDS, *last])).frame["shop"][-1] == "shop x"


@pytest.mark.parametrize("cell", [70.5, "heavy"])
def test_a_second_line_of_the_header_is_named(read, cell):
    text = "Before,Before,After,After\nweight,pulse,weight,score\n" + as_text([[cell] * 4] * 9)
    with pytest.raises(InputError, match=r"no column 'score'.* Line 2 .* second line of the header; --skip-rows 1"):
        read(text).find("score", Option("target"))
    assert read(text, skip_rows=1, header=True).find("score", Option("target")) == "score"


@pytest.mark.parametrize(("name", "encoding"), [("城市", "gbk"), ("город", "koi8-r")])
def test_a_guessed_encoding_is_named_when_a_column_is_missing(tmp_path, name, encoding):
    path = save(tmp_path, f"x,{name}\n1,a\n2,b\n".encode(encoding))
    with pytest.raises(InputError, match="read as cp1252, which is a guess; --encoding"):
        read_table(path, target=name)
    assert read_table(path, ReadOptions.of(encoding=encoding), target=name).frame.columns == ["x", name]


def test_arff_is_refused_with_a_way_out(read):
    text = "% weather\n\n@RELATION weather\n@attribute sky {a,b,c,d}\n@attribute heat numeric\n@data\na,1\nb,2\n"
    with pytest.raises(InputError, match=r"is an ARFF file.* --skip-rows .* --names"):
        read(text)
    assert read(text, skip_rows=6, names="sky,heat").frame.rows() == [("a", 1), ("b", 2)]
