"""How often the audit's 95% intervals hold the truth: python -m benchmarks.coverage"""

import argparse

import numpy as np
from scipy import stats

import seawall as sw
from benchmarks._markdown import print_table

LAWS = {
    "0/1, rate 0.05": stats.bernoulli(0.05),
    "exponential": stats.expon(),
    "squared normal": stats.chi2(1),
    "lognormal": stats.lognorm(1),
    "Pareto, index 2.5": stats.pareto(2.5),
}
CASES = [
    (sw.Mean(), 2000),
    (sw.CVaR(tail=0.1), 2000),
    (sw.CVaR(tail=0.01), 2000),
    (sw.Chi2(radius=0.1), 2000),
    (sw.Mean(), 100),
    (sw.CVaR(tail=0.1), 100),
]


def coverage(law, risk, rows, runs):
    # The true risk, from quantiles that crowd towards 1 so that a heavy tail is resolved.
    edges = np.geomspace(1, 1e-14, 200_001)
    truth = risk(law.isf(np.sqrt(edges[1:] * edges[:-1])), sample_weight=-np.diff(edges)).item()
    samples = law.rvs((runs, rows), random_state=np.random.default_rng(0))
    return np.mean(
        [each.low <= truth <= each.high for each in (sw.audit(losses).worst_case(risk) for losses in samples)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    lines = (
        [f"`{risk!r}`", f"{rows:,}", *(f"{coverage(law, risk, rows, runs):.1%}" for law in LAWS.values())]
        for risk, rows in CASES
    )
    print_table(["risk", "rows", *LAWS], lines)


if __name__ == "__main__":
    main()
