"""The life-expectancy experiments of Zhang et al. (ICLR 2025), and the same from a cold start.

python -m benchmarks.online.life --data DIR
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

import seawall as sw
from benchmarks.online.harness import options
from benchmarks.online.life_data import prepare
from benchmarks.online.paper import Panel, Problem, baseline, double, joint_steps, online, plot, report, trace_all
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider

# Each automatic row keeps the printed step of the parameters.
GD_C = {"lr": 1.75e-4, "max_step": 0.35}
SGD_C = {"lr": 5e-4, "max_step": 0.05}
SPIDER_C = {"lr": 0.01875, "max_step": 0.0075}

FULL_BATCH = {
    "GD": baseline(lr=1e-4),
    "normalised GD": baseline(length=0.2),
    "clipped GD": baseline(lr=0.03, length=0.3),
    "D-GD": double(DoubleSGD, lr=1e-4, dual_lr=1e-4),
    "D-GD-C": double(DoubleSGD, **GD_C, dual_lr=1e-4),
    "D-GD-C, the theory's dual_lr": double(DoubleSGD, **GD_C, dual_lr=0.02),
    "D-GD-C, automatic": double(DoubleSGD, **GD_C),
    "D-GD-C, automatic, clipped GD's step": double(DoubleSGD, lr=0.03, max_step=0.3),
}
STOCHASTIC = {
    "SGD": baseline(lr=2e-4),
    "normalised SGD with momentum": baseline(length=8e-3, momentum=1e-4),
    "normalised SPIDER": baseline(length=4e-3, spider=True),
    "D-SGD-C": double(DoubleSGD, **SGD_C, dual_lr=8e-5),
    "D-Spider-C": double(DoubleSpider, **SPIDER_C, dual_lr=8e-5),
    # The paper does not run D-SGD-M: these are the lengths of normalised SGD.
    "D-SGD-M": double(DoubleMomentum, lr=8e-3, dual_lr=8e-3),
    "D-SGD-C, automatic": double(DoubleSGD, **SGD_C),
    "D-Spider-C, automatic": double(DoubleSpider, **SPIDER_C),
    "D-SGD-M, automatic": double(DoubleMomentum, lr=8e-3),
    "OnlineRisk, clipped SGD": online(**SGD_C),
}


def problems(data: Path) -> tuple[Problem, Problem, Problem]:
    """With full batches; with mini-batches after 30 steps of normalised GD; with mini-batches from the start."""
    features, targets, start = map(torch.tensor, prepare(data))

    def losses(weights, rows):
        return (features[rows] @ weights - targets[rows]).square() / 2 + 0.1 * weights.abs().log1p().sum()

    full = Problem(losses, len(targets), sw.Chi2(penalty=0.02), start, threshold=0.1)
    cold = replace(full, batch=50, large_batch=2000, period=20)
    weights, threshold = full.split(next(islice(joint_steps(full, length=0.2), 29, None))[0])
    return full, replace(cold, start=weights, threshold=threshold.item()), cold


def main() -> None:
    arguments = options(__doc__, seeds=True).parse_args()
    full, warm, cold = problems(arguments.data)
    plan = {
        "Full batches": Panel(full, FULL_BATCH, steps=50, seeds=1),
        "Batches of 50, warm start": Panel(warm, STOCHASTIC, steps=5000, seeds=arguments.seeds),
        "Batches of 50, cold start": Panel(cold, STOCHASTIC, steps=5000, seeds=arguments.seeds),
    }
    panels = trace_all("life", plan, arguments.seconds)
    for title, runs in panels.items():
        report(title, runs, ".4f" if title == "Full batches" else ".2f")
    plot("life", panels, {"Batches of 50, warm start": (3.3, 5), "Batches of 50, cold start": (3.3, 10)})


if __name__ == "__main__":
    main()
