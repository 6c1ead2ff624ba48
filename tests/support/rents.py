"""A table of amounts whose noise grows with them, and ways to shift it."""

import numpy as np
import polars as pl


def rents(rows=2000, seed=0, *, larger=0.0, dearer=0.0):
    """``larger`` moves the sizes, and ``dearer`` the rent of a given flat. Rents in the rare old town vary more."""
    rng = np.random.default_rng(seed)
    size, town = (
        rng.uniform(1, 5, rows) + larger * rng.random(rows),
        rng.choice(["east", "west", "old"], rows, p=[0.5, 0.35, 0.15]),
    )
    rent = (20 + 10 * size) * (1 + dearer) + size * np.where(town == "old", 3, 1) * rng.normal(size=rows)
    return pl.DataFrame({"size": size, "town": town, "floor": rng.normal(size=rows), "rent": rent})


def covered(ends, y):
    return (ends[:, 0] <= y.to_numpy()) & (y.to_numpy() <= ends[:, 1])
