import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_absolute_error, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import LinearSVC

import seawall as sw
from tests.support.fits import make_data

X, Y, WEIGHTS, LABELS = make_data("multinomial", rows=120)


def test_the_mean_gives_scikit_learns_scores():
    classifier, regressor = LogisticRegression().fit(X, Y.astype(str)), LinearRegression().fit(X, Y)
    for model, y, loss, expected in [
        (classifier, Y.astype(str), None, log_loss(Y, classifier.predict_proba(X), sample_weight=WEIGHTS)),
        (classifier, Y.astype(str), "error", 1 - classifier.score(X, Y.astype(str), WEIGHTS)),
        (regressor, Y, None, mean_squared_error(Y, regressor.predict(X), sample_weight=WEIGHTS)),
        (regressor, Y, "absolute", mean_absolute_error(Y, regressor.predict(X), sample_weight=WEIGHTS)),
    ]:
        assert sw.risk_scorer(sw.Mean(), loss=loss)(model, X, y, sample_weight=WEIGHTS) == pytest.approx(-expected)


def test_a_loss_of_ones_own():
    model = LinearRegression().fit(X, Y)
    score = sw.risk_scorer(sw.CVaR(tail=0.1), loss=lambda y, predicted: (y - predicted) ** 4)(model, X, Y)
    assert score == pytest.approx(-np.sort((Y - model.predict(X)) ** 4)[-12:].mean())
    with pytest.raises(sw.InputError, match="one loss for each"):
        sw.risk_scorer(sw.Mean(), loss=mean_squared_error)(model, X, Y)


def test_subgroups_are_routed_to_the_fit_and_the_scorer():
    scorer, (train, test) = sw.risk_scorer(sw.WorstSubgroup()), next(KFold(3).split(X))
    with sklearn.config_context(enable_metadata_routing=True):
        model = sw.DROLinearClassifier(sw.WorstSubgroup()).set_fit_request(subgroups=True)
        search = GridSearchCV(model, {"l2": [0.1]}, scoring=scorer, cv=KFold(3)).fit(X, Y, subgroups=LABELS)
    losses = model.set_params(l2=0.1).fit(X[train], Y[train], subgroups=LABELS[train]).losses(X[test], Y[test])
    expected = max(losses[LABELS[test] == label].mean() for label in range(3))
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(-expected)


def test_subgroups_that_do_not_arrive_are_an_error():
    scorer = sw.risk_scorer(sw.WorstSubgroup())
    search = GridSearchCV(
        sw.DROLinearClassifier(sw.WorstSubgroup()), {"l2": [0.1]}, scoring=scorer, error_score="raise"
    )
    with pytest.raises(sw.InputError, match="enable_metadata_routing"):
        search.fit(X, Y, subgroups=LABELS)


def test_weights_reach_the_scorer_without_routing():
    scores = [
        GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring).fit(X, Y, sample_weight=WEIGHTS).best_score_
        for scoring in (sw.risk_scorer(sw.Mean()), "neg_log_loss")
    ]
    assert scores[0] == pytest.approx(scores[1])


def test_what_cannot_be_scored_is_named():
    with pytest.raises(sw.InputError, match="no predict_proba"):
        sw.risk_scorer(sw.Mean())(LinearSVC().fit(X, Y), X, Y)
    with pytest.raises(sw.InputError, match="not fitted on"):
        sw.risk_scorer(sw.Mean())(LogisticRegression().fit(X, Y), X, Y + 1)
    with pytest.raises(sw.InputError, match="Did you mean 'squared'"):
        sw.risk_scorer(sw.Mean(), loss="square")
