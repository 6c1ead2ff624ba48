"""What training learned or was told about a table governs new ones, which may yet be written plainly."""

import json
from datetime import date

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from seawall import InputError
from seawall.tables import Encoder, ReadOptions, StoredReadOptions, read_parts_for_model, read_table, read_test_table
from tests.support.tables import as_text, save, workbook


@pytest.fixture
def trained(read, tmp_path):
    """From a first table, whose last column is the target, a function that gives a new table's features."""

    def train(content, *, old_model=False, **overrides):
        first = read(content, **overrides)
        *names, target = first.frame.columns
        entry = json.loads(json.dumps(first.read_options.to_json()))
        assert StoredReadOptions.from_json(entry) == first.read_options
        if old_model:
            del entry["file"], entry["cells"], entry["revision"]
        options = {"types": {name: first.types[name] for name in names}, "target": target}

        def new(source, **flags):
            source = save(tmp_path, source, "new") if isinstance(source, str | bytes) else source
            defaults = StoredReadOptions.from_json(entry)
            parts = read_parts_for_model(source, ReadOptions.of(**flags), trained=defaults, **options)
            return [row if len(names) > 1 else row[0] for table, _ in parts for row in table.frame.rows()]

        return new

    return train


def amounts(cells):
    return as_text([["v", "y"], *([cell, 1] for cell in cells)])


def in_unit(form):
    return amounts(form.format(number) for number in range(2, 42))


@pytest.mark.parametrize(
    ("form", "cells", "message"),
    [
        ("{} kg", ["500 g", "800 g"], "was in 'kg' in training, but has '500 g' in row 1, in 'g'"),
        ("{} kg", ["1 kg", "2 kg", "800 g"], "'kg' .* '800 g' in row 3"),
        ("{} kg", [*["1"] * 2000, "800 g"], "'kg' .* '800 g' in row 2,001"),
        ("${}", ["€5"], r"'\$' in training, .* in '€'"),
        ("{}", ["5 kg"], "without a unit in training, .* in 'kg'"),
        ("{}", ["15%"], "without a unit in training, .* in '%'"),
        ("{}%", ["15", "20"], "'%' in training, .* without a unit"),
    ],
)
def test_another_unit_is_refused_with_both_names(trained, form, cells, message):
    for first in (in_unit(form), in_unit(form) + "refused,1\n"):
        with pytest.raises(InputError, match=message):
            trained(first)(amounts(cells))


@pytest.mark.parametrize(
    ("form", "cells", "values"),
    [
        ("{} kg", ["3 kg", "4"], [3, 4]),
        ("{} days", ["1 day", "2 days"], [1, 2]),
        ("€{}", ["5 EUR", "6 €"], [5, 6]),
        ("{}%", ["150%", "0.2"], [1.5, 0.2]),
        ("0.{}", ["15%", "0.2"], [0.15, 0.2]),
    ],
)
def test_the_same_unit_in_another_spelling_together_or_alone(trained, form, cells, values):
    new = trained(in_unit(form))
    assert new(amounts(cells)) == [new(amounts([cell]))[0] for cell in cells] == values
    assert new(pl.DataFrame({"v": values[1:]})) == values[1:]


def test_stored_numbers_do_not_pass_for_percentages(trained):
    with pytest.raises(InputError, match=r"'%' in training, but has 15 in row 2"):
        trained(in_unit("{}%"))(pl.DataFrame({"v": [0, 15]}))


def test_mixed_units_are_missing_only_by_request(trained):
    mixed = in_unit("{} kg") + "500 g,1\n"
    with pytest.raises(InputError, match=r"is mostly in 'kg', but has '500 g' in row 41, in 'g'.* v=number"):
        trained(mixed)
    new = trained(mixed, types="v=number")
    assert new(mixed)[-2:] == [41, None]
    with pytest.raises(InputError, match="in 'lb'"):
        new(amounts(["5 lb"]))
    assert new(amounts(["5 lb", "2 kg"]), types="v=number") == [None, 2]


def test_an_old_model_is_given_what_it_was_given(trained):
    assert trained(in_unit("{} kg"), old_model=True)(amounts(["500 g"])) == [500]
    assert trained(in_unit("{}"), old_model=True, missing="-200")(amounts(["-200.0"])) == [-200]
    assert trained(in_unit("{}"), missing="-200")(amounts(["-200.0"])) == [None]


ROWS = [["a", "b", "y"], ["Łódź", 1.5, 7], ["Kraków", 2.5, 8], ["Łódź", 3.5, 9]]
FEATURES = [tuple(row[:2]) for row in ROWS[1:]]
BODY, NAMES = as_text(ROWS[1:]), "a,b,y"
WRITTEN = {
    "colons": (as_text(ROWS, ":"), {"delimiter": ":"}),
    "spaces": (as_text(ROWS, " "), {"delimiter": "space"}),
    "colons without a header": (as_text(ROWS[1:], ":"), {"delimiter": ":", "names": NAMES}),
    "cp1250": (as_text(ROWS).encode("cp1250"), {"encoding": "cp1250"}),
    "utf-16": (as_text(ROWS).encode("utf-16-le"), {"encoding": "utf-16-le"}),
    "a long preamble": ('an "open quote,\n' + "x,1,2\n" * 300 + as_text(ROWS), {"skip_rows": 301}),
    "a preamble like data": ("Version,2,1\n" + BODY, {"skip_rows": 1, "names": NAMES}),
    "an ignored header": ("p,q,r\n" + BODY, {"skip_rows": 1, "header": False, "names": NAMES}),
    "a replaced header": ("p,q,r\n" + BODY, {"names": NAMES}),
    "a footer like data": (as_text(ROWS) + "All,7.5,24\n", {"skip_footer": 1}),
    "a last row like the others": (as_text(ROWS) + "Łódź,9.5,9\n", {"skip_footer": 1}),
    "a sheet": (workbook({"Old": [ROWS[0], *[["x", 0, 0]] * 9], "New": ROWS}), {"sheet": 2}),
    "rows of a sheet": (
        workbook({"S": [["Version", 2, 1], *ROWS[1:], ["All", 7.5, 24]]}),
        {"skip_rows": 1, "skip_footer": 1, "names": NAMES},
    ),
}


@pytest.mark.parametrize("form", WRITTEN)
def test_options_apply_to_a_file_written_alike_and_not_to_a_clean_one(trained, read, tmp_path, form):
    content, overrides = WRITTEN[form]
    new, frame = trained(content, **overrides), pl.DataFrame(ROWS[1:], ROWS[0], orient="row")
    clean = [as_text(ROWS), workbook({"Other": ROWS}), *([BODY] if "names" in overrides else [])]
    for source in (content, frame, *clean):
        assert new(source) == FEATURES
    assert new(as_text(ROWS[:2])) == FEATURES[:1]
    first = read(content, **overrides)
    for source in (content, *clean):
        path = save(tmp_path, source, "test")
        assert read_test_table(path, first, ReadOptions.of(**overrides), columns=["a", "b"], target="y").frame.equals(
            frame
        )


def test_a_footer_is_known_by_its_words(trained):
    new = trained(as_text(ROWS) + "All 3,7.5,24\n", skip_footer=1)
    assert new(as_text(ROWS[:3]) + "All 2,4,15\n") == FEATURES[:2]


def test_replaced_names_are_followed_in_any_order(trained):
    new = trained("p,q,r\n1,2,3\n", names=NAMES)
    assert new("q,p\n20,10\n") == new(pl.DataFrame({"q": [20], "p": [10]})) == [(10, 20)]


def test_a_first_row_of_words_is_data_if_it_was_in_training(trained):
    new = trained("red,big,u\nblue,small,v\n", header=False)
    assert new("green,tall\nblue,small\n") == [("green", "tall"), ("blue", "small")]


def test_a_first_row_with_a_code_is_data(trained):
    assert trained("V57,1\n250,2\nE878,3\n", header=False)("V57\n250\n401\n") == ["V57", "250", "401"]


def test_the_sheet_of_training_is_read_however_small(trained):
    new = trained(workbook({"About": [["Read this"]], "Data": ROWS}))
    assert new(workbook({"About": [["a", "b"], *[["x", 0]] * 30], "Data": ROWS[:2]})) == FEATURES[:1]
    with pytest.raises(InputError, match=r"no sheet 'Data'.* --sheet"):
        trained(workbook({"Data": ROWS}), sheet="Data")(workbook({"One": ROWS, "Two": ROWS}))


def test_a_clean_test_table_after_decimal_commas(read, tmp_path):
    first = read("a;y\n1,5;1\n", decimal="comma")
    path = save(tmp_path, "a,y\n2.5,1\n", "test")
    assert read_test_table(path, first, ReadOptions.of(decimal="comma"), columns=["a"], target="y").frame["a"][0] == 2.5


@pytest.mark.parametrize(
    ("first", "cell", "alone", "other", "flag"),
    [
        ("31/01/2024", "01/02/2024", date(2024, 2, 1), "12/25/2024", "--date-order mdy"),
        ("0,5", "1.234", 1234, "0.5", "--decimal"),
        ("0.5", "1,234", 1234, "0,5", "--decimal"),
    ],
)
def test_another_row_does_not_change_what_a_cell_means(trained, first, cell, alone, other, flag):
    new = trained(f"v;y\n{first};1\n")
    assert new(f"v;y\n{cell};1\n") == [alone]
    with pytest.raises(InputError, match=flag):
        new(f"v;y\n{cell};1\n{other};1\n")
    assert len(new(f"v;y\n{other};1\n")) == 1


def test_new_labels_are_not_merged_with_each_other(trained):
    assert trained(amounts(["Y", "N", "1", "maybe"]))(amounts(["Y", "Y ", "1", "NA"])) == ["Y", "Y", "1", None]


def test_codes_stay_codes_in_a_table_of_numbers(trained):
    new = trained(amounts(["008", "250.01", "V57", "401"]))
    assert new(pl.DataFrame({"v": [8, 250.01, 401]}, strict=False)) == ["008", "250.01", "401"]
    assert new(amounts(["8", "V57"])) == ["008", "V57"]
    assert trained(amounts(["008", "8", "V57"]))(amounts(["8"])) == ["8"]


def test_labels_that_training_kept_apart_stay_apart():
    frame = read_table({"v": ["a"] * 500 + ["A", "b"] * 2}, ReadOptions.of(types="v=verbatim")).frame
    encoder = Encoder.from_json(json.loads(json.dumps(Encoder.fit(frame).to_json())))
    assert_array_equal(encoder.for_trees(pl.DataFrame({"v": ["a", "A", "a."]}))[:, 0], [0, 1, 1])
    training, both = pl.DataFrame({"v": ["a", "b"] * 5}), pl.DataFrame({"v": ["a", "A"]})
    assert_array_equal(Encoder.fit(training).for_linear(both), [[1, 0], [1, 0]])
    assert_array_equal(Encoder.fit(training, verbatim=["v"]).for_linear(both), [[1, 0], [0, 0]])


@pytest.mark.parametrize(
    "change",
    [
        {"delimiter": ""},
        {"file": {"encoding": "zlib"}},
        {"file": {"skip_rows": -1}},
        {"cells": {"units": {"a": 1}}},
        {"cells": {"widths": {"a": 10**9}}},
    ],
)
def test_damaged_options_are_refused(read, change):
    entry = json.loads(json.dumps(read("a,b\n1,2\n").read_options.to_json()))
    changed = {key: entry[key] | value if isinstance(value, dict) else value for key, value in change.items()}
    with pytest.raises(ValueError, match=r"unknown delimiter|text encoding|Expected"):
        StoredReadOptions.from_json(entry | changed)
