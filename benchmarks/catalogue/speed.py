"""The other risks, losses and penalties beside their peers: python -m benchmarks.catalogue.speed

Where the environment of dro is missing, cvxpy takes its place.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds
from benchmarks.peers import result_of
from tests.support.fits import fit, make_data, objective_at


class Case(NamedTuple):
    task: str
    risk: sw.Risk
    peer: tuple | str | None = "cvxpy"  # or dro's class, model and settings
    l1: float = 0


FITS = [
    Case("logistic", sw.Wasserstein(radius=0.01), ("WassersteinDRO", "logistic", {"eps": 0.01, "p": 2})),
    Case(
        "hinge", sw.Wasserstein(radius=0.01, label_cost=1), ("WassersteinDRO", "svm", {"eps": 0.01, "p": 2, "kappa": 1})
    ),
    Case("squared", sw.Wasserstein(radius=0.05, order=2, cost="linf")),
    Case("logistic", sw.TotalVariation(radius=0.01), ("TVDRO", "logistic", {"eps": 0.01})),
    Case("logistic", sw.MeanCVaR(tail=0.2)),
    Case("logistic", sw.MeanCVaR(tail=0.2, penalty=0.5, divergence="chi2")),
    Case("absolute", sw.CVaR(tail=0.2)),
    Case("pinball", sw.Mean()),
    Case("poisson", sw.Chi2(radius=0.1)),
    Case("logistic", sw.Chi2(radius=0.1), l1=0.01),
    Case("logistic", sw.Extremile(), None),
    Case("logistic", sw.Marginal(sw.CVaR(tail=0.2), lipschitz=0.1), None),
    Case("logistic", sw.MMD(radius=0.0005), None),
]


def rows_of(task):
    return make_data(task, rows=10_000, features=50)[:2]


def lines(path, options):
    for index, case in enumerate(FITS):
        X, y = rows_of(case.task)
        np.savez(path, X=X, y=y, dro=json.dumps(case.peer))

        def measure(library, index=index):
            python = options.dro_python if library == "dro" else sys.executable
            return result_of([python, "-m", "benchmarks.catalogue.one_fit", library, str(index), path], options.seconds)

        library = case.peer
        if isinstance(library, tuple):
            library = "dro" if Path(options.dro_python).exists() else "cvxpy"
        ours, theirs = measure("seawall"), measure(library) if library else ""
        line = [f"`{case.risk}`", case.task + f", `l1={case.l1}`" * bool(case.l1)]
        if isinstance(ours, str):
            yield [*line, ours, *[""] * 5]
            continue
        line += [
            f"{ours['seconds']:.3f}",
            f"{ours['gap'] / ours['objective']:.0e}",
            f"{ours['bytes'] / 1e6:.0f}",
            library or "",
        ]
        if isinstance(theirs, str):
            yield [*line, theirs, ""]
            continue
        if "parameters" in theirs:
            model = fit(case.task, case.risk, X[:200], y[:200], l2=0.1)
            model.l2_ = 0  # that fit only makes a model to put the peer's coefficients in
            model.coef_, model.intercept_ = np.array([theirs["parameters"][:-1]]), theirs["parameters"][-1]
            theirs["objective"] = objective_at(case.task, model, X, y)
        yield [
            *line,
            f"{theirs['seconds'] / ours['seconds']:.0f}",
            f"{theirs['objective'] / ours['objective'] - 1:.0e}",
        ]


def sorting_lines():
    losses = torch.empty(1_000_000).exponential_()
    jobs = {risk: partial(risk, losses) for risk in (sw.Extremile(), sw.MeanCVaR(), sw.TotalVariation(radius=0.1))}
    seconds = median_seconds(jobs | {"": losses.sort}, 9)
    return ([f"`{risk}`", f"{seconds[risk] / seconds['']:.2f}"] for risk in jobs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="for each library and fit")
    parser.add_argument("--dro-python", default=".venv-dro/bin/python", help="of an environment that has dro")
    options = parser.parse_args()
    print_table(["a million losses", "time over `torch.sort`'s"], sorting_lines())
    header = [
        "risk",
        "loss",
        "seconds",
        "proved gap",
        "added MB",
        "peer",
        "its time over ours",
        "its relative excess",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, lines(Path(folder) / "rows.npz", options))


if __name__ == "__main__":
    main()
