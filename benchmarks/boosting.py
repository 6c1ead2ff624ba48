"""Boosting under a risk beside plain LightGBM, for equal rounds: python -m benchmarks.boosting"""

from functools import partial

import lightgbm

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds
from benchmarks.linear_fit import labels_for, make_data

ROUNDS = 60
RISKS = [sw.Mean(), sw.Chi2(penalty=1), sw.KL(radius=0.1), sw.CVaR(tail=0.5), sw.WorstSubgroup()]


def compare(rows, features):
    X, y, subgroups = make_data(rows, features)
    jobs = {"peer": partial(lightgbm.LGBMClassifier(n_estimators=ROUNDS, verbosity=-1).fit, X, y)}
    for risk in RISKS:
        model = sw.DROBoostingClassifier(risk, n_estimators=ROUNDS, early_stopping=False)
        jobs[risk] = partial(model.fit, X, y, subgroups=labels_for(risk, subgroups))
    seconds = median_seconds(jobs, 3, pause=0.1)
    return [
        f"{rows:,} x {features}",
        f"{seconds['peer']:.2f}",
        *(f"{seconds[risk] / seconds['peer']:.2f}" for risk in RISKS),
    ]


if __name__ == "__main__":
    lines = [compare(*shape) for shape in ((10_000, 50), (100_000, 50), (100_000, 10))]
    print_table(["shape", "LightGBM, s", *(f"`{risk}`" for risk in RISKS)], lines)
