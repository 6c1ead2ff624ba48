"""What a prediction costs: python -m benchmarks.serving"""

import compileall
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._timing import median_seconds
from seawall.tabular.fit import SUBGROUPS, TARGET, write_demo_table
from seawall.tabular.stages import Trees

LIBRARIES = "numpy, polars, msgspec, safetensors.numpy, scipy.sparse, scipy.special"


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def milliseconds(job):
    return 1e3 * np.median(timeit.repeat(job, number=1, repeat=300))


def measure(kind, folder):
    table = pl.read_csv(write_demo_table(folder))
    path, rows = folder / "model.seawall", folder / "rows.csv"
    sw.fit_table(table, target=TARGET, subgroups=SUBGROUPS, model=kind).save(path)
    table.head(5).write_csv(rows)
    libraries = f"import {LIBRARIES}" + ", lightgbm" * (kind == "trees")
    jobs = {
        "libraries": python("-c", libraries),
        "with typer": python("-c", libraries + ", typer"),
        "python": python("-c", f"import seawall as sw; sw.load({str(path)!r}).predict({str(rows)!r})"),
        "command": python("-m", "seawall", "predict", path, rows),
    }
    seconds, model, row = median_seconds(jobs, 7), sw.load(path), table.row(0, named=True)
    features = model._model.encoder.for_trees(row)
    boosters = [each.trees.loaded(features.shape[1]).booster for each in model._model.every(Trees)]
    own = milliseconds(lambda: [each.predict(features, raw_score=True) for each in boosters])
    ratios = (f"{seconds[a] / seconds[b]:.2f}" for a, b in (("python", "libraries"), ("command", "with typer")))
    return [
        kind,
        f"{seconds['libraries']:.2f}",
        *ratios,
        f"{milliseconds(partial(model.predict, row)):.2f}",
        f"{own:.2f}",
    ]


if __name__ == "__main__":
    compileall.compile_dir(Path(sw.__file__).parent, quiet=1)  # as pip does, and as the libraries are
    with tempfile.TemporaryDirectory() as name:
        lines = [measure(kind, Path(name)) for kind in ("linear", "trees")]
    header = ["importing its libraries, s", "`sw.load(...).predict` / that", "`seawall predict` / that and typer"]
    print_table(["model", *header, "a dict, ms", "of which in its boosters"], lines)
