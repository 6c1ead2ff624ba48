"""One fit of benchmarks.catalogue.speed, in a process of its own. dro's environment has no seawall."""

import json
import sys
import time
import warnings
from functools import partial

import numpy as np

from benchmarks._timing import added_bytes, median_seconds


def run_seawall(index, path):
    from benchmarks.catalogue.speed import FITS, rows_of
    from tests.support.fits import fit

    case, fitted = FITS[index], []
    X, y = rows_of(case.task)
    job = partial(fit, case.task, case.risk, l1=case.l1, l2=0)
    with warnings.catch_warnings(action="ignore"):
        job(X[:100, :2], y[:100])  # imports and first calls
    start = time.perf_counter()
    memory = added_bytes(lambda: fitted.append(job(X, y)))
    seconds = time.perf_counter() - start
    seconds = median_seconds({"": partial(job, X, y)}, 3)[""] if seconds < 1 else seconds
    return {"seconds": seconds, "objective": fitted[0].objective_, "gap": fitted[0].gap_, "bytes": memory}


def run_cvxpy(index, path):
    from benchmarks.catalogue.speed import FITS, rows_of
    from tests.support.fits import conic_problem

    case = FITS[index]
    X, y = rows_of(case.task)
    start = time.perf_counter()
    objective = conic_problem(case.task, case.risk, X, y, np.ones(len(y)), None, l1=case.l1, l2=0).solve("CLARABEL")
    return {"seconds": time.perf_counter() - start, "objective": objective}


def run_dro(index, path):
    from dro.linear_model import tv_dro, wasserstein_dro

    with np.load(path) as data:
        X, y, (name, model_type, settings) = data["X"], data["y"], json.loads(str(data["dro"]))
    kind = tv_dro.TVDRO if name == "TVDRO" else wasserstein_dro.WassersteinDRO
    start = time.perf_counter()
    model = kind(input_dim=X.shape[1], model_type=model_type, solver="CLARABEL")
    model.update(settings)
    fitted = model.fit(X, 2.0 * y - 1 if model_type in ("svm", "logistic") else y)
    return {"seconds": time.perf_counter() - start, "parameters": np.append(fitted["theta"], fitted["b"]).tolist()}


if __name__ == "__main__":
    run = {"seawall": run_seawall, "cvxpy": run_cvxpy, "dro": run_dro}[sys.argv[1]]
    print(json.dumps(run(int(sys.argv[2]), sys.argv[3])))
