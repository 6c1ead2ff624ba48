"""A second table is read as the first was."""

import pytest

from seawall import InputError
from seawall.tables import read_test_table
from tests.support.tables import save


@pytest.fixture
def like(read, tmp_path):
    def read_second(first_text, second_text, **overrides):
        first = read(first_text, **overrides)
        *columns, target = first.frame.columns
        return read_test_table(save(tmp_path, second_text, "second.csv"), first, columns=columns, target=target)

    return read_second


def test_no_header_a_junk_line_and_full_stops(like):
    first = "39, State, <=50K\n50, ?, >50K\n38, State, <=50K\n"
    second = like(first, "|1x3 Cross validator\n25, State, <=50K.\n44, ?, >50K.\n28, New, >50K.\n")
    assert second.frame.rows() == [(25, "State", "<=50K"), (44, None, ">50K"), (28, "New", ">50K")]
    assert "such as '<=50K.' to '<=50K'" in second.notes[-1]


def test_names_types_and_labels_are_the_first_tables(like):
    second = like("Code,Size,ok\n1,2,yes\nx,3,no\n", "OK,extra,size,code\nTRUE,inf,4,1.0\nfalse,01/02/03,5,007\n")
    assert second.frame.to_dict(as_series=False) == {"Code": ["1", "007"], "Size": [4, 5], "ok": ["yes", "no"]}


def test_the_first_table_settles_what_is_ambiguous(like):
    second = like("a;d;y\n0,5;31/01/2024;u\n", "a;d;y\n1.234;01/02/2024;u\n")
    assert (second.frame["a"][0], second.frame["d"][0].month) == (1234, 2)
    assert like("a;y\n0,5;u\n", "a,y\n1.234,u\n").frame["a"][0] == 1.234  # saved by another program


def test_markers_and_verbatim_columns_carry_over(like):
    second = like("a,y\n1,u\n", "a,y\n-9,U\n", missing="-9", types="y=verbatim")
    assert second.frame.rows() == [(None, "U")]


def test_stray_text_is_forgiven_only_where_the_first_table_had_some(like):
    first = "a,y\n" + "".join(f"{row},u\n" for row in range(30))
    assert like(first + "refused,u\n", "a,y\nabsent,u\n").frame["a"][0] is None
    with pytest.raises(InputError, match=r"'a' must hold finite numbers, but has 'absent' in row 2. .* a=number"):
        like(first, "a,y\n1,u\nabsent,u\n")


def test_one_column_does_not_stand_in_for_two(like):
    with pytest.raises(InputError, match="no column 'X'"):
        like("x,X,y\n1,2,3\n", "x,y\n1,3\n")
