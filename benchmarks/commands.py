"""Wall time of whole commands, start-up included: python -m benchmarks.commands"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks._timing import median_seconds

FIRST_USE = "import time, torch; t = time.perf_counter(); import seawall as sw; sw.CVaR; print(time.perf_counter() - t)"


def write_predictions(path, rows):
    """Eight numeric and two text features, a target of two classes and its predicted probability."""
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=rows).round(4) for index in range(8)}
    columns |= {"region": rng.choice(list("abcdef"), rows), "plan": rng.choice(["basic", "plus", "pro"], rows)}
    logits = columns["x0"] + columns["x1"]
    truth = np.where(columns["region"] == "a", -logits, logits) + rng.logistic(size=rows) > 0
    pl.DataFrame(columns | {"y": truth * 1, "p": (1 / (1 + np.exp(-logits))).round(6)}).write_csv(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["help", "demo", "audit"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_predictions(Path(folder) / "held.csv", options.rows)
        arguments = {
            "help": "-m seawall --help",
            "demo": "-m seawall demo",
            "audit": "-m seawall audit held.csv --target y --prediction p --subgroups region,plan --out report",
        }
        lines = {name: arguments[name].split() for name in options.commands}
        lines["importing torch and scikit-learn"] = ["-c", "import torch, sklearn.base"]
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        jobs = {name: partial(run, [sys.executable, *line]) for name, line in lines.items()}
        for name, seconds in median_seconds(jobs, options.repeats).items():
            print(f"{name}: {seconds:.2f} s")
        imports = [float(run([sys.executable, "-c", FIRST_USE]).stdout) for _ in range(options.repeats)]
        print(f"importing seawall and sw.CVaR, after torch: {np.median(imports):.3f} s")


if __name__ == "__main__":
    main()
