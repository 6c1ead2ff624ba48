"""A small table with a known story, and a way to run the commands in this process."""

import numpy as np
import polars as pl
import pytest

from seawall.cli import main


def customers(rows=800, seed=0):
    """Few customers churn, and those on the rare plan spend in the opposite direction."""
    rng = np.random.default_rng(seed)
    usage, plan = rng.normal(size=rows), rng.choice(["basic", "plus", "rare"], rows, p=[0.5, 0.38, 0.12])
    age = np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows))
    return pl.DataFrame(
        {
            "usage": usage.round(3),
            "age": pl.Series(age).fill_nan(None),
            "plan": plan,
            "churn": np.where(1.5 * usage + rng.logistic(size=rows) > 2, "yes", "no"),
            "spend": (50 + np.where(plan == "rare", -10, 10) * usage + rng.normal(size=rows)).round(2),
        }
    )


def run(capsys, *arguments):
    """The exit code, stdout and stderr."""
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code, *capsys.readouterr()
