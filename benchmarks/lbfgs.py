"""Certified fits beside SciPy's L-BFGS on the same objective, on one-hot Adult: python -m benchmarks.lbfgs"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds
from benchmarks.linear_fit import L2, RISKS, labels_for
from seawall.tables import Encoder, read_table

ACCURACY = 1e-8


def objective(parameters, X, y, risk, subgroups, l2):
    """The value and its gradient, for coefficients followed by an intercept."""
    signs, coefficients = 2.0 * y - 1, parameters[:-1]
    margins = signs * (X @ coefficients + parameters[-1])
    worst = risk.worst_case(torch.from_numpy(np.logaddexp(0, -margins)), subgroups=labels_for(risk, subgroups))
    slopes = -signs * expit(-margins) * worst.probabilities.numpy()
    value = worst.value.item() + l2 / 2 * coefficients @ coefficients
    return value, np.append(slopes @ X + l2 * coefficients, slopes.sum())


def lbfgs(function, size, *, good_enough=-np.inf, seconds=np.inf):
    """It is told when it is good enough, which it could not know by itself."""
    deadline = time.perf_counter() + seconds

    def stop(intermediate_result):
        if intermediate_result.fun <= good_enough or time.perf_counter() > deadline:
            raise StopIteration

    # At zero all losses tie, which is a kink of most risks.
    start = 0.01 * np.random.default_rng(0).normal(size=size)
    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 10**6, "maxfun": 10**6, "maxcor": 30}
    # Its own small BLAS calls gain nothing from threads, which would then spin against torch's.
    with threadpool_limits({"libscipy_openblas": 1}):
        return minimize(function, start, jac=True, method="L-BFGS-B", callback=stop, options=options)


def adult():
    frame = read_table(Path(sw.__file__).parent / "workflow/data/adult.csv.gz").frame
    features, y = frame.drop("income"), (frame["income"] == ">50K").to_numpy()
    return Encoder.fit(features).for_linear(features), y, 2 * (frame["sex"] == "Male").to_numpy() + y


def compare(X, y, subgroups, risk, repeats, limit):
    model, results = sw.DROLinearClassifier(risk, l2=L2), []
    ours = partial(model.fit, X, y, subgroups=labels_for(risk, subgroups))
    best = ours().objective_
    function = partial(objective, X=X, y=y, risk=risk, subgroups=subgroups, l2=L2)

    def theirs():
        results.append(lbfgs(function, X.shape[1] + 1, good_enough=best * (1 + ACCURACY), seconds=limit))

    seconds = median_seconds({"ours": ours, "theirs": theirs}, repeats)
    excess = results[-1].fun / best - 1
    ratio = f"{seconds['theirs'] / seconds['ours']:.1f}"
    if excess > ACCURACY:
        ratio = f"{'out of time' if seconds['theirs'] >= limit else 'stalls'}, {excess:.0e} above"
    return f"`{risk}`", f"{best:.6f}", f"{seconds['ours']:.2f}", f"{seconds['theirs']:.2f}", ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="for each run of L-BFGS")
    options, data = parser.parse_args(), adult()
    warnings.simplefilter("ignore", sw.CollapseWarning)
    print(f"Adult, {data[0].shape[0]:,} x {data[0].shape[1]}, median of {options.repeats}\n")
    rows = (compare(*data, risk, options.repeats, options.seconds) for risk in RISKS)
    print_table(["risk", "objective", "seawall, s", "L-BFGS, s", "L-BFGS / seawall"], rows)


if __name__ == "__main__":
    main()
