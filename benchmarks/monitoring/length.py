"""The time and memory of `seawall monitor` on long logs: python -m benchmarks.monitoring.length"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks._process import run_measured

PART_ROWS = 250_000


def part(rows, seed):
    """Ten numbers and eight sites, on any day of two years."""
    rng = np.random.default_rng(seed)
    X, days = rng.normal(size=(rows, 10)), np.datetime64("2024-01-01") + rng.integers(730, size=rows)
    columns = {"day": days, "site": rng.choice(list("abcdefgh"), rows), "y": X.sum(1) + rng.normal(size=rows)}
    return pl.DataFrame(X).with_columns(**columns)


def seconds_and_megabytes(*arguments):
    finished = run_measured([sys.executable, "-m", "seawall", *arguments])
    assert finished.code == 0, finished.errors
    return f"{finished.seconds:.0f}", f"{finished.peak_bytes / 1e6:,.0f}"


def lines(folder):
    sw.fit_table(part(5000, 99).drop("day"), target="y", subgroups="site", model="linear", out=folder)
    (folder / "log").mkdir()
    for parts in (4, 40):
        for at in range(parts):
            part(PART_ROWS, at).write_parquet(folder / f"log/{at}.parquet")
        files = folder / "model.seawall", folder / "log"
        watching = seconds_and_megabytes("monitor", *files, "--time", "day")
        yield [
            f"{parts * PART_ROWS:,}",
            *watching,
            *seconds_and_megabytes("predict", *files, "--out", folder / "p.parquet"),
        ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(["rows", "`monitor`, s", "peak MB", "`predict`, s", "peak MB"], lines(Path(name)))
