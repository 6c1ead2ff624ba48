"""Tables of symbols, which a statistical guesser takes for noise, are read to the text that was written."""

import random

import pytest

from seawall import InputError
from seawall.tables.formats._encoding import as_utf8
from seawall.tables.reading import Job, ReadOptions

WESTERN = ["abcdef", "éèüöäßñç", "€£¥§©®±°µ¶÷½¼™‰†•…", "ÀÉÜÑ€", "+-*/=<>#@!$%^&()", "0123456789"]
OTHERS = ["→←≤≥∑√∞★☆♥😀🎉", "жизнь", "漢字日本語"]


def random_table(rng, alphabets):
    chosen, width, delimiter = rng.sample(alphabets, 2), rng.randint(1, 5), rng.choice(",;\t")
    cells = ("".join(rng.choices(rng.choice(chosen), k=rng.randint(1, 6))) for _ in range(10**6))
    rows = [[str(row), *(next(cells) for _ in range(width))] for row in range(rng.choice([1, 3, 20, 300]))]
    return "\n".join(map(delimiter.join, [list("abcdef"[: width + 1]), *rows])) + rng.choice(["", "\n"])


def decoded(content):
    return as_utf8(content, Job("table.csv", ReadOptions())).decode("utf-8-sig")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be", "cp1252"])
def test_tables_of_symbols(encoding):
    rng, is_marked = random.Random(0), encoding not in ("utf-16-le", "utf-16-be", "cp1252")
    for _ in range(100):
        text = random_table(rng, WESTERN + OTHERS * is_marked)
        assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_stray_zero_or_a_late_letter_changes_nothing(encoding):
    text = "a,b\n1,\0\n" + "2,x\n" * 50_000 + "3,é\n"
    assert decoded(text.encode(encoding)) == text


def test_a_file_that_breaks_its_own_mark_is_refused():
    with pytest.raises(InputError, match="Name its encoding with --encoding"):
        decoded("a,b\n1,é\n".encode("utf-8-sig") + "2,é\n".encode("cp1252"))
