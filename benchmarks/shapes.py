"""Certified fits of every shape, beside the faster of scikit-learn's two solvers: python -m benchmarks.shapes

Both sides reach a relative gap of 1e-6. scikit-learn is given the loosest of its tolerances that does, which it could
not know by itself.
"""

import argparse
import warnings
from bisect import bisect_left
from functools import partial

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds
from benchmarks.linear_fit import L2, labels_for, make_data

TOL, MOST_NEWTON_PARAMETERS = 1e-6, 1000
PEER_TOLS = 10 ** -np.arange(3, 10, 0.5)
THREADS = ThreadpoolController()
RISKS = [sw.Mean(), sw.Chi2(penalty=1), sw.KL(radius=0.1), sw.CVaR(tail=0.5), sw.WorstSubgroup()]


def correlated(rows, features):
    """Features that share twenty factors, and are not centred."""
    X, y, subgroups = make_data(rows, features)
    return X + X[:, :20] @ np.random.default_rng(0).normal(size=(20, features)) / 3 + 1, y, subgroups


def classes(rows, features, count):
    (X, _, subgroups), rng = make_data(rows, features), np.random.default_rng(0)
    logits = X @ rng.normal(size=(features, count)) * 4 / np.sqrt(features)
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(1), subgroups


def words(rows, features, length=40):
    """Counts of words with Zipf's frequencies."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(10, features + 10)
    places = np.arange(rows).repeat(length), rng.choice(features, rows * length, p=shares / shares.sum())
    X = scipy.sparse.csr_array((np.ones(rows * length), tuple(np.int32(each) for each in places)), (rows, features))
    return X, X @ rng.normal(size=features) / 2 + rng.logistic(size=rows) > 0, make_data(rows, 1)[2]


SHAPES = {
    "tall, 200,000 x 50": partial(make_data, 200_000, 50),
    "wide, 8,000 x 900": partial(make_data, 8000, 900),
    "wide and correlated": partial(correlated, 8000, 900),
    "2,000 x 2,400": partial(make_data, 2000, 2400),
    "sparse, 50,000 x 20,000": partial(words, 50_000, 20_000),
    "100 classes, 10,000 x 50": partial(classes, 10_000, 50, 100),
}


def on_one_thread(job):
    """NumPy's and SciPy's threads can get in each other's way."""
    with THREADS.limit(limits=1):
        job()


def peers_of(X, y):
    ordinary = sw.DROLinearClassifier(sw.Mean(), l2=L2).fit(X, y)
    has_newton = ordinary.coef_.size <= MOST_NEWTON_PARAMETERS

    def peer(solver, tol):  # 300 steps of L-BFGS outlast a whole Newton fit
        return LogisticRegression(solver=solver, C=1 / (L2 * len(y)), tol=tol, max_iter=300 if has_newton else 5000)

    def is_close(solver, tol):
        on_one_thread(partial((model := peer(solver, tol)).fit, X, y))
        loss = -model.predict_log_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)].mean()
        return loss + L2 / 2 * np.square(model.coef_).sum() <= (1 + TOL) * ordinary.objective_

    for solver in ["lbfgs", "newton-cholesky"][: 1 + has_newton]:
        if (at := bisect_left(PEER_TOLS, True, key=partial(is_close, solver))) < len(PEER_TOLS):
            fit = partial(peer(solver, PEER_TOLS[at]).fit, X, y)
            yield solver, fit
            yield f"{solver} on one thread", partial(on_one_thread, fit)


def compare(X, y, subgroups, repeats):
    peers, models = dict(peers_of(X, y)), {risk: sw.DROLinearClassifier(risk, l2=L2, tol=TOL) for risk in RISKS}
    ours = {risk: partial(model.fit, X, y, subgroups=labels_for(risk, subgroups)) for risk, model in models.items()}
    seconds = median_seconds(peers | ours, repeats, pause=0.1)
    best = min(peers, key=seconds.get)
    ratios = [f"{seconds[risk] / seconds[best]:.2f}" + " (unproved)" * (not models[risk].converged_) for risk in RISKS]
    return [f"{best}, {seconds[best]:.2f} s", *ratios]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.CollapseWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)  # of the peers that are then left out
    lines = ([name, *compare(*SHAPES[name](), options.repeats)] for name in options.shapes)
    print_table(["shape", "scikit-learn", *(f"`{risk}`" for risk in RISKS)], lines)
