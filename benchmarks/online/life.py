"""The life-expectancy experiments of Zhang et al. (ICLR 2025), with each method at its best step.

python -m benchmarks.online.life --data DIR
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

import seawall as sw
from benchmarks.online.harness import options
from benchmarks.online.life_data import prepare
from benchmarks.online.paper import Panel, Problem, baseline, double, joint_steps, plot, report, scaled, trace_all
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider

# The steps that the paper prints, from which the search for each method's best starts.
GD_C = {"lr": 1.75e-4, "max_step": 0.35}
SGD_C = {"lr": 5e-4, "max_step": 0.05}
SPIDER_C = {"lr": 0.01875, "max_step": 0.0075}

FULL_BATCH = {
    "GD or SGD": scaled(baseline, lr=1e-4),
    "normalised GD or SGD": scaled(baseline, length=0.2),
    "clipped GD": scaled(baseline, lr=0.03, length=0.3),
    "D-GD": scaled(double, DoubleSGD, lr=1e-4, dual_lr=1e-4),
    "D-GD, automatic": scaled(double, DoubleSGD, lr=1e-4),
    "D-GD-C or D-SGD-C": scaled(double, DoubleSGD, **GD_C, dual_lr=1e-4),
    "D-GD-C or D-SGD-C, automatic": scaled(double, DoubleSGD, **GD_C),
}
STOCHASTIC = {
    "GD or SGD": scaled(baseline, lr=2e-4),
    "normalised GD or SGD": scaled(baseline, length=8e-3, momentum=1e-4),
    "normalised SPIDER": scaled(baseline, length=4e-3, spider=True),
    "D-GD-C or D-SGD-C": scaled(double, DoubleSGD, **SGD_C, dual_lr=8e-5),
    "D-GD-C or D-SGD-C, automatic": scaled(double, DoubleSGD, **SGD_C),
    "D-Spider-C": scaled(double, DoubleSpider, **SPIDER_C, dual_lr=8e-5),
    "D-Spider-C, automatic": scaled(double, DoubleSpider, **SPIDER_C),
    # The paper does not run D-SGD-M: these are the lengths of normalised SGD.
    "D-SGD-M": scaled(double, DoubleMomentum, lr=8e-3, dual_lr=8e-3),
    "D-SGD-M, automatic": scaled(double, DoubleMomentum, lr=8e-3),
}


def problems(data: Path) -> tuple[Problem, Problem]:
    """With full batches, and with mini-batches after 30 steps of normalised GD."""
    features, targets, start = map(torch.tensor, prepare(data))

    def losses(weights, rows):
        return (features[rows] @ weights - targets[rows]).square() / 2 + 0.1 * weights.abs().log1p().sum()

    full = Problem(losses, len(targets), sw.Chi2(penalty=0.02), start, threshold=0.1)
    cold = replace(full, batch=50, large_batch=2000, period=20)
    weights, threshold = full.split(next(islice(joint_steps(full, length=0.2), 29, None))[0])
    return full, replace(cold, start=weights, threshold=threshold.item())


def main() -> None:
    arguments = options(__doc__, seeds=True).parse_args()
    full, warm = problems(arguments.data)
    plan = {
        "50 full batches": Panel(full, FULL_BATCH, steps=50, seeds=1, points=50),
        "5,000 batches of 50": Panel(warm, STOCHASTIC, steps=5000, seeds=arguments.seeds),
    }
    panels = trace_all("life", plan, arguments.seconds)
    report(panels, ".2f")
    plot("life", panels, {"5,000 batches of 50": (3.3, 5)})


if __name__ == "__main__":
    main()
