"""One library's fit, timed in a process of its own for benchmarks.peers. Each imports only what it needs.

A fitter takes X, labels of 0 and 1, and a risk's name and size. It returns the coefficients and then the intercept.
"""

import json
import statistics
import sys
import time
from functools import partial

import numpy as np

from benchmarks._timing import added_bytes


def seawall_risk(name, size):
    import seawall as sw

    return sw.CVaR(tail=size) if name == "CVaR" else getattr(sw, name)(radius=size)


def fit_seawall(X, y, name, size):
    import seawall as sw

    model = sw.DROLinearClassifier(seawall_risk(name, size), l2=0).fit(X, y)
    return np.append(model.coef_, model.intercept_)


def fit_lbfgs(X, y, name, size):
    from benchmarks.lbfgs import lbfgs, objective

    return lbfgs(partial(objective, X=X, y=y, risk=seawall_risk(name, size), subgroups=None, l2=0), X.shape[1] + 1).x


def fit_cvxpy(X, y, name, size):
    import cvxpy as cp

    rows, parameters, threshold = len(y), cp.Variable(X.shape[1] + 1), cp.Variable()
    above, multiplier, conjugates = cp.Variable(rows), cp.Variable(nonneg=True), cp.Variable(rows)
    constraints = [above + threshold >= cp.logistic(cp.multiply(1 - 2 * y, X @ parameters[:-1] + parameters[-1]))]
    if name == "CVaR":
        excess = cp.mean(cp.pos(above)) / size
    elif name == "Chi2":
        excess = np.sqrt((1 + 2 * size) / rows) * cp.norm(cp.pos(above))
    else:
        constraints.append(cp.ExpCone(above, multiplier * np.ones(rows), conjugates))
        excess = cp.mean(conjugates) + multiplier * (size - 1)
    cp.Problem(cp.Minimize(threshold + excess), constraints).solve(solver="CLARABEL")
    return parameters.value


def fit_dro(X, y, name, size):
    from dro.linear_model.chi2_dro import Chi2DRO
    from dro.linear_model.cvar_dro import CVaRDRO
    from dro.linear_model.kl_dro import KLDRO

    kinds = {"Chi2": (Chi2DRO, {"eps": 2 * size}), "KL": (KLDRO, {"eps": size}), "CVaR": (CVaRDRO, {"alpha": size})}
    kind, settings = kinds[name]
    model = kind(input_dim=X.shape[1], model_type="logistic", solver="CLARABEL")  # its default needs a licence
    model.update(settings)
    fitted = model.fit(X, 2.0 * y - 1)
    return np.append(fitted["theta"], fitted["b"])


def fit_skwdro(X, y, name, size):
    from skwdro.linear_models import LogisticRegression

    model = LogisticRegression(rho=size).fit(X, y)
    return np.append(model.coef_, model.intercept_)


FITTERS = {"seawall": fit_seawall, "dro": fit_dro, "cvxpy": fit_cvxpy, "L-BFGS": fit_lbfgs, "skwdro": fit_skwdro}


def main(path, library, name, size):
    """Repeats the fit up to seven times, within about ten seconds."""
    with np.load(path) as data:
        X, y = data["X"], data["y"]
    fit, seconds, fitted = partial(FITTERS[library], name=name, size=float(size)), [], []
    fit(X[:200, :2], y[:200])  # imports and first calls

    def timed():
        start = time.perf_counter()
        fitted.append(fit(X, y))
        seconds.append(time.perf_counter() - start)

    memory = added_bytes(timed)
    while len(seconds) < 7 and sum(seconds) < 10:
        timed()
    parameters = np.asarray(fitted[0], dtype=float).tolist()
    print(json.dumps({"seconds": statistics.median(seconds), "bytes": memory, "parameters": parameters}))


if __name__ == "__main__":
    main(*sys.argv[1:])
