"""scikit-learn's own checks, none waived."""

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import seawall as sw

ESTIMATORS = [
    sw.DROLinearClassifier(),
    sw.DROLinearClassifier(sw.CVaR(tail=0.7)),
    sw.DROLinearRegressor(),
    sw.DROLinearRegressor(sw.CVaR(tail=0.5), loss="huber"),
    sw.DROBoostingClassifier(n_estimators=30),
    sw.DROBoostingRegressor(n_estimators=30),
]

# Several checks fit pure noise, on which a robust optimum really is constant.
pytestmark = pytest.mark.filterwarnings("ignore::seawall.CollapseWarning")


@parametrize_with_checks(ESTIMATORS)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
