"""Untuned DROSD beside tuned and untuned peers: python -m benchmarks.drosd.training steps --data FOLDER"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from statistics import geometric_mean, median

import torch

from benchmarks._markdown import print_table
from benchmarks.drosd import runs
from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tasks import HARD, SET_ASIDE, TASKS, TIMED
from benchmarks.drosd.tuning import tune, tune_adamw
from benchmarks.drosd.workers import Workers, start_pool

TUNED = {"muon": "tuned Muon", "schedule_free": "tuned Schedule-Free"}
UNTUNED = {
    # The rate that Muon's authors give, and for the other tensors the one that most often suits AdamW here.
    "Muon at 0.02": ("muon", {"rate": 0.02, "adamw_rate": 0.01, "weight_decay": 0.1}),
    "Schedule-Free at 0.0025": ("schedule_free", {"rate": 0.0025}),  # its default
}
ENDINGS = {"averaged": "average", "no schedule": "none"}
STALL = 0.9  # a run has stalled if it gets less than this share of tuned AdamW's fall in the loss
Ratios = dict[str, dict[str, float]]


def in_equal_steps(own: Workers, peers: Workers, name: str) -> dict[str, float]:
    settings = tune(name, peers)
    losses = {"DROSD": own.mean_loss(name, "drosd")}
    losses |= {label: peers.mean_loss(name, peer, **settings[peer]) for peer, label in TUNED.items()}
    losses |= {label: peers.mean_loss(name, peer, **fixed) for label, (peer, fixed) in UNTUNED.items()}
    return {label: loss / adamws_loss(peers, name) for label, loss in losses.items()}


def adamws_loss(peers: Workers, name: str) -> float:
    return peers.mean_loss(name, "adamw", **tune_adamw(name, peers))


def step_cost(name: str, data: Path) -> float:
    """A training step's time over AdamW's. They take turns, so that a slow spell of the machine hits both."""
    task = replace(TASKS[name], steps=TASKS[name].steps // 4)
    builds = runs.drosd, partial(runs.adamw, rate=task.rate)
    turns = [[runs.train(task, data, build, 0)["seconds"] for build in builds] for _ in range(6)]
    return median(own / peer for own, peer in turns[1:])


def in_equal_time(own: Workers, peers: Workers, costs: dict[str, float], name: str) -> dict[str, float]:
    """DROSD for as many steps as fit in AdamW's time. AdamW keeps the run that its rate was tuned for."""
    losses = {"in equal time": own.mean_loss(name, "drosd", steps=round(TASKS[name].steps / costs[name]))}
    losses |= {label: own.mean_loss(name, "drosd", ending=ending) for label, ending in ENDINGS.items()}
    return {"a step's time": costs[name]} | {label: loss / adamws_loss(peers, name) for label, loss in losses.items()}


def stalls(own: Workers, peers: Workers, seeds: int, name: str) -> list[str]:
    """The row of a task's table of seeds. A trained model has no fall to get, so it may lose 5%."""
    losses, adamw = own.losses(name, "drosd", range(seeds)), adamws_loss(peers, name)
    limit = max(adamw + (1 - STALL) * (runs.untrained_loss(TASKS[name], own.data) - adamw), 1.05 * adamw)
    ratios = [f"{each / adamw:.3f}" for each in (median(losses), max(losses), limit)]
    return [name, *ratios, str(sum(loss > limit for loss in losses))]


def print_ratios(ratios: Ratios) -> None:
    labels = list(next(iter(ratios.values())))
    means = {label: geometric_mean(each[label] for each in ratios.values()) for label in labels}
    rows = (ratios | {"geometric mean": means}).items()
    print_table(["task", *labels], [[name, *(f"{each[label]:.3f}" for label in labels)] for name, each in rows])


def print_settings(peers: Workers, names: list[str]) -> None:
    rows = []
    for name in names:
        best = tune(name, peers)
        numbers = [*(best[peer]["rate"] for peer in ("adamw", *TUNED)), best["muon"]["weight_decay"]]
        rows.append([name, f"{adamws_loss(peers, name):#.4g}", *map("{:g}".format, numbers)])
    print_table(["task", "AdamW's loss", "AdamW's rate", "Muon's", "Schedule-Free's", "Muon's decay"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=["steps", "time", "stalls"], help="in equal steps, in equal time, or many seeds"
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), help="by default, those that the manual reports")
    parser.add_argument("--seeds", type=int, default=50, help="for the stalls")
    parser.add_argument("--workers", type=int, default=1, help="processes, of one thread each")
    parser.add_argument("--device", default="cpu", help="for the losses; steps are timed on the CPU")
    parser.add_argument("--cache", type=Path, default=Path(".cache/drosd"), help="delete it to measure afresh")
    parser.add_argument("--seconds", type=float, default=inf, help="stop after about this long; run again to go on")
    options = parser.parse_args()
    names = options.tasks or {"steps": list(SET_ASIDE), "time": TIMED, "stalls": HARD}[options.part]
    torch.set_num_threads(1)
    with start_pool(options.workers) as pool, ThreadPoolExecutor(min(options.workers, len(names))) as threads:
        own = Workers(pool, Cache(options.cache / "training.jsonl", options.seconds), options.data, options.device)
        peers = replace(own, cache=Cache(options.cache / "peers.jsonl", options.seconds, any_code=True))
        if options.part == "steps":
            print_ratios(dict(zip(names, threads.map(partial(in_equal_steps, own, peers), names), strict=True)))
            print_settings(peers, names)
        elif options.part == "time":
            costs = {name: own.cache.get(f"{name} cost", partial(step_cost, name, options.data)) for name in names}
            print_ratios(dict(zip(names, threads.map(partial(in_equal_time, own, peers, costs), names), strict=True)))
        else:
            rows = list(threads.map(partial(stalls, own, peers, options.seeds), names))
            print_table(["task", "median", "worst", "a stall is above", "stalls"], rows)


if __name__ == "__main__":
    main()
