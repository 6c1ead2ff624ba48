"""Numbers, dates, labels and missing cells."""

from datetime import date, datetime

import polars as pl
import pytest

from seawall import InputError
from seawall.tables import read_table


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1,234,567", "12", "1,234"], [1234567, 12, 1234]),
        (["1.234.567", "12", "1.234"], [1234567, 12, 1234]),
        (["12,34,567.5", "1"], [1234567.5, 1]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1 234,5", ",5"], [1234.5, 0.5]),
        (["12.3%", "100 %", "-1e2%", "0"], [0.123, 1, -1, 0]),
        (["-$5.50", "$-1", "($2)", "$(3)", "4"], [-5.5, -1, -2, -3, 4]),
        (["EUR 5", "EUR 6"], [5, 6]),
        (["5 kg", "6.5 kg"], [5, 6.5]),
        (["12-", "+3", "\uff14\uff12"], [-12, 3, 42]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["1", "-", "none", "#DIV/0!", "n/A"], [1, None, None, None, None]),
    ],
)
def test_numbers(column, written, values):
    assert column(written) == values


@pytest.mark.parametrize(
    "written",
    [
        ["$5", "€5", "£5"],
        ["3 days", "3 weeks", "4 months"],
        ["10%", "15", "20%", "25"],
        ["1.2.3", "1.2.10", "2.0.1"],
        ["1-2", "3-4"],
        ["1", "2", "3+"],
        ["1A", "2A"],
        ["10.0.0.1", "10.0.0.2"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["None", "Some", "-"],
    ],
)
def test_what_only_resembles_numbers_stays_text(column, written):
    assert column(written) == written


def test_an_ambiguous_separator(read, column):
    for written, delimiter in [(["1.234", "12"], ";"), (["1,234", "12"], ";"), (["1,234", "12"], "\t")]:
        with pytest.raises(InputError, match=r"'1.234' in column 'v' .* --decimal point or --decimal comma"):
            column(written, delimiter)
    assert column(["1.234"], ";", decimal="point") == column(["1,234"], ";", decimal=",") == [1.234]
    assert column(["1.234"], ";", decimal="comma") == column(["1,234"], ";", decimal=".") == [1234]
    assert column(["1.234"]) == [1.234]
    assert column(["1,234"]) == [1234]
    assert read("a;b\n1.234;0,5\n").frame.row(0) == (1234, 0.5)
    assert read("a;b\n1.234;0.5\n").frame.row(0) == (1.234, 0.5)


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("{}", "2.5", 2.5),
        ("{}", "refused", None),
        ("{}", "NA", None),
        ("{}.5", "nan", None),
        ("{}.5", "1,234.5", 1234.5),
        ("{},5", "1.234", 1234),
        ("{},5", "1.5", None),
        ("{}", "12 k", None),
        ("2024-01-{:02}", "01-02-03", InputError),
        ("2024-01-{:02}", "2024-01-31 10:00:00", datetime(2024, 1, 31, 10)),
        ("2024-01-{:02}", "2024-02-30", None),
    ],
)
def test_a_late_cell_counts_as_much_as_an_early_one(column, early, late, expected):
    written = [*(early.format(1 + row % 28) for row in range(1500)), late]
    if expected is InputError:
        with pytest.raises(InputError, match="--date-order"):
            column(written, ";")
    else:
        values = column(written, ";")
        assert values[-1] == expected
        assert column(written[::-1], ";")[::-1] == values


def test_text_after_100_000_numbers(read):
    numbers = "a,b\n" + "".join(f"{row},{row % 3}\n" for row in range(100_000))
    table = read(numbers + "refused,3+\n")
    assert table.frame.rows()[-2:] == [(99_999, "0"), (None, "3+")]
    assert "'refused' in row 100,001, taken as missing; --types a=text" in table.notes[0]
    assert "'3+' in row 100,001, so it was read as text; --types b=number" in table.notes[1]
    assert read(numbers + "refused,3+\n", types="a=text,b=number").frame.row(-1) == ("refused", None)


def test_infinity_is_refused_with_its_place(column):
    with pytest.raises(InputError, match=r"'v' must hold finite numbers, but has '-inf' in row 3. .* --types v=number"):
        column(["1.5", "2.5", "-inf"])
    with pytest.raises(InputError, match="'1e999' in row 2"):
        column(["1.5", "1e999"])
    with pytest.raises(InputError, match="'inf' in row 2"):
        read_table(pl.DataFrame({"v": [1.0, float("inf")]}))
    assert column(["1.5", "inf"], types="v=number") == [1.5, None]


def test_markers_can_be_replaced(column):
    assert column(["NA", "ZA", "?"]) == [None, "ZA", None]
    assert column(["NA", "ZA", "?", ""], missing="?") == ["NA", "ZA", None, None]
    assert column(["-999", "5", "Not Asked"], missing="-999,not asked") == [None, 5, None]


def test_declared_types(read, column):
    assert "leading zeros; --types" in read("zip,a\n02134,1\n10001,2\n").notes[0]
    assert column(["02134", "10001"], types="V=text") == ["02134", "10001"]
    assert column(["a", "A ", "NA"], types={"v": "verbatim"}) == ["a", "A ", "NA"]
    assert column(["45322", "20240131"], types="v=date") == [date(2024, 1, 31)] * 2
    with pytest.raises(InputError, match="holds no numbers, but text such as 'a'"):
        column(["a", "b"], types="v=number")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("March 1st, 2024", date(2024, 3, 1)),
        ("1 Sept. 2024", date(2024, 9, 1)),
        ("2024-02", date(2024, 2, 1)),
        ("2/2024", date(2024, 2, 1)),
        ("Feb 2024", date(2024, 2, 1)),
        ("31.12.99", date(1999, 12, 31)),
        ("05/05/2024", date(2024, 5, 5)),
        ("9999-12-31", date(9999, 12, 31)),
        ("1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("1/31/2024 1:05:09 pm", datetime(2024, 1, 31, 13, 5, 9)),
        ("2024-01-31T10:00:00.25Z", datetime(2024, 1, 31, 10, 0, 0, 250_000)),
        ("2024-01-31T01:00:00+05:30", datetime(2024, 1, 30, 19, 30)),
        ("2024-01-31 10:00 -0800", datetime(2024, 1, 31, 18)),
    ],
)
def test_dates(column, written, value):
    assert column([written, ""]) == [value, None]


def test_months_are_noted_and_seasons_stay_text(read, column):
    assert "Read the months in 'v' as their first days" in read("v,n\n2024-01,1\n2024-02,2\n").notes[0]
    seasons = [f"20{year}-{year + 1}" for year in range(10, 20)]
    assert column(seasons) == seasons


def test_an_ambiguous_order_of_dates(read, column):
    with pytest.raises(InputError, match=r"'01/02/2024' in column 'v' .* --date-order dmy .* or --date-order mdy"):
        column(["01/01/2024", "01/02/2024"])
    assert column(["01/02/2024"], date_order="mdy") == [date(2024, 1, 2)]
    assert column(["01/02/03"], date_order="ymd") == [date(2001, 2, 3)]
    assert read("a,b\n01/02/2024,31/01/2024\n").frame["a"][0] == date(2024, 2, 1)
    assert column(["01/02/2024"], types="v=text") == ["01/02/2024"]


def test_labels_take_their_commonest_spelling(column):
    assert column(["red ", "Red", "Red.", "Red", "dark\u00a0red", "Dark  Red", "dark red"]) == [
        *["Red"] * 4,
        *["dark red"] * 3,
    ]
    assert column(["yes", "Y", "TRUE", "yes", "no", "no", "0"]) == [*["yes"] * 4, *["no"] * 3]
    assert column(["F", "N", "T"]) == ["F", "N", "T"]


def test_many_distinct_keys_keep_their_case(column):
    keys = [f"{letter}{number}" for number in range(5_001) for letter in "kK"]
    assert column([f" {key}" for key in keys]) == keys
