"""A table that is read in parts gives the cells, the notes and the refusals that it gives when read whole."""

import datetime
import io
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from seawall import InputError
from seawall.tables import ReadOptions, Table, _new_table, read_parts_for_model
from seawall.tables.cells._numbers import narrowed
from seawall.tables.formats import _bytes
from seawall.tables.formats._detect import read_cells
from seawall.tables.reading import NO_TRAINING, _limits
from tests.support.tables import as_text, customers, save, saved_forms
from tests.tables.test_random import SCALE, damaged, random_file, random_table

CLEAN = customers(40)


def read_for_model(source, reading, *, types, trained, target, keep=()):
    """The whole table at once, by the route that training takes."""
    job = _new_table.new_job(source, reading, types, trained, target=target, kept=keep, keeps_every_row=True)
    cells = read_cells(source, job)
    table, _ = _new_table._typed(cells, job, types, "the model was trained on it")
    return table, pl.DataFrame([narrowed(cells[name]) for name in keep])


FORMS = saved_forms(CLEAN)
TYPES = Table(CLEAN, "").types


@pytest.fixture(autouse=True)
def _tiny_parts(monkeypatch):
    monkeypatch.setattr("seawall.tables.formats._bytes._CHUNK", 101)
    monkeypatch.setattr("seawall.tables.formats._csv.PIECE_BYTES", 700)
    monkeypatch.setattr("seawall.tables.formats._csv._BATCH_CELLS", 100)
    monkeypatch.setattr("seawall.tables.formats._parquet._PART_ROWS", 15)


def joined(parts):
    *parts, (last, _) = parts
    features, kept = zip(*((table.frame, kept) for table, kept in parts), strict=True) if parts else ((), ())
    return [pl.concat(each, how="vertical_relaxed") for each in (features, kept) if each], last.notes, len(parts)


@pytest.fixture
def both(tmp_path):
    """Check that the two ways agree. Gives the features, the notes and the number of parts, or the refusal."""

    def read(content, wanted, keep=(), **overrides):
        arguments = (save(tmp_path, content), ReadOptions.of(**overrides))
        options = {"types": wanted, "trained": NO_TRAINING, "target": "y", "keep": keep}
        try:
            table, kept = read_for_model(*arguments, **options)
        except InputError as error:
            with pytest.raises(InputError) as refusal:
                list(read_parts_for_model(*arguments, **options))
            return str(error), str(refusal.value)
        frames, notes, count = joined(read_parts_for_model(*arguments, **options))
        if table.frame.height:
            assert_frame_equal(frames[0], table.frame, check_exact=True, check_dtypes=False)
            assert frames[1].write_csv() == kept.write_csv() if keep else frames[1].width == 0
            assert sorted(notes) == sorted(table.notes)
        return table.frame, " ".join(notes), count

    return read


def parquet(**columns):
    content = io.BytesIO()
    pl.DataFrame(columns).write_parquet(content, row_group_size=50)
    return content.getvalue()


def column(values, delimiter=","):
    return as_text([["row", "v"], *enumerate(values)], delimiter)


@pytest.mark.parametrize("form", FORMS)
def test_every_form(both, form):
    frame, _, count = both(FORMS[form][0], TYPES, ["home city"])
    if form == "empty rows":  # two of its lines have cells
        assert frame.row(8) == frame.row(-1) == (None,) * CLEAN.width
        frame = pl.concat([frame[:8], frame[9:-1]])
    assert_frame_equal(frame, CLEAN, check_exact=True)
    assert count > 2 or "xlsx" in form or "json" in form


@pytest.mark.parametrize(
    ("kind", "early", "late", "first", "note"),
    [
        ("number", "1,234", "2,5", 1.234, "decimal comma"),
        ("number", "1.234", "1.234,5", 1234, "decimal comma"),
        ("number", "1.234", "0,123", 1234, "decimal comma"),
        ("number", "7", "2.5", 7, ""),
        ("number", "0.5", "12%", 0.5, "percentages"),
        ("number", "2.5", "1,234.5", 2.5, "thousands"),
        ("number", "2.5", "NA", 2.5, "'NA' as missing"),
        ("number", "yes", "3", 1, ""),
        ("number", "", "3", None, ""),
        ("date", "01/02/2024", "13/02/2024", datetime.date(2024, 2, 1), "as dmy"),
        ("date", "01/02/2024 10:30", "02/13/2024 11:00", datetime.datetime(2024, 1, 2, 10, 30), "as mdy"),
        ("date", "2024-02-01", "13/02/2024", datetime.date(2024, 2, 1), "as dmy"),
        ("date", "45000", "45001.5", datetime.datetime(2023, 3, 15), "day counts"),
        ("text", "y", "maybe", "y", ""),
        ("text", "Red", "RED", "Red", "such as 'RED' into 'Red'"),
    ],
)
def test_the_last_row_settles_the_first(both, kind, early, late, first, note):
    values = [early] * 210 + [late]
    for content in (column(values, ";"), parquet(v=values)):
        frame, notes, count = both(content, {"v": kind})
        assert (frame["v"][0], count > 1) == (first, True)
        assert note in notes


@pytest.mark.parametrize(
    ("kind", "early", "late", "message"),
    [
        ("number", "2.5", "lots", "'lots' in row 211"),
        ("number", "2.5", "inf", "'inf' in row 211"),
        ("number", "2.5", "2,5", "'2,5' in row 211"),
        ("number", "15", "12%", "'15' in row 1"),
        ("number", "1,234", "2,345", "--decimal point or --decimal comma"),
        ("date", "01/02/2024", "03/04/2024", "--date-order"),
        ("date", "45000", "2024-01-31", "'45000' in row 1"),
    ],
)
def test_refusals(both, kind, early, late, message):
    values = [early] * 210 + [late]
    for content in (column(values, ";"), parquet(v=values)):
        whole, in_parts = both(content, {"v": kind})
        assert whole == in_parts
        assert message in whole


def test_strays_are_counted_over_all_parts(both):
    early = ["none given"] * 100
    _, notes, _ = both(column(early + ["2.5", "refused"] * 50), {"v": "number"}, types="v=number")
    assert "150 cells with no number, such as 'none given' in row 1," in notes
    assert all("holds no numbers" in each for each in both(column(early), {"v": "number"}, types="v=number"))
    assert "1 cell with no number" in both(column(early[:1]), {"v": "number"}, types="v=number")[1]


def test_stored_numbers_are_copied_alike_in_every_part(both):
    noon = [datetime.datetime(2024, 1, 31, 12 * (row == 39)) for row in range(40)]
    content = parquet(
        late=[1.0] * 39 + [1.5], never=[2.0] * 40, v=noon, big=pl.Series([1] * 39 + [2**63], dtype=pl.UInt64)
    )
    types = {"LATE": "text", "never": "text", "v": "text", "big": "number"}
    assert both(content, types, ["late", "never", "big"])[0].row(0) == ("1.0", "2", "2024-01-31 00:00:00.000000", 1)


@pytest.mark.parametrize("stray", ["", '0,5" pipe\n'])
def test_no_cut_falls_inside_quotes(both, stray):
    values = [f'line\n{row},"more"\n' * (row % 9) + "end" for row in range(230)]
    text = column(values).replace('\n220,"line', f'\n{stray}220,"line')
    frame, _, count = both(text, {"row": "number"}, ["v"])
    assert (frame.height, count > 4) == (230 + bool(stray), True)
    assert [cell for cell in both(text, {"v": "verbatim"})[0]["v"] if cell != '5" pipe'] == values


@pytest.mark.parametrize(("late", "outcome"), [("7\n8,1\n", "fewer than 2 cells"), ("7,1,2\n", "line 252 has 3 cells")])
def test_a_late_ragged_row(both, late, outcome):
    assert outcome in both(column(range(250)) + late, {"v": "number"})[1]


def test_the_limits_on_length_do_not_apply(tmp_path, monkeypatch):
    monkeypatch.setattr(_bytes, "MAX_BYTES", 200)
    monkeypatch.setattr(_limits, "MAX_CELLS", 20)
    options = {"types": {"v": "number"}, "trained": NO_TRAINING, "target": "y"}
    for content in (column(range(250)), parquet(v=range(250))):
        path = save(tmp_path, content)
        assert joined(read_parts_for_model(path, ReadOptions(), **options))[0][0]["v"].to_list() == list(range(250))
        with pytest.raises(InputError, match="limit"):
            read_for_model(path, ReadOptions(), **options)


@pytest.mark.parametrize("batch", range(SCALE))
def test_random_and_damaged_files(both, batch, monkeypatch):
    monkeypatch.setattr("seawall.tables.formats._dialect.SAMPLE_ROWS", 8)
    for seed in range(40 * batch, 40 * batch + 40):
        rng = random.Random(seed)
        frame, rows = random_table(rng)
        content = random_file(rng, rows[:80])
        print("seed", seed)
        if seed % 2:
            both(damaged(rng, content), Table(frame, "").types)
        else:
            filled = both(content, Table(frame, "").types)[0].filter(pl.first().is_not_null())
            assert_frame_equal(filled, frame[:79], check_dtypes=False)
