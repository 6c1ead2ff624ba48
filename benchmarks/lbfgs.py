"""SciPy's L-BFGS on a risk of the logistic loss, as a peer."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.linear_fit import labels_for


def objective(parameters, X, y, risk, subgroups, l2):
    """The value and its gradient, for coefficients followed by an intercept."""
    signs, coefficients = 2.0 * y - 1, parameters[:-1]
    margins = signs * (X @ coefficients + parameters[-1])
    worst = risk.worst_case(torch.from_numpy(np.logaddexp(0, -margins)), subgroups=labels_for(risk, subgroups))
    slopes = -signs * expit(-margins) * worst.probabilities.numpy()
    value = worst.value.item() + l2 / 2 * coefficients @ coefficients
    return value, np.append(slopes @ X + l2 * coefficients, slopes.sum())


def lbfgs(function, size):
    # At zero all losses tie, which is a kink of most risks.
    start = 0.01 * np.random.default_rng(0).normal(size=size)
    options = {"ftol": 0, "gtol": 1e-10, "maxiter": 10**6, "maxfun": 10**6, "maxcor": 30}
    # Its own small BLAS calls gain nothing from threads, which would then spin against torch's.
    with threadpool_limits({"libscipy_openblas": 1}):
        return minimize(function, start, jac=True, method="L-BFGS-B", options=options)
