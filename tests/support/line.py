"""The simplest table with a known answer, and the quickest fit."""

import numpy as np
import polars as pl

import seawall as sw


def line(rows=400, seed=0):
    """y is 2x, with a noise of 0.3."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": 2 * x + 0.3 * rng.normal(size=rows)})


def quick_fit(table, target="y", **options):
    return sw.fit_table(table, target=target, **{"model": "linear", "risk": "mean"} | options)


def squared_error(model, table):
    return float(np.mean((model.predict(table) - table["y"].to_numpy()) ** 2))
