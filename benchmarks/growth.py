"""How the time of a default fit grows with the columns and the classes: python -m benchmarks.growth"""

import time

import polars as pl

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.shapes import classes

ROWS = 5000


def seconds(columns, count, **options):
    X, y, _ = classes(ROWS, columns, count)
    table, start = pl.DataFrame(X).with_columns(y=pl.Series(y)), time.perf_counter()
    sw.fit_table(table, target="y", task="classification", **options)
    return time.perf_counter() - start


if __name__ == "__main__":
    seconds(2, 2)  # the imports
    lines = []
    for name, shapes in {
        "100 and 1,000 columns": [(100, 2), (1000, 2)],
        "10 and 100 classes": [(20, 10), (20, 100)],
    }.items():
        few, many = (seconds(*shape) for shape in shapes)
        lines.append(
            [name, f"{few:.0f}", f"{many:.0f}", f"{many / few:.1f}", f"{seconds(*shapes[1], time_limit=15):.0f}"]
        )
    print_table(["table", "seconds", "with ten times as many", "ratio", "with `--time-limit 15`"], lines)
