"""Risks and step rules that users pickled with each release, as in a checkpoint's hyperparameters."""

from pathlib import Path

import pytest
import torch

import seawall as sw

FIRST, SECOND = (Path(__file__).with_name(f"format_{number}") for number in (1, 2))
LOSSES, LABELS = torch.arange(12.0, dtype=torch.float64).sin().square(), torch.arange(12) % 3
FEATURES = torch.stack([torch.arange(12.0).cos(), torch.arange(12.0) / 6], 1).double().numpy()
# Version 0.2.0 changed how subgroups are weighed. This is what it gives for the criterion that 0.1.0 pickled.
SUBGROUP_VALUE_SINCE_0_2 = 0.5278574512229157

either_loader = pytest.mark.parametrize("weights_only", [False, True], ids=["plain", "weights only"])


def load_values(folder, weights_only):
    public = [getattr(module, name) for module in (sw, sw.optim) for name in module.__all__]
    with torch.serialization.safe_globals([each for each in public if isinstance(each, type)]):
        return torch.load(folder / "values.pt", weights_only=weights_only)


def assert_built_by(risk, text):
    assert (repr(risk), risk) == (text, eval(text, {name: getattr(sw, name) for name in sw.__all__}))


def next_value(criterion):
    return float(criterion(LOSSES, subgroups=LABELS if criterion.n_subgroups else None))


@either_loader
@pytest.mark.parametrize("folder", [FIRST, SECOND], ids=["0.1", "0.2"])
def test_risks(folder, weights_only):
    for risk, text, value in load_values(folder, weights_only)["risks"]:
        assert_built_by(risk, text)
        subgroups = LABELS if isinstance(risk, sw.WorstSubgroup) else None
        assert float(risk(LOSSES, subgroups=subgroups)) == pytest.approx(value, rel=1e-12)


@either_loader
def test_risks_of_the_features(weights_only):
    for risk, text, objective in load_values(SECOND, weights_only)["risks_of_features"]:
        assert_built_by(risk, text)
        model = sw.DROLinearRegressor(risk, l2=1e-4).fit(FEATURES, LOSSES.numpy())
        assert model.objective_ == pytest.approx(objective, rel=2e-8)


@either_loader
def test_step_rules(weights_only):
    for rule, text, delta in load_values(FIRST, weights_only)["rules"]:
        assert repr(rule) == text
        torch.testing.assert_close(sw.optim.robust_step(LOSSES.view(3, 4), rule).delta, delta)


def test_whole_criteria_of_the_first_release():
    (of_rows, value), (of_subgroups, _) = torch.load(FIRST / "criteria.pt", weights_only=False)
    assert next_value(of_rows) == pytest.approx(value, rel=1e-12)
    assert next_value(of_subgroups) == pytest.approx(SUBGROUP_VALUE_SINCE_0_2, rel=1e-12)


def test_whole_criteria_of_the_second_release():
    for criterion, value in torch.load(SECOND / "criteria.pt", weights_only=False):
        assert next_value(criterion) == pytest.approx(value, rel=1e-12)
