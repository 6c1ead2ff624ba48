"""Risks and step rules that users pickled with the first release, as in a checkpoint's hyperparameters."""

from pathlib import Path

import pytest
import torch

import seawall as sw

FOLDER = Path(__file__).parent / "format_1"
LOSSES, LABELS = torch.arange(12.0, dtype=torch.float64).sin().square(), torch.arange(12) % 3


@pytest.fixture(params=[False, True], ids=["plain", "weights only"])
def values(request):
    public = [getattr(module, name) for module in (sw, sw.optim) for name in module.__all__]
    with torch.serialization.safe_globals([each for each in public if isinstance(each, type)]):
        return torch.load(FOLDER / "values.pt", weights_only=request.param)


def test_risks(values):
    for risk, text, value in values["risks"]:
        assert (repr(risk), risk) == (text, eval(text, {name: getattr(sw, name) for name in sw.__all__}))
        subgroups = LABELS if isinstance(risk, sw.WorstSubgroup) else None
        assert float(risk(LOSSES, subgroups=subgroups)) == pytest.approx(value, rel=1e-12)


def test_step_rules(values):
    for rule, text, delta in values["rules"]:
        assert repr(rule) == text
        torch.testing.assert_close(sw.optim.robust_step(LOSSES.view(3, 4), rule).delta, delta)


def test_whole_criteria():
    for criterion, value in torch.load(FOLDER / "criteria.pt", weights_only=False):
        found = float(criterion(LOSSES, subgroups=LABELS if criterion.n_subgroups else None))
        assert found == pytest.approx(value, rel=0.1 if criterion.n_subgroups else 1e-6)  # whose update has changed
