"""Poisson and lasso fits under the mean, beside scikit-learn, glum and skglm: python -m benchmarks.catalogue.ordinary

Every library keeps its default tolerance. seawall's proves a relative gap of 1e-8, and the peers' prove nothing.
Each peer runs on one thread or two, whichever is faster.
"""

import copy
from functools import partial

import numpy as np
import skglm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import Lasso, PoissonRegressor

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds
from benchmarks.shapes import on_one_thread
from tests.support.fits import make_data, make_model, objective_at

# The peers halve the deviance and the squared error, so the same penalty is half as large there.
RIDGE, LASSO = 1e-4, 0.05


def poisson():
    parts = skglm.datafits.Poisson(), skglm.penalties.L1_plus_L2(RIDGE, l1_ratio=0), skglm.solvers.ProxNewton()
    return make_model("poisson", sw.Mean(), l2=2 * RIDGE), {
        "scikit-learn, lbfgs": PoissonRegressor(alpha=RIDGE),
        "scikit-learn, newton-cholesky": PoissonRegressor(alpha=RIDGE, solver="newton-cholesky"),
        "glum": GeneralizedLinearRegressor(family="poisson", alpha=RIDGE, l1_ratio=0),
        "skglm": skglm.GeneralizedLinearEstimator(*parts),
    }


def lasso():
    return make_model("squared", sw.Mean(), l1=2 * LASSO, l2=0), {
        "scikit-learn": Lasso(alpha=LASSO),
        "scikit-learn, precomputed": Lasso(alpha=LASSO, precompute=True),
        "glum": GeneralizedLinearRegressor(family="normal", alpha=LASSO, l1_ratio=1),
        "skglm": skglm.Lasso(alpha=LASSO),
    }


def lines(work, task, ours, peers):
    ratios = {}
    for rows in (10_000, 200_000):
        X, y = make_data(task, rows=rows, features=50)[:2]
        jobs = {name: partial(model.fit, X, y) for name, model in (peers | {"": ours}).items()}
        jobs |= {(name, "alone"): partial(on_one_thread, jobs[name]) for name in peers}
        seconds = median_seconds(jobs, 15 if rows == 10_000 else 3, pause=0.2)
        ratios[rows] = {name: seconds[""] / min(seconds[name], seconds[name, "alone"]) for name in peers}
    for name, peer in peers.items():
        theirs = copy.copy(ours)
        theirs.coef_, theirs.intercept_ = np.ravel(peer.coef_), float(np.ravel(peer.intercept_)[0])
        excess = objective_at(task, theirs, X, y) / ours.objective_ - 1
        yield [work, name, *(f"{each[name]:.2f}" for each in ratios.values()), f"{excess:.0e}"]


if __name__ == "__main__":
    header = ["fit", "peer", "our time over its, 10,000 x 50", "200,000 x 50", "its relative excess there"]
    print_table(header, [*lines("Poisson", "poisson", *poisson()), *lines("lasso", "squared", *lasso())])
