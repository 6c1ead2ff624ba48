"""How many pairings converge on real tables: python -m benchmarks.catalogue.real_tables --data FOLDER

Each pairing that suits a table's target meets 1,000 of its rows twice: in their own units, and standardised.
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.catalogue.sweep import PAIRINGS, fit_with_defaults, penalty_in_turn
from benchmarks.shift import tasks

ROWS, SMALL_GAP = 1000, 1e-6


def sample_of(table):
    """X with a column for each label, y, and four subgroups by the first column."""
    rows = table.old.sample(ROWS, seed=0)
    features = rows.drop(table.target).to_dummies(pl.selectors.string()).cast(pl.Float64)
    X = features.fill_null(strategy="mean").fill_null(0).to_numpy()
    return X, rows[table.target].to_numpy(), X[:, 0].argsort(kind="stable").argsort() * 4 // ROWS


def tasks_for(table, y):
    if table.has_classes:
        return ["logistic", "hinge"]
    return ["squared", "huber", "absolute", "pinball", *["poisson", "tweedie"] * int(y.min() >= 0)]


def gaps_of(table):
    """Each fit's relative gap, or 0 if it converged."""
    X, y, labels = sample_of(table)
    pairings = [pairing for pairing in PAIRINGS if pairing[0] in tasks_for(table, y)]
    for (row, features), (column, (task, risk)) in itertools.product(enumerate([X, scale(X)]), enumerate(pairings)):
        penalty = penalty_in_turn(column, row)
        model = fit_with_defaults(task, risk, penalty, features, y, None, labels)
        gap = 0.0 if model.converged_ else model.gap_ / model.objective_
        if gap:
            print(f"{table.name}, {['raw', 'standardised'][row]}, {task}, {risk}, {penalty}: {gap:.0e}")
        yield gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", default=sorted(tasks.TUNING + tasks.REPORTED))
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.CollapseWarning)
    warnings.simplefilter("ignore", ConvergenceWarning)
    gaps = {name: np.array([*gaps_of(next(tasks.shifts(options.data, [name])))]) for name in options.tables}
    gaps["all"] = np.concatenate(list(gaps.values()))
    lines = [[name, len(each), (each > 0).sum(), (each > SMALL_GAP).sum()] for name, each in gaps.items()]
    print_table(["table", "fits", "not converged", f"with a gap over {SMALL_GAP:g}"], lines)


if __name__ == "__main__":
    main()
