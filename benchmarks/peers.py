"""Robust logistic regression in each library, on the same rows and with no ridge: python -m benchmarks.peers"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks._markdown import print_table
from benchmarks.lbfgs import objective
from benchmarks.linear_fit import make_data
from benchmarks.peer_fits import seawall_risk

RISKS = [("Chi2", 0.1), ("KL", 0.1), ("CVaR", 0.5)]
LIBRARIES = ["seawall", "dro", "cvxpy", "L-BFGS"]
WASSERSTEIN = ("Wasserstein", 0.01)  # the only kind that skwdro has


def measure(path, library, risk, options):
    python = options.dro_python if library == "dro" else sys.executable
    return result_of([python, "-m", "benchmarks.peer_fits", path, library, *map(str, risk)], options.seconds)


def result_of(command, seconds):
    """The JSON that it prints last, or why there is none."""
    try:
        run = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    except FileNotFoundError:
        return "not installed"
    except subprocess.TimeoutExpired:
        return f"over {seconds:g} s"
    if run.returncode:
        return f"failed: {(run.stderr.splitlines() or ['killed'])[-1][:80]}"
    return json.loads(run.stdout.splitlines()[-1])


def lines(path, X, y, options):
    for risk, libraries in [*((each, LIBRARIES) for each in RISKS), (WASSERSTEIN, ["skwdro"])]:
        results = {library: measure(path, library, risk, options) for library in libraries}
        known = None if risk == WASSERSTEIN else seawall_risk(*risk)
        for library, result in results.items():
            start = [f"`{known}`" if known else f"Wasserstein, radius {risk[1]}", library]
            if isinstance(result, str):
                yield [*start, result, "", "", ""]
                continue
            ratio = f"{result['seconds'] / results['seawall']['seconds']:.1f}" if known else ""
            value = f"{objective(np.array(result['parameters']), X, y, known, None, 0)[0]:.8f}" if known else ""
            yield [*start, f"{result['seconds']:.3f}", ratio, f"{result['bytes'] / 1e6:.0f}", value]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=90, help="for each library and risk")
    parser.add_argument("--dro-python", default=".venv-dro/bin/python", help="of an environment that has dro")
    options = parser.parse_args()
    X, y, _ = make_data(options.rows, 50)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npz"
        np.savez(path, X=X, y=y.astype(int))
        print_table(["risk", "library", "seconds", "ratio", "added MB", "objective"], lines(path, X, y, options))


if __name__ == "__main__":
    main()
