"""Time and quality of ``polar`` beside Muon's Newton-Schulz iteration: python -m benchmarks.drosd.polar"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tables import print_table
from seawall.optim import polar

SHAPES = [
    (192, 576),
    (192, 768),
    (256, 256),
    (256, 1024),
    (384, 1536),
    (512, 512),
    (768, 768),
    (768, 2304),
    (768, 3072),
]


def newton_schulz(matrix: Tensor) -> Tensor:
    """The five steps of torch.optim.Muon, in float32."""
    factor = matrix / matrix.norm()
    for _ in range(5):
        gram = factor @ factor.T
        factor = torch.addmm(factor, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), factor, beta=3.4445)
    return factor


def torch_muon(matrix: Tensor) -> Callable[[], Tensor]:
    """A whole step of torch.optim.Muon from zero, which leaves its bfloat16 factor in the weight."""
    weight = torch.zeros_like(matrix)
    weight.grad = -matrix
    optimizer = torch.optim.Muon([weight], lr=1.0, weight_decay=0.0, momentum=0.0)

    def step() -> Tensor:
        weight.zero_()
        optimizer.step()
        return weight

    return step


def quality(matrix: Tensor, factor: Tensor) -> float:
    """<G, O> / (|G|_nuclear |O|_operator), which is 1 for the true factor."""
    matrix, factor = matrix.double(), factor.double()
    return (
        (matrix * factor).sum() / torch.linalg.matrix_norm(matrix, "nuc") / torch.linalg.matrix_norm(factor, 2)
    ).item()


def measure(rows: int, columns: int, repeats: int) -> dict[str, dict[str, float]]:
    torch.manual_seed(0)
    gaussian = torch.randn(rows, columns)
    left, _, right = torch.linalg.svd(gaussian, full_matrices=False)
    matrices = [left / torch.arange(1, rows + 1) ** decay @ right for decay in (1, 2)]

    def methods(matrix: Tensor) -> dict[str, Callable[[], Tensor]]:
        return {
            "polar": partial(polar, matrix),
            "polynomial": partial(polar, matrix, method="polynomial"),
            "Newton-Schulz": partial(newton_schulz, matrix),
            "torch Muon": torch_muon(matrix),
        }

    results = {name: {} for name in methods(gaussian)}
    for label, matrix in zip(("1/i", "1/i^2", "Gaussian"), (*matrices, gaussian), strict=True):
        for name, method in methods(matrix).items():
            results[name][label] = quality(matrix, method())
    timed, seconds = methods(matrices[0]), {name: [] for name in results}
    for _ in range(repeats):  # in turn, so that a slow spell of the machine hits every method
        for name, method in timed.items():
            start = time.perf_counter()
            method()
            seconds[name].append(time.perf_counter() - start)
    return {name: results[name] | {"ms": 1000 * median(seconds[name])} for name in results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cache", type=Path, default=Path(".cache/drosd"), help="delete it to measure afresh")
    parser.add_argument("--seconds", type=float, default=inf, help="stop after about this long; run again to go on")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    cache = Cache(options.cache / "polar.jsonl", options.seconds)
    results = {
        f"{rows} x {columns}": cache.get(
            f"{rows} {columns} {options.threads} {options.repeats}", partial(measure, rows, columns, options.repeats)
        )
        for rows, columns in SHAPES
    }
    names = list(next(iter(results.values())))
    print_table(
        ["shape", *(f"{name}: ms, quality" for name in names), "polar's time / Newton-Schulz's"],
        [
            [
                shape,
                *(f"{result[name]['ms']:.1f}, {result[name]['1/i']:.3f}" for name in names),
                f"{result['polar']['ms'] / result['Newton-Schulz']['ms']:.2f}",
            ]
            for shape, result in results.items()
        ],
    )
    print_table(
        ["lowest quality over the shapes", *names],
        [
            [label, *(f"{min(result[name][label] for result in results.values()):.3f}" for name in names)]
            for label in ("Gaussian", "1/i^2")
        ],
    )


if __name__ == "__main__":
    main()
