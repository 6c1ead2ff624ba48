"""The WHO life-expectancy table, prepared as by Chen, Zhou, Liang and Lu (ICML 2023).

python -m benchmarks.online.life_data --data DIR    compares the result with preprocessed.npz, if that is there
"""

import csv
from pathlib import Path

import numpy as np

from benchmarks._data import find
from benchmarks.online.harness import options

TRAINING_ROWS = 2000
TARGET = "Life expectancy"
COUNTS_AT_MOST_1000 = ("infant deaths", "Measles", "under-five deaths")
LOGGED = ("percentage expenditure", "Population", "GDP")
# The shares of rows that are pulled in from below and from above.
WINSORISED = {
    TARGET: (0.05, 0),
    "Adult Mortality": (0, 0.04),
    "Alcohol": (0, 0.01),
    "Hepatitis B": (0.2, 0),
    "Polio": (0.2, 0),
    "Total expenditure": (0, 0.02),
    "Diphtheria": (0.11, 0),
    "HIV/AIDS": (0, 0.21),
    "thinness 1-19 years": (0, 0.04),
    "thinness 5-9 years": (0, 0.04),
    "Income composition of resources": (0.05, 0),
    "Schooling": (0.03, 0.01),
}


def prepare(data: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The 34 features, the noisy target and the starting point."""
    columns = _read(find(data / "life_expectancy/Life Expectancy Data.csv"))
    for year in np.unique(columns["Year"]):
        in_year = columns["Year"] == year
        for values in columns.values():
            values[in_year & np.isnan(values)] = np.nanmedian(values[in_year])
    order = np.argsort(-columns["Year"], kind="stable")
    order = order[np.all([columns[name][order] <= 1000 for name in COUNTS_AT_MOST_1000], axis=0)]
    columns = {name: values[order] for name, values in columns.items()}

    features = [values for name, values in columns.items() if name != TARGET]
    features += [np.log(np.where(columns[name] == 0, 1, columns[name])) for name in LOGGED]
    features += [_winsorise(columns[name], *shares) for name, shares in WINSORISED.items()]
    table = np.column_stack([*features, columns[TARGET]])
    table = (table - table.mean(0)) / table.std(0)
    target = table[:, -1] + np.random.RandomState(1).normal(size=len(table))
    return table[:TRAINING_ROWS, :-1], target[:TRAINING_ROWS], np.random.RandomState(1).normal(size=len(features))


def _read(path: Path) -> dict[str, np.ndarray]:
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    columns = {"index": np.arange(len(rows), dtype=float)}
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        if name.strip() not in ("Country", "Status", "BMI"):
            columns[" ".join(name.split())] = np.array([float(cell or "nan") for cell in cells])
    return columns


def _winsorise(values: np.ndarray, low: float, high: float) -> np.ndarray:
    ordered = np.sort(values)
    return values.clip(ordered[int(low * len(values))], ordered[-1 - int(high * len(values))])


if __name__ == "__main__":
    folder = options(__doc__, resumable=False).parse_args().data
    with np.load(find(folder / "life_expectancy/preprocessed.npz")) as reference:
        for key, ours in zip(("X_train", "y_train", "x0"), prepare(folder), strict=True):
            np.testing.assert_allclose(ours, reference[key], rtol=0, atol=1e-12)
            print(f"{key}: largest difference {np.abs(ours - reference[key]).max():.1e}")
