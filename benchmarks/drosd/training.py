"""Default DROSD beside tuned AdamW and Muon: python -m benchmarks.drosd.training --data FOLDER"""

import argparse
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from statistics import fmean, stdev

import torch

from benchmarks._markdown import print_table
from benchmarks.drosd import runs
from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tasks import SET_ASIDE, TASKS
from benchmarks.drosd.tuning import SEEDS, tune
from seawall.optim import DROSD, FixedLength

# Each label's runs, one for each seed.
Results = dict[str, list[dict[str, float]]]

PEERS = ("adamw", "muon")
VARIANTS = {
    "no schedule": {"build": runs.drosd, "decay": False},
    "FixedLength(0.02)": {"build": lambda model: [DROSD(model, FixedLength(0.02))]},
    "weight_decay=0.1": {"build": lambda model: [DROSD(model, weight_decay=0.1)]},
}


def variants(name: str, data: Path, cache: Cache) -> Results:
    train = partial(runs.train, TASKS[name], data)
    return {
        label: [cache.get(f"{name} {label} {seed}", partial(train, seed=seed, **options)) for seed in SEEDS]
        for label, options in VARIANTS.items()
    }


def race(name: str, data: Path, settings: dict[str, dict[str, float]], seed: int) -> dict[str, dict[str, float]]:
    """All three for the task's steps, then DROSD for as many steps as fit in each peer's time.

    DROSD's run is the one that changes length, so that the peers keep the runs that their rates were tuned for.
    """
    train = partial(runs.train, TASKS[name], data, seed=seed)
    builds = {"drosd": runs.drosd} | {peer: partial(getattr(runs, peer), **settings[peer]) for peer in PEERS}
    for build in builds.values():
        train(build, steps=3)  # first calls load kernels
    results = {label: train(build) for label, build in builds.items()}
    for peer in PEERS:
        steps = round(TASKS[name].steps * results[peer]["seconds"] / results["drosd"]["seconds"])
        results[f"drosd in {peer}'s time"] = train(runs.drosd, steps=steps)
    return results


def report(results: dict[str, Results], settings: dict[str, dict[str, dict[str, float]]]) -> None:
    def mean(name: str, label: str, field: str = "loss") -> float:
        return fmean(run[field] for run in results[name][label])

    def loss(name: str, label: str) -> str:
        return f"{mean(name, label):#.4g} ± {stdev(run['loss'] for run in results[name][label]):.1g}"

    def ratio(name: str, label: str, other: str) -> str:
        return f"{mean(name, label) / mean(name, other):.3f}"

    def table(header: list[str], cells: Callable[[str], list[str]]) -> None:
        print_table(
            ["task", *header], [[name + " (set aside)" * (name in SET_ASIDE), *cells(name)] for name in results]
        )

    table(
        ["DROSD", "AdamW", "Muon", "DROSD / AdamW", "DROSD / Muon"],
        lambda name: [*(loss(name, each) for each in ("drosd", *PEERS)), *(ratio(name, "drosd", p) for p in PEERS)],
    )
    table(
        ["DROSD, s", "AdamW, s", "Muon, s", "DROSD / AdamW in AdamW's time", "DROSD / Muon in Muon's time"],
        lambda name: [
            *(f"{mean(name, each, 'seconds'):.2f}" for each in ("drosd", *PEERS)),
            *(ratio(name, f"drosd in {peer}'s time", peer) for peer in PEERS),
        ],
    )
    table(list(VARIANTS), lambda name: [ratio(name, label, "drosd") for label in VARIANTS])
    table(
        ["AdamW's rate", "Muon's rate", "Muon's decay"],
        lambda name: [f"{settings[name]['muon'][key]:g}" for key in ("adamw_rate", "rate", "weight_decay")],
    )
    own = [run for result in results.values() for label in result if label not in PEERS for run in result[label]]
    diverged = sum(not run["loss"] < run["initial"] for run in own)
    print(f"{diverged} of DROSD's {len(own)} runs failed to end below their first held-out loss.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--cache", type=Path, default=Path(".cache/drosd"), help="delete it to measure afresh")
    parser.add_argument("--seconds", type=float, default=inf, help="stop after about this long; run again to go on")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cache = Cache(options.cache / "training.jsonl", options.seconds)
    settings = {name: tune(name, options.data, cache) for name in options.tasks}
    results = {name: variants(name, options.data, cache) for name in options.tasks}
    for name in options.tasks:
        races = [
            cache.get(f"{name} race {seed}", partial(race, name, options.data, settings[name], seed)) for seed in SEEDS
        ]
        results[name] |= {label: [each[label] for each in races] for label in races[0]}
    report(results, settings)


if __name__ == "__main__":
    main()
