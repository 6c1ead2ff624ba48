"""A table whose classes are rare in some subgroups."""

import numpy as np
import polars as pl

FAMILIES = [["sex", "paid"], ["race", "paid"], ["age", "paid"]]


def people(rows=3000, seed=0):
    """Few women and few of race C are paid. ``job`` hints at the sex, and ``wage`` is noisier for race C."""
    rng = np.random.default_rng(seed)
    sex, race = rng.choice(["F", "M"], rows, p=[0.35, 0.65]), rng.choice(list("ABC"), rows, p=[0.6, 0.25, 0.15])
    skill, age = rng.normal(size=rows), rng.integers(18, 70, rows)
    logits = 2 * skill - 0.5 - 2 * (sex == "F") - 1.2 * (race == "C")
    return pl.DataFrame(
        {
            "skill": skill.round(3),
            "job": (2 * (sex == "F") + rng.normal(size=rows)).round(2),
            "sex": sex,
            "race": race,
            "age": age,
            "paid": np.where(logits + rng.logistic(size=rows) > 0, "yes", "no"),
            "wage": (20 + np.where(race == "C", -3, 3) * skill + rng.normal(size=rows)).round(2),
        }
    )


def worst_accuracy(table, predictions, families):
    table = table.with_columns(right=table["paid"] == pl.Series(list(predictions)))
    return min(table.group_by(family).agg(pl.col("right").mean())["right"].min() for family in families)
