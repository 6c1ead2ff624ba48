"""The CIFAR-10 experiment of Zhang et al. (ICLR 2025): a linear classifier on ResNet-50 features.

python -m benchmarks.online.cifar --data DIR --resolution 64
"""

import torch

import seawall as sw
from benchmarks.online.cifar_features import add_resolution, load_features
from benchmarks.online.harness import Deadline, options
from benchmarks.online.paper import Panel, Problem, baseline, double, online, plot, report, trace_all
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider

SGD_C = {"lr": 0.002, "max_step": 0.1}
SPIDER_C = {"lr": 0.0025, "max_step": 0.05}
METHODS = {
    "SGD": baseline(lr=1.5e-3),
    "normalised SGD with momentum": baseline(length=4e-3, momentum=0.1),
    "normalised SPIDER": baseline(length=3.5e-3, spider=True),
    "D-SGD-C": double(DoubleSGD, **SGD_C, dual_lr=1e-3),
    "D-Spider-C": double(DoubleSpider, **SPIDER_C, dual_lr=1e-3),
    "D-SGD-C, automatic": double(DoubleSGD, **SGD_C),
    "D-Spider-C, automatic": double(DoubleSpider, **SPIDER_C),
    "D-SGD-M, automatic": double(DoubleMomentum, lr=SPIDER_C["max_step"]),
    "OnlineRisk, clipped SGD": online(**SGD_C),
}


def make_problem(features: torch.Tensor, labels: torch.Tensor) -> Problem:
    inputs = torch.cat([features, torch.ones(len(features), 1)], 1)

    def losses(weights, rows):
        entropies = torch.nn.functional.cross_entropy(inputs[rows] @ weights.T, labels[rows], reduction="none")
        return entropies + 0.001 * weights.abs().log1p().sum()

    start = torch.randn(10, inputs.shape[1], generator=torch.Generator().manual_seed(0))
    return Problem(losses, len(labels), sw.Chi2(penalty=0.1), start, 0.1, batch=200, large_batch=2000, period=10)


def main() -> None:
    parser = add_resolution(options(__doc__, seeds=True))
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    problem = make_problem(*load_features(arguments.data, arguments.resolution, Deadline(arguments.seconds)))
    title = f"CIFAR-10 at {arguments.resolution} pixels, {arguments.steps} steps"
    plan = {title: Panel(problem, METHODS, arguments.steps, arguments.seeds, points=10)}
    panels = trace_all("cifar", plan, arguments.seconds)
    report(title, panels[title], ".1f")
    plot("cifar", panels, {})


if __name__ == "__main__":
    main()
