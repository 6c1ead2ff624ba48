"""Default DROSD beside tuned AdamW and Muon, and others: python -m benchmarks.drosd.training --data FOLDER"""

import argparse
from functools import partial
from math import inf
from pathlib import Path
from statistics import fmean, geometric_mean

import torch

from benchmarks._markdown import print_table
from benchmarks.drosd import runs
from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tasks import SET_ASIDE, SMALL, TASKS
from benchmarks.drosd.tuning import tune

PEERS = {"muon": "Muon", "prodigy": "Prodigy", "schedule_free": "Schedule-Free"}
VARIANTS = {
    "`weight_decay=0.1`": {"build": partial(runs.drosd, weight_decay=0.1)},
    "averaged": {"build": runs.drosd, "ending": "average"},
    "no schedule": {"build": runs.drosd, "ending": "none"},
    "closure": {"build": runs.drosd, "closure": True},
}


def race(name: str, data: Path, rate: float) -> dict[str, float]:
    """DROSD for as many steps as fit in AdamW's time. AdamW keeps the run that its rate was tuned for."""
    task, builds = TASKS[name], (runs.drosd, partial(runs.adamw, rate=rate))
    turns = [[runs.train(task, data, build, 0, steps=task.steps // 4)["seconds"] for build in builds] for _ in range(4)]
    cost = sorted(own / peer for own, peer in turns[1:])[1]
    losses = [runs.train(task, data, runs.drosd, seed, steps=round(task.steps / cost))["loss"] for seed in task.seeds]
    return {"cost": cost, "loss": fmean(losses)}


def print_ratios(ratios: dict[str, dict[str, float]]) -> None:
    labels = list(next(iter(ratios.values())))
    means = {label: geometric_mean(each[label] for each in ratios.values()) for label in labels}
    rows = [
        [name + " (set aside)" * (name in SET_ASIDE), *(f"{each[label]:.3f}" for label in labels)]
        for name, each in (ratios | {"geometric mean": means}).items()
    ]
    print_table(["task", *labels], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--cache", type=Path, default=Path(".cache/drosd"), help="delete it to measure afresh")
    parser.add_argument("--seconds", type=float, default=inf, help="stop after about this long; run again to go on")
    options = parser.parse_args()
    torch.set_num_threads(1)
    peers = Cache(options.cache / "peers.jsonl", options.seconds, any_code=True)
    cache = Cache(options.cache / "training.jsonl", options.seconds)

    def loss(name: str, label: str, **variant: object) -> float:
        train = partial(runs.train, TASKS[name], options.data, **variant)
        return fmean(
            cache.get(f"{name} {label} {seed}", partial(train, seed=seed))["loss"] for seed in TASKS[name].seeds
        )

    by_steps, others, rates = {}, {}, []
    for name in options.tasks:
        settings, losses = tune(name, options.data, peers)
        own, adamw, untrained = loss(name, "default", build=runs.drosd), losses["adamw"], losses["untrained"]
        by_steps[name] = {"DROSD": own / adamw} | {label: losses[peer] / adamw for peer, label in PEERS.items()}
        best = [
            *(settings[peer]["rate"] for peer in ("adamw", "muon", "schedule_free")),
            settings["muon"]["weight_decay"],
        ]
        rates.append(
            [name, f"{adamw:#.4g}", f"{(untrained - own) / (untrained - adamw):.0%}", *map("{:g}".format, best)]
        )
        if name in SMALL:
            timed = cache.get(f"{name} race", partial(race, name, options.data, settings["adamw"]["rate"]))
            others[name] = {"a step's time": timed["cost"], "in equal time": timed["loss"] / adamw}
            others[name] |= {label: loss(name, label, **variant) / adamw for label, variant in VARIANTS.items()}
    for ratios in filter(None, (by_steps, others)):
        print_ratios(ratios)
    header = ["AdamW's loss", "DROSD's drop / AdamW's", "AdamW's rate", "Muon's", "Schedule-Free's", "Muon's decay"]
    print_table(["task", *header], rates)


if __name__ == "__main__":
    main()
