"""Time and peak memory of seawall's reader against plain `polars.read_csv`.

    python benchmarks/read_csv.py --megabytes 100 300 1000 --repeats 3
    python benchmarks/read_csv.py --predict --megabytes 100 1000 --million-rows 2 20

`--predict` gives the peak memory of `seawall predict` instead, on a CSV file and on a Parquet file of 50 features.
Each read runs in a fresh process, and the two readers take turns. The file is in the page cache. Linux only.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

BLOCK_ROWS = 200_000
SHAPES = ("numbers", "mixed", "untidy")


def block(shape, index):
    """Twelve columns. `mixed` has labels, a date, a key and gaps; `untidy` adds `?` and late stray text."""
    rng = np.random.default_rng(index)
    rows = np.arange(index * BLOCK_ROWS, (index + 1) * BLOCK_ROWS)
    columns = {f"x{k}": rng.normal(size=BLOCK_ROWS).round(5) for k in range(8)}
    columns |= {f"n{k}": rng.integers(0, 100_000, BLOCK_ROWS) for k in range(4)}
    frame = pl.DataFrame(columns)
    if shape == "numbers":
        return frame
    cities = pl.Series([f"City {k}" for k in range(200)])
    frame = frame.drop("x5", "x6", "x7", "n2", "n3").with_columns(
        pl.when(pl.Series(rows % 20 != 7)).then("x0"),
        key="K" + pl.Series(rows).cast(pl.String),
        day=pl.Series(rng.integers(15_000, 20_000, BLOCK_ROWS)).cast(pl.Date),
        city=cities.gather(rng.integers(0, 200, BLOCK_ROWS)),
        plan=pl.Series(["free", "basic", "professional"]).gather(rng.integers(0, 3, BLOCK_ROWS)),
        churned=pl.Series(["no", "yes"]).gather(rng.integers(0, 2, BLOCK_ROWS)),
    )
    if shape == "mixed":
        return frame
    return frame.with_columns(
        pl.col("x0").cast(pl.String).fill_null("?"),
        pl.when(pl.Series(rows != 150_000)).then(pl.col("n0").cast(pl.String)).fill_null("refused"),
    )


def write_table(path, shape, megabytes):
    with path.open("wb") as file:
        index = 0
        while file.tell() < megabytes * 1e6:
            file.write(block(shape, index).write_csv(include_header=index == 0).encode())
            index += 1


def peak_bytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def in_child(*arguments):
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def measure(reader, path, shape):
    """Runs in the child. Imports are not timed."""
    from seawall.tables import read_table

    # Plain polars fails on the untidy table unless it is told about the marker and the column.
    help_for_polars = {"null_values": "?", "schema_overrides": {"n0": pl.String}} if shape == "untidy" else {}
    start = time.perf_counter()
    frame = read_table(path).frame if reader == "seawall" else pl.read_csv(path, **help_for_polars)
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "peak": peak_bytes(), "answer": [*frame.shape, frame["n1"].sum()]}))


def compare(path, shape, repeats):
    runs = {"polars": [], "seawall": []}
    for _ in range(repeats):
        for reader, results in runs.items():
            results.append(in_child(reader, path, shape))
    if runs["polars"][0]["answer"] != runs["seawall"][0]["answer"]:
        raise SystemExit(f"The readers disagree: {runs}")
    return [statistics.median(run[key] for run in runs[reader]) for key in ("seconds", "peak") for reader in runs]


def measure_predict(path, model):
    """Runs in the child."""
    from seawall.cli._predict import predict

    predict(Path(model), path, out=Path(path).with_name("predictions.csv"))
    print(json.dumps(peak_bytes()))


def predict_memory(folder, megabytes, million_rows):
    from seawall import fit_table

    def report(label, path, training, target):
        fit_table(training.head(5000), target=target, model="linear", risk="mean").save(folder / "model.seawall")
        peak = in_child("predict", path, folder / "model.seawall")
        rows = pl.scan_csv(folder / "predictions.csv").select(pl.len()).collect().item()
        print(f"| {label} | {path.stat().st_size / 1e6:,.0f} | {rows:,} | {peak / 1e6:,.0f} |", flush=True)

    print("| file | MB | rows predicted | peak MB |\n" + "|---" * 4 + "|")
    for size in megabytes:
        write_table(folder / "table.csv", "mixed", size)
        report("CSV, mixed", folder / "table.csv", block("mixed", 0), "churned")
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(BLOCK_ROWS, 50)))
    training = wide.with_columns(y=pl.nth(0) + pl.nth(1).sin())
    for millions in million_rows:
        pl.concat([wide.lazy()] * round(millions * 1e6 / BLOCK_ROWS)).sink_parquet(folder / "table.parquet")
        report("Parquet, 50 features", folder / "table.parquet", training, "y")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, nargs="*", default=[100, 300, 1000])
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=SHAPES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--predict", action="store_true")
    parser.add_argument("--million-rows", type=int, nargs="*", default=[2, 20])
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        measure_predict(*options.child[1:]) if options.child[0] == "predict" else measure(*options.child)
        return
    if options.predict:
        with tempfile.TemporaryDirectory() as folder:
            predict_memory(Path(folder), options.megabytes, options.million_rows)
        return
    print(f"polars {pl.__version__}, {pl.thread_pool_size()} threads, median of {options.repeats}")
    print("| table | MB | polars s | seawall s | ratio | polars peak MB | seawall peak MB |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for shape in options.shapes:
            for megabytes in options.megabytes:
                write_table(path, shape, megabytes)
                plain, ours, plain_peak, our_peak = compare(path, shape, options.repeats)
                print(
                    f"| {shape} | {path.stat().st_size / 1e6:,.0f} | {plain:.2f} | {ours:.2f} | {ours / plain:.2f} "
                    f"| {plain_peak / 1e6:,.0f} | {our_peak / 1e6:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
