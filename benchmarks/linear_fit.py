"""Certified fits beside scikit-learn's ordinary newton-cholesky fit: python -m benchmarks.linear_fit"""

import argparse
import warnings
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import added_bytes, median_seconds

L2 = 1e-4
RISKS = [
    sw.Mean(),
    sw.Chi2(penalty=1),
    sw.Chi2(radius=0.1),
    sw.KL(penalty=1),
    sw.KL(radius=0.1),
    sw.CressieRead(k=1.5, radius=0.1),
    sw.CVaR(tail=0.5),
    sw.CVaR(tail=0.1),
    sw.CVaR(tail=0.1, penalty=1),
    sw.WorstSubgroup(),
    sw.WorstSubgroup(penalty=0.05),
]


def make_data(rows, features, seed=0):
    """Eight subgroups of very different sizes, each with its own version of the true coefficients."""
    rng, fixed = np.random.default_rng([1, seed]), np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    shares = 0.6 ** np.arange(8)
    subgroups = rng.choice(8, size=rows, p=shares / shares.sum())
    coefficients = (fixed.normal(size=features) + 0.3 * fixed.normal(size=(8, features))) * 5 / np.sqrt(features)
    y = np.einsum("ij,ij->i", X, coefficients[subgroups]) + rng.logistic(size=rows) > 0
    return X, y, subgroups


def labels_for(risk, subgroups):
    return subgroups if isinstance(risk, sw.WorstSubgroup) else None


def compare(rows, features, repeats, device):
    X, y, subgroups = make_data(rows, features)
    peer = LogisticRegression(solver="newton-cholesky", C=1 / (L2 * rows))
    models = {risk: sw.DROLinearClassifier(risk, l2=L2, device=device) for risk in RISKS}
    jobs = {risk: partial(model.fit, X, y, subgroups=labels_for(risk, subgroups)) for risk, model in models.items()}
    jobs = {"peer": partial(peer.fit, X, y), **jobs}
    seconds = median_seconds(jobs, repeats, pause=0.2)

    def costs(name):
        copies = added_bytes(jobs[name]) / X.nbytes
        return f"{seconds[name]:.2f}", f"{seconds[name] / seconds['peer']:.2f}", f"{copies:.2f}"

    print(f"{rows:,} x {features}, {torch.get_num_threads()} threads, median of {repeats}\n")
    lines = [["scikit-learn, ordinary", *costs("peer"), peer.n_iter_[0], "", ""]]
    for risk, model in models.items():
        proof = f"{model.objective_:.6f}", f"{model.gap_ / model.objective_:.0e}"
        lines.append([f"`{risk}`", *costs(risk), model.n_iter_, *proof])
    print_table(["fit", "seconds", "ratio", "memory / X", "steps", "objective", "relative gap"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.CollapseWarning)  # CVaR(tail=0.1) is there for that case
    for rows in options.rows:
        compare(rows, options.features, options.repeats, options.device)


if __name__ == "__main__":
    main()
