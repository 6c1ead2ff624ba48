"""The CIFAR-10 experiment of Zhang et al. (ICLR 2025): a linear classifier on ResNet-50 features.

python -m benchmarks.online.cifar --data DIR

A ridge takes the place of the paper's regulariser, so that the optimum is certified. The features are their leading
principal components, and runs start from zero, so that the methods come near it.
"""

import torch

import seawall as sw
from benchmarks.online.cifar_features import add_resolution, load_features
from benchmarks.online.harness import Deadline, options
from benchmarks.online.paper import Panel, Problem, baseline, double, plot, report, scaled, trace_all
from seawall.optim import DoubleMomentum, DoubleSGD, DoubleSpider

RISK, RIDGE, COMPONENTS = sw.Chi2(penalty=0.1), 1e-3, 128
CLIPPED = {"lr": 0.02, "max_step": 0.02}
METHODS = {
    "SGD": scaled(baseline, lr=0.01),
    "normalised SGD with momentum": scaled(baseline, length=4e-3, momentum=0.1),
    "normalised SPIDER": scaled(baseline, length=3.5e-3, spider=True),
    "D-SGD-C": scaled(double, DoubleSGD, **CLIPPED, dual_lr=3e-3),
    "D-SGD-C, automatic": scaled(double, DoubleSGD, **CLIPPED),
    "D-Spider-C": scaled(double, DoubleSpider, **CLIPPED, dual_lr=3e-3),
    "D-Spider-C, automatic": scaled(double, DoubleSpider, **CLIPPED),
    "D-SGD-M": scaled(double, DoubleMomentum, lr=4e-3, dual_lr=3e-3),
    "D-SGD-M, automatic": scaled(double, DoubleMomentum, lr=4e-3),
}


def make_problem(features: torch.Tensor, labels: torch.Tensor) -> Problem:
    features = features - features.mean(0)
    features = features @ torch.linalg.eigh(features.T @ features).eigenvectors[:, -COMPONENTS:]
    inputs = torch.cat([features / features.std(), torch.ones(len(features), 1)], 1)
    exact = sw.DROLinearClassifier(RISK, l2=RIDGE, fit_intercept=False).fit(inputs.numpy(), labels.numpy())
    print(f"The optimum is {exact.objective_:.4f}, proved to within {exact.gap_:.0e}.")

    def losses(weights, rows):
        entropies = torch.nn.functional.cross_entropy(inputs[rows] @ weights.T, labels[rows], reduction="none")
        return entropies + RIDGE / 2 * weights.square().sum()

    start, floor = torch.zeros(10, inputs.shape[1]), exact.objective_ - exact.gap_
    return Problem(losses, len(labels), RISK, start, 0.1, batch=200, large_batch=2000, period=10, optimum=floor)


def main() -> None:
    parser = add_resolution(options(__doc__, seeds=True))
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--images", type=int, default=10_000)
    arguments = parser.parse_args()
    deadline = Deadline(arguments.seconds)
    problem = make_problem(*load_features(arguments.data, arguments.resolution, deadline, arguments.images))
    plan = {f"CIFAR-10, {arguments.steps:,} steps": Panel(problem, METHODS, arguments.steps, arguments.seeds)}
    panels = trace_all("cifar", plan, arguments.seconds)
    report(panels, ".4f")
    plot("cifar", panels, {}, "gap to the certified optimum")


if __name__ == "__main__":
    main()
