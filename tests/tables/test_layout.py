"""Headers, titles, footers, ragged rows and quotes: no row is lost or shifted in silence."""

import pytest
from polars.testing import assert_frame_equal

from seawall import InputError
from seawall._core import Option
from seawall.tables import ReadOptions
from tests.support.tables import as_text, cells, customers, workbook

CLEAN = customers()
BODY = as_text(cells(CLEAN, header=False))


def test_no_header(read):
    table = read(BODY)
    assert table.frame.columns == [f"column_{number}" for number in range(1, 8)]
    assert table.frame.rows() == CLEAN.rows()
    assert "--names" in table.notes[0]
    with pytest.raises(InputError, match=r"no header, so its columns are column_1 to column_7. .* --names"):
        table.find("outcome", Option("target"))


@pytest.mark.parametrize("header", ["", "a,b,c,d,e,f,g\n"])
def test_names_are_given_with_or_without_a_header(read, header):
    assert_frame_equal(read(header + BODY, names=CLEAN.columns).frame, CLEAN)
    with pytest.raises(InputError, match="7 columns, but 2 names were given"):
        read(header + BODY, names="a,b")


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        ("colour,size\nred,big\nblue,small\nred,small\n", ["colour", "size"], 3),
        ("red,big\nblue,small\nred,small\nblue,big\n", ["column_1", "column_2"], 4),
        ("country,2019,2020\nChile,1.5,2.5\nPeru,3.5,4.5\n", ["country", "2019", "2020"], 2),
        ("0,1,2\n0.5,0.25,7\n1.5,2.5,8\n", ["0", "1", "2"], 2),
        ("0,1,2,y\n0.5,0.25,7,1\n1.5,2.5,8,0\n", ["0", "1", "2", "y"], 2),
        ("1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], 2),
        ("name,2019 sales\nbob,1\nann,2\n", ["name", "2019 sales"], 2),
        ("land,2020-01-01,2020-01-02\nChile,1,5\nPeru,3,4\n", ["land", "2020-01-01", "2020-01-02"], 2),
        (",a\n0,1.5\n1,2.5\n", ["column_1", "a"], 2),
        ("a,a,A,a_2,\n1,2,3,4,5\n", ["a", "a_3", "A", "a_2", "column_5"], 1),
        ("1,,,\n2,3,4,5\n6,7,8,9\n6,7,8,9\n", [f"column_{n}" for n in (1, 2, 3, 4)], 4),
        ("a,b,c,d\n1,,,\n2,,,\n3,4,,\n", ["a", "b", "c", "d"], 3),
        ("name,a,b\nbob,-,-\nann,1,2\nsue,3,4\nkim,5,6\n", ["name", "a", "b"], 4),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ("^x$,*\nred,2\nblue,3\n", ["x$", "*"], 2),
        ("# made, by hand\n# today\na,b\n1,2\n3,4\n5,6\n", ["a", "b"], 3),
        ("# a,b\n1,2\n3,4\n5,6\n", ["# a", "b"], 3),
        ('\ufeff"a",b\n1,2\n\ufeff"a",b\n3,4\n', ["a", "b"], 2),
        ("price\n1.5\n\n2.5\n", ["price"], 3),
        ("a,b\n", ["a", "b"], 0),
        ('id,tags\n1,"a|b|c"\n2,d|e|f\n', ["id", "tags"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("kind,n\ntotal,1\npart,2\ntotal,3\n", ["kind", "n"], 3),
        ('a,b\n1,"x"\n2,"last\nline"\n', ["a", "b"], 2),
    ],
)
def test_where_the_table_is(read, text, names, height):
    frame = read(text).frame
    assert (frame.columns, frame.height) == (names, height)


@pytest.mark.parametrize(
    ("text", "overrides", "rows"),
    [
        ("5,3\n1,2\n", {"header": True}, [(1, 2)]),
        ("a,b\nc,d\n", {"header": False}, [("a", "b"), ("c", "d")]),
        ('a "title,x\nb,c\nd,e\n1,2\n', {"skip_rows": 2}, [(1, 2)]),
        ("a,b\n1,2\n3,4\n\n5,6\n", {"skip_footer": 2}, [(1, 2)]),
        ("a,b\nx,1\ny,2\nTotal,3\n", {"skip_footer": 0}, [("x", 1), ("y", 2), ("Total", 3)]),
        ("a:b\n1:2\n", {"delimiter": ":"}, [(1, 2)]),
        ("  a   b\n  1  20 \n 30   4\n", {"delimiter": "space"}, [(1, 20), (30, 4)]),
        ("a,b\n1,Łódź\n".encode("cp1250"), {"encoding": "cp1250"}, [(1, "Łódź")]),
        (workbook({"S": [[], ["x", "y"], ["a", "b"], [1, 2], [3, 4]]}), {"skip_rows": 2, "skip_footer": 1}, [(1, 2)]),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_each_guess_has_an_override(read, text, overrides, rows):
    assert read(text, **overrides).frame.rows() == rows


@pytest.mark.parametrize("before", [3, 1000])
def test_ragged_rows_are_reported_wherever_they_are(read, before):
    start = "a,b,c\n" + '1,"x,y",3\n' * before
    table = read(start + "4,z\n5,z,6\n")
    assert table.frame.rows()[-2:] == [(4, "z", None), (5, "z", 6)]
    assert f"1 row with fewer than 3 cells, first on line {before + 2:,}" in table.notes[0]
    assert read(start + "4,z,\n5,z,6\n").notes == ()
    with pytest.raises(InputError, match=f"line {before + 2:,} has 4 cells, but the table has 3 columns"):
        read(start + "4,z,5,6\n7,z,8\n")
    with pytest.raises(InputError, match=f"stops in the middle of line {before + 2:,}"):
        read(start + "4,z")
    assert read(start + "4,z", skip_footer=1).frame.height == before


@pytest.mark.parametrize("before", [3, 1000])
def test_quotes(read, before):
    start = "a,b\n" + "1,x\n" * before
    assert read(start + '2,5" nail\n3,x\n4,7" nail\n').frame["b"][-3:].to_list() == ['5" nail', "x", '7" nail']
    assert read(start + '2,"say ""hi""\nagain"\n').frame["b"][-1] == 'say "hi" again'
    for rest in ('2,"open\n3,x\n4,x\n', '2,"open\n3,x\n4,"open\n5,x\n'):
        with pytest.raises(InputError, match=f"quote on line {before + 2:,} is never closed"):
            read(start + rest)


def test_data_under_too_few_names_is_not_shifted(read):
    with pytest.raises(InputError, match="3 columns of data under 2 names"):
        read("a,b\n" + "".join(f"r{row},{row},{row / 7}\n" for row in range(9)))


def test_a_header_over_text_alone_is_a_noted_guess(read):
    assert "Took 'red', 'big' in " in read("red,big\nblue,small\ngreen,tall\n").notes[0]


def test_a_row_of_markers_is_a_row(read):
    assert read("a,b\n1,2\nNA,NA\n3,4\n,\n5,6\n").frame.rows() == [(1, 2), (None, None), (3, 4), (5, 6)]


def test_finding_a_column(read):
    table = read("Life expectancy ,x,X,thinness  1-19\n1,2,3,4\n")
    spellings = ["life expectancy", "LIFE_EXPECTANCY", "x", "X", " thinness 1-19"]
    assert [table.find(name, "") for name in spellings] == [*["Life expectancy"] * 2, "x", "X", "thinness 1-19"]
    with pytest.raises(InputError, match=r"no column 'life expectency' \(--target\). Did you mean 'Life expectancy'"):
        table.find("life expectency", Option("target"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"delimeter": ";"}, "Did you mean 'delimiter'"),
        ({"delimiter": ";;"}, "one ASCII character"),
        ({"encoding": "zlib"}, "text encoding"),
        ({"header": 0}, "True or False"),
        ({"skip_rows": -1}, "at least 0"),
        ({"decimal": ";"}, "decimal must be"),
        ({"date_order": "day"}, "one of 'dmy', 'mdy', 'ymd'"),
        ({"types": "zip"}, "zip=text"),
        ({"types": {"zip": "txt"}}, "Did you mean 'text'"),
        ({"missing": [1]}, "list of strings"),
    ],
)
def test_a_bad_override_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        ReadOptions.of(**overrides)


def test_an_override_that_has_no_effect_is_refused(read):
    for overrides, message in [({"sheet": "A"}, "--sheet does not apply"), ({"types": "c=text"}, "no column 'c'")]:
        with pytest.raises(InputError, match=message):
            read("a,b\n1,2\n", **overrides)
    with pytest.raises(InputError, match="skips all"):
        read("a,b\n1,2\n", skip_rows=5)
