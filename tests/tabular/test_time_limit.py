"""A fit under a time limit, on a clock that moves only when it is looked at."""

from itertools import count

import pytest

import seawall as sw
from seawall._core import _clock
from tests.support.people import FAMILIES, people, worst_accuracy

TABLE, NEW = people(800), people(2000, 1)


@pytest.fixture(autouse=True)
def _ticking(monkeypatch):
    monkeypatch.setattr(_clock, "_NOW", count().__next__)


@pytest.mark.parametrize("options", [{}, {"risk": "cvar:tail=0.5"}, {"refit": True}], ids=str)
def test_with_no_time_there_is_still_a_model_and_a_note(options):
    steps, notes = [], []
    model = sw.fit_table(TABLE, target="wage", time_limit=1e-3, progress=steps.append, log=notes.append, **options)
    assert model.summary["cut_short"]
    assert "time limit" in model.summary["verdict"]
    assert sum(step.startswith("Tried") for step in steps) <= (4 if options else 2)
    assert any("time limit cut the work short" in note for note in notes)
    assert model.score(NEW, NEW["wage"]) > 0.2


def test_a_short_limit_still_protects_the_subgroups_and_a_long_one_changes_nothing():
    steps, notes = [], []
    short, long, free = (
        sw.fit_table(TABLE, target="paid", subgroups=FAMILIES, time_limit=limit, **options)
        for limit, options in ((150, {}), (1e9, {"log": notes.append}), (None, {"progress": steps.append}))
    )
    assert worst_accuracy(NEW, short.predict(NEW), FAMILIES[:1]) > 0.6
    assert (long.predict_proba(NEW) == free.predict_proba(NEW)).all()
    assert not any("time limit" in note for note in notes)
    assert any("thresholds by subgroup" in step for step in steps)
    assert not any("WorstSubgroup(" in step or "Mean()" in step for step in steps)


def test_a_limit_must_be_positive():
    with pytest.raises(sw.InputError, match="time_limit must be"):
        sw.fit_table(TABLE, target="wage", time_limit=0)
