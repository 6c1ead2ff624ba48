"""How many pairings of a risk, a loss and a penalty converge under the defaults: python -m benchmarks.catalogue.sweep

Each pairing of a risk and a loss meets each kind of small, hard problem once, and takes the penalties in turn. Another
seed draws other rows and shifts that turn, so three seeds in a row cover every combination.
"""

import argparse
import itertools
import warnings
from collections import Counter

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import seawall as sw
from benchmarks._markdown import print_table
from tests.support.fits import MORE_TASKS, QUANTILE, TASKS, make_data
from tests.support.risks import labels_for

CLASS_LOSSES = {"logistic": "cross_entropy", "multinomial": "cross_entropy", "hinge": "hinge"}
BOUNDED_SLOPE = ["logistic", "hinge", "huber", "absolute", "pinball"]
COSTS = ["l1", "l2", "linf"]
RISKS = [
    sw.Mean(),
    sw.CVaR(tail=0.2),
    sw.CVaR(tail=0.2, penalty=0.5),
    sw.Chi2(radius=0.3),
    sw.Chi2(penalty=1),
    sw.KL(radius=0.2),
    sw.KL(penalty=1),
    sw.CressieRead(k=1.5, radius=0.3),
    sw.Extremile(),
    sw.Extremile(penalty=0.5),
    sw.MeanCVaR(tail=0.2),
    sw.MeanCVaR(tail=0.2, penalty=0.5, divergence="chi2"),
    sw.TotalVariation(radius=0.1),
    sw.WorstSubgroup(),
    sw.WorstSubgroup(penalty=0.3),
    sw.Trimmed(sw.CVaR(tail=0.5)),
    sw.Marginal(sw.CVaR(tail=0.3), lipschitz=0.7, neighbours=10),
    sw.MMD(radius=0.05),
]
PAIRINGS = [
    *itertools.product(TASKS + MORE_TASKS, RISKS),
    *itertools.product([*BOUNDED_SLOPE, "multinomial"], [sw.Wasserstein(radius=0.05, cost=cost) for cost in COSTS]),
    *itertools.product(BOUNDED_SLOPE, [sw.Wasserstein(radius=0.05, cost=cost, label_cost=0.6) for cost in COSTS]),
    *(("squared", sw.Wasserstein(radius=0.1, cost=cost, order=2)) for cost in COSTS),
]
PENALTIES = [{}, {"l1": 0.01}, {"l1": 0.01, "l2": 0}]
PROBLEMS = [
    "100 x 150",
    "features offset by 1e4",
    "features in units from 1e-3 to 1e3",
    "collinear features",
    "no noise",
    "uneven weights",
    "target times 1e6",
    "target times 1e-6",
]


def hard_data(task, problem, seed):
    """X, y, weights and subgroups."""
    shape = {"rows": 100, "features": 150 if problem == "100 x 150" else 8, "noise": 0.7}
    if problem == "no noise":
        shape["noise"] = 1e-9
    (X, y, _, labels), rng = make_data(task, **shape, seed=seed), np.random.default_rng(seed)
    weights = np.exp(3 * rng.normal(size=len(y))) if problem == "uneven weights" else None
    if problem == "features offset by 1e4":
        X = X + 1e4
    elif problem == "features in units from 1e-3 to 1e3":
        X = X * np.logspace(-3, 3, X.shape[1])
    elif problem == "collinear features":
        X = np.column_stack([X, np.eye(3)[labels], X[:, 0], np.zeros(len(y))])
    elif problem.startswith("target times"):
        y = y * float(problem.split()[-1])
    return X, y, weights, labels


def fit_with_defaults(task, risk, penalty, X, y, weights, labels):
    if task in CLASS_LOSSES:
        model = sw.DROLinearClassifier(risk, loss=CLASS_LOSSES[task], **penalty)
    else:
        model = sw.DROLinearRegressor(risk, loss=task, quantile=QUANTILE if task == "pinball" else None, **penalty)
    return model.fit(X, y, weights, **labels_for(risk, labels))


def penalty_in_turn(pairing, shift):
    return PENALTIES[(pairing + pairing // len(RISKS) + shift) % len(PENALTIES)]


def cases(seed):
    """The problem, the task, the risk and the penalty of each fit."""
    for (row, problem), (column, (task, risk)) in itertools.product(enumerate(PROBLEMS), enumerate(PAIRINGS)):
        if not (problem.startswith("target") and task in CLASS_LOSSES):
            yield problem, task, risk, penalty_in_turn(column, row + seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.CollapseWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)
    fits, failures = Counter(), Counter()
    for seed in options.seeds:
        for problem, task, risk, penalty in cases(seed):
            model = fit_with_defaults(task, risk, penalty, *hard_data(task, problem, seed))
            fits[problem] += 1
            if not model.converged_:
                failures[problem] += 1
                print(f"seed {seed}, {problem}, {task}, {risk}, {penalty}: {model.gap_ / model.objective_:.0e}")
    lines = [[problem, fits[problem], failures[problem]] for problem in PROBLEMS]
    print_table(["problem", "fits", "not converged"], [*lines, ["all", fits.total(), failures.total()]])


if __name__ == "__main__":
    main()
