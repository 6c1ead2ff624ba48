"""Time and quality of ``polar`` beside Muon's Newton-Schulz iteration: python -m benchmarks.drosd.polar"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from benchmarks._markdown import print_table
from benchmarks.drosd.cache import Cache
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


def torch_muon(matrix: Tensor) -> tuple[Callable[[], None], Tensor]:
    """A whole step of torch.optim.Muon from zero, and the weight in which it leaves its bfloat16 factor."""
    weight = torch.zeros_like(matrix)
    weight.grad = -matrix
    optimizer = torch.optim.Muon([weight], lr=1.0, weight_decay=0.0, momentum=0.0)

    def step() -> None:
        weight.zero_()
        optimizer.step()

    return step, weight


def quality(matrix: Tensor, factor: Tensor) -> float:
    """<G, O> / (|G|_nuclear |O|_operator), which is 1 for the true factor."""
    matrix, factor = matrix.double(), factor.double()
    return (
        (matrix * factor).sum() / torch.linalg.matrix_norm(matrix, "nuc") / torch.linalg.matrix_norm(factor, 2)
    ).item()


def seconds_of(job: Callable[[], object], device: torch.device) -> float:
    """With the wait for the device."""
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    job()
    synchronize()
    return time.perf_counter() - start


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)


METHODS = {"polar": polar, "polynomial": partial(polar, method="polynomial"), "Newton-Schulz": newton_schulz}


def measure(rows: int, columns: int, repeats: int, device: torch.device) -> dict[str, dict[str, float]]:
    torch.manual_seed(0)
    gaussian = torch.randn(rows, columns, device=device)
    left, _, right = torch.linalg.svd(gaussian, full_matrices=False)
    matrix, steep = (left / torch.arange(1, rows + 1, device=device) ** decay @ right for decay in (1, 2))
    spectra = {"1/i": matrix, "1/i^2": steep, "Gaussian": gaussian}
    results = {
        name: {label: quality(each, method(each)) for label, each in spectra.items()}
        for name, method in METHODS.items()
    }
    seconds = {name: [] for name in METHODS}
    for _ in range(repeats):  # in turn, so that a slow spell of the machine hits every method
        for name, method in METHODS.items():
            seconds[name].append(seconds_of(partial(method, matrix), device))
    # Without bfloat16 instructions, one step of torch's Muon takes up to half a minute.
    step, weight = torch_muon(matrix)
    seconds["torch Muon"] = [seconds_of(step, device) for _ in range(1 if device.type == "cpu" else repeats)]
    results["torch Muon"] = {"1/i": quality(matrix, weight)}
    return {name: results[name] | {"ms": 1000 * median(seconds[name])} for name in results}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_machine_options(parser)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--cache", type=Path, default=Path(".cache/drosd"), help="delete it to measure afresh")
    parser.add_argument("--seconds", type=float, default=inf, help="stop after about this long; run again to go on")
    options = parser.parse_args(arguments)
    torch.set_num_threads(options.threads)
    cache = Cache(options.cache / "polar.jsonl", options.seconds)
    results = {
        f"{rows} x {columns}": cache.get(
            f"{rows} {columns} {options.device} {options.threads} {options.repeats}",
            partial(measure, rows, columns, options.repeats, options.device),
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
        ["lowest quality over the shapes", *METHODS],
        [
            [label, *(f"{min(result[name][label] for result in results.values()):.3f}" for name in METHODS)]
            for label in ("Gaussian", "1/i^2")
        ],
    )


if __name__ == "__main__":
    main()
