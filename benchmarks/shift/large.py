"""`seawall shift` on two tables of a million rows by 50: python -m benchmarks.shift.large"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._process import run_measured

ROWS, COLUMNS = 1_000_000, 50


def table(seed, offset):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({f"x{at}": rng.normal(offset * (at < 3), 1, ROWS).round(4) for at in range(COLUMNS - 2)})
    return frame.with_columns(
        kind=rng.choice(list("abcde"), ROWS), y=pl.col("x0") * pl.col("x1") + rng.normal(size=ROWS)
    )


if __name__ == "__main__":
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in (("old", table(0, 0.0)), ("new", table(1, 0.3))):
            frame.write_csv(Path(folder, f"{name}.csv"))
            frame.write_parquet(Path(folder, f"{name}.parquet"))
        sw.fit_table(table(0, 0.0)[:10_000], target="y", risk="mean", out=folder)
        for suffix in ("csv", "parquet"):
            for flags in ("--target y", "--model model.seawall --sample 200 --out report"):
                command = [sys.executable, "-m", "seawall", "shift", f"old.{suffix}", f"new.{suffix}", *flags.split()]
                done = run_measured(command, cwd=folder)
                assert done.code == 0, done.errors
                lines.append([suffix, f"`{flags}`", f"{done.seconds:.0f}", f"{done.peak_bytes / 1e9:.2f}"])
    print_table(["format", "options", "seconds", "peak GB"], lines)
