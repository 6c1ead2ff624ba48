"""NumPy's conversions drop a mask silently, so the values under it would count."""

import numpy as np
import pytest

import seawall as sw

VALUES = np.arange(1.0, 41)
X = VALUES[:, None]
ESTIMATORS = [sw.DROLinearRegressor(sw.Mean()), sw.DROBoostingRegressor(n_estimators=2, min_child_samples=5)]
CALLS = {
    "losses": sw.CVaR(tail=0.5),
    "weights": lambda given: sw.CVaR(tail=0.5)(VALUES, sample_weight=given),
    "subgroups": lambda given: sw.WorstSubgroup()(VALUES, subgroups=given),
    "audit": sw.audit,
    "audit's predictions": lambda given: sw.audit(targets=VALUES, predictions=given),
    "fit's subgroups": lambda given: sw.DROLinearRegressor(sw.WorstSubgroup()).fit(X, VALUES, subgroups=given),
}
for each in [*ESTIMATORS, sw.RobustnessSearchCV(ESTIMATORS[0], risks=[sw.Mean()], cv=2)]:
    name = type(each).__name__
    CALLS[f"{name} X"] = lambda given, model=each: model.fit(given[:, None], VALUES)
    CALLS[f"{name} y"] = lambda given, model=each: model.fit(X, given)
    CALLS[f"{name} weights"] = lambda given, model=each: model.fit(X, VALUES, sample_weight=given)
    CALLS[f"{name} predict"] = lambda given, model=each: model.fit(X, VALUES).predict(given[:, None])


@pytest.mark.parametrize("name", CALLS)
def test_masked_cells_are_refused_and_an_empty_mask_is_not(name):
    CALLS[name](np.ma.array(VALUES, mask=False))
    with pytest.raises(sw.InputError, match="masked"):
        CALLS[name](np.ma.masked_greater(VALUES, 39))
