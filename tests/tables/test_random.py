"""Random tables in random dialects come back as they were written, and damaged ones never raise a traceback."""

import csv
import datetime
import gzip
import os
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seawall import InputError
from tests.support.tables import as_text, customers, saved_forms

# For a longer run: SEAWALL_FUZZ=20 pytest tests/tables/test_random.py tests/tabular/model/test_fuzz.py
SCALE = int(os.environ.get("SEAWALL_FUZZ", "1"))
LABELS = ["red", "Ünï", "a,b", "c;d", "e|f", 'say "hi"', "it's", "two words", "#tag", "=sum", "<b>", "x 1", "€uro"]
FRAGMENTS = [
    *',;\t|"\n\r \0.-%$(){}[]',
    "\r\n",
    '""',
    "sep=",
    "NA",
    "1e999",
    "Total",
    "31/12/",
    "\ufeff",
    "é",
    "9" * 30,
]


def random_table(rng):
    """A frame, and its rows as text under one random convention for numbers, dates and missing cells."""
    swap = str.maketrans(*rng.choice([("", ""), (",.", ".,")]))
    group, marker = rng.choice(["", ","]), rng.choice(["", "", "NA", "?", "#N/A", "null"])
    form = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
    start = datetime.date(1990, 1, 1)
    # How to draw a cell, how to spell it, and a first cell that leaves no doubt about the convention.
    kinds = [
        (lambda: rng.randrange(-(10**5), 10**5), lambda x: f"{x:{group}}".translate(swap), 1_234_567),
        (lambda: round(rng.gauss(0, 3000), rng.randint(1, 4)), lambda x: f"{x:{group}}".translate(swap), 0.5),
        (lambda: start + datetime.timedelta(rng.randrange(15_000)), lambda x: x.strftime(form), start.replace(day=31)),
        (lambda: rng.choice(LABELS), str, "red"),
    ]
    height, columns, texts = rng.choice([2, 3, 10, 40, 300]), {}, []
    for index in range(rng.randint(2, 6)):
        draw, spell, first = rng.choice(kinds[:3] if index == 0 else kinds)
        values = [first, *(None if index and rng.random() < 0.15 else draw() for _ in range(height - 1))]
        columns[f"{rng.choice(['size', 'Größe', 'per cent, net'])} {index}"] = values
        texts.append([marker if value is None else spell(value) for value in values])
    return pl.DataFrame(columns), [list(columns), *map(list, zip(*texts, strict=True))]


def random_file(rng, rows):
    padding = [""] * (len(rows[0]) - 1)
    rows = [*rng.choice([[], [], [["A report"]], [["A report", *padding], []]]), *rows]
    if rng.random() < 0.3:
        rows.insert(rng.randrange(len(rows) + 1), rng.choice([[], ["", *padding]]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = as_text(rows, rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"]), quoting=quoting)
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.2 else content


@pytest.mark.parametrize("batch", range(4 * SCALE))
def test_round_trip(read, batch):
    for seed in range(100 * batch, 100 * batch + 100):
        rng = random.Random(seed)
        frame, rows = random_table(rng)
        print("seed", seed)
        assert_frame_equal(read(random_file(rng, rows)).frame, frame, check_exact=True)


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at = rng.randrange(min(len(content), rng.choice([60, 10**6])) + 1)
        insert = rng.choice([rng.choice(FRAGMENTS).encode(), rng.choice(FRAGMENTS).encode(), rng.randbytes(1), b""])
        content[at : at + rng.choice([0, 0, 1, 1, 5, 50, 10**6][: 6 + (rng.random() < 0.3)])] = insert
    return bytes(content)


@pytest.mark.parametrize("batch", range(4 * SCALE))
def test_damaged_files_are_read_or_refused(read, batch):
    rng, outcomes = random.Random(batch), set()
    forms = [content for content, _ in saved_forms(customers(8)).values()]
    options = [{}, {}, {}, {"header": False}, {"skip_rows": 1}, {"decimal": ","}, {"skip_footer": 2}, {"missing": "x"}]
    for _ in range(250):
        form = rng.choice(forms) if rng.random() < 0.8 else "".join(rng.choices([*FRAGMENTS, "a", "1", "2"], k=12))
        content, overrides = damaged(rng, form.encode() if isinstance(form, str) else form), rng.choice(options)
        print(content[:300], overrides)
        try:
            frame = read(content, **overrides).frame
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert all(dtype in (pl.Int64, pl.Float64, pl.String, pl.Date, pl.Datetime) for dtype in frame.dtypes)
            assert all(column.is_finite().all() for column in frame if column.dtype == pl.Float64)
    assert outcomes == {"read", "refused"}
