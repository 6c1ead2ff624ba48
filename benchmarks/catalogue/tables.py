"""What each risk buys a linear model on real tables: python -m benchmarks.catalogue.tables --data DIR

Each method's size is chosen on validation rows, for the figure that is reported, and so is the baseline's ridge.
"""

import warnings
from functools import partial

import numpy as np
import polars.selectors as cs

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.online.harness import options, run_all
from benchmarks.shift.tasks import REPORTED, TUNING, shifts

ROWS, RIDGES, WRONG = 500, (1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.3, 1.0), 0.05
FIGURES = ["mean loss", "worst 10%", "after the shift", "with wrong labels"]


def methods(has_classes):
    order = 1 if has_classes else 2
    risks = {
        "CVaR": [sw.CVaR(tail=each) for each in (0.9, 0.5, 0.2)],
        "Chi2": [sw.Chi2(radius=each) for each in (0.01, 0.1, 1)],
        "Extremile": [sw.Extremile(order=each) for each in (1.2, 2, 4)],
        "MeanCVaR": [sw.MeanCVaR(mix=each) for each in (0.03, 0.2, 0.6)],
        "TotalVariation": [sw.TotalVariation(radius=each) for each in (0.003, 0.02, 0.1)],
        "Trimmed": [sw.Trimmed(sw.Mean(), outliers=each) for each in (0.01, 0.05, 0.1)],
        "Wasserstein": [sw.Wasserstein(radius=each, order=order, cost="linf") for each in (0.003, 0.01, 0.03)],
        "Marginal": [sw.Marginal(sw.CVaR(tail=0.2), lipschitz=each) for each in (0.03, 0.3, 1)],
        "MMD": [sw.MMD(radius=each) for each in (0.0003, 0.003, 0.02)],
    }
    lasso = [{"risk": sw.Mean(), "l1": each} for each in (0.003, 0.01, 0.03)]
    return {name: [{"risk": risk} for risk in sizes] for name, sizes in risks.items()} | {"`Mean()` with `l1`": lasso}


def encoded(shift, rng):
    """Training, validation, test and shifted rows, standardised by the first."""
    frame = shift.old.vstack(shift.new)
    y, frame = frame[shift.target].to_numpy(), frame.drop(shift.target)
    X = frame.to_dummies(cs.string()).fill_null(strategy="mean").to_numpy().astype(float)
    parts = [*np.split(rng.permutation(len(shift.old)), [ROWS, 2 * ROWS]), np.arange(len(shift.old), len(X))]
    X = X[:, (X[parts[0]] != np.median(X[parts[0]], 0)).sum(0) >= 10]
    X = ((X - X[parts[0]].mean(0)) / X[parts[0]].std(0)).clip(-6, 6)
    y = y if shift.has_classes else (y - y[parts[0]].mean()) / y[parts[0]].std()
    return [(X[rows], y[rows]) for rows in parts]


def ratios(has_classes, parts):
    """For each method, its four figures over the tuned ridge's."""
    warnings.simplefilter("ignore", sw.CollapseWarning)
    rng = np.random.default_rng(0)
    (X, y), validation, test, shifted = parts
    wrong = np.where(rng.random(ROWS) < WRONG, 1 - y if has_classes else y + 10, y)
    kind = partial(sw.DROLinearClassifier if has_classes else sw.DROLinearRegressor, tol=1e-5)

    def figures(settings, ridges):
        """With the ridge of each choice."""
        clean, noisy = (
            [kind(l2=l2, **each).fit(X, labels) for each in settings for l2 in ridges] for labels in (y, wrong)
        )
        uses = [
            (clean, sw.Mean(), test),
            (clean, sw.CVaR(tail=0.1), test),
            (clean, sw.Mean(), shifted),
            (noisy, sw.Mean(), test),
        ]
        chosen = [min(models, key=lambda each: risk(each.losses(*validation))) for models, risk, _ in uses]
        values = [risk(model.losses(*rows)).item() for model, (_, risk, rows) in zip(chosen, uses, strict=True)]
        return np.array(values), {model.l2 for model in chosen}

    baseline, ridges = figures([{"risk": sw.Mean()}], RIDGES)
    return {name: list(figures(each, sorted(ridges))[0] / baseline) for name, each in methods(has_classes).items()}


if __name__ == "__main__":
    arguments = options(__doc__, seeds=True).parse_args()
    tables = [each for each in shifts(arguments.data, TUNING + REPORTED) if not each.name.endswith("back")]
    # Encoded here, since polars would hang in a forked process.
    jobs = {(each.name,): partial(ratios, each.has_classes, encoded(each, np.random.default_rng(1))) for each in tables}
    results = run_all("catalogue", jobs, arguments.seconds)
    for has_classes, title in ((True, "classes"), (False, "quantities")):
        found = [results[each.name,] for each in tables if each.has_classes == has_classes]
        logs = {name: 100 * np.log([each[name] for each in found]).T for name in found[0]}
        lines = [
            [name, *(f"{each.mean():+.1f} ± {each.std(ddof=1) / len(each) ** 0.5:.1f}" for each in values)]
            for name, values in logs.items()
        ]
        print_table([f"{len(found)} tables of {title}", *FIGURES], lines)
