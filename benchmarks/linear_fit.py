"""Certified fits beside scikit-learn's ordinary newton-cholesky fit: python -m benchmarks.linear_fit"""

import argparse
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import seawall as sw
from benchmarks._timing import median_seconds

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    X, y, subgroups = make_data(options.rows, options.features)

    peer = LogisticRegression(solver="newton-cholesky", C=1 / (L2 * len(y)))
    models = {repr(risk): sw.DROLinearClassifier(risk, l2=L2) for risk in RISKS}
    jobs = {
        name: partial(model.fit, X, y, subgroups=subgroups if isinstance(model.risk, sw.WorstSubgroup) else None)
        for name, model in models.items()
    }
    seconds = median_seconds({"peer": partial(peer.fit, X, y), **jobs}, options.repeats)

    print(f"{options.rows:,} x {options.features}, {torch.get_num_threads()} threads, median of {options.repeats}\n")
    print("| fit | seconds | ratio | steps | relative gap | training accuracy |\n|---|---|---|---|---|---|")
    print(f"| scikit-learn, ordinary | {seconds['peer']:.2f} | 1 | {peer.n_iter_[0]} | | {peer.score(X, y):.3f} |")
    for name, model in models.items():
        print(
            f"| `{name}` | {seconds[name]:.2f} | {seconds[name] / seconds['peer']:.1f} | {model.n_iter_} "
            f"| {model.gap_ / model.objective_:.0e} | {model.score(X, y):.3f} |"
        )


if __name__ == "__main__":
    main()
