"""Runs of the tasks in several processes, on one thread each."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.drosd import runs
from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tasks import TASKS


def start_pool(workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))


def _train(name: str, data: Path, device: str, optimizer: str, settings: dict[str, Any], seed: int) -> float:
    settings = dict(settings)
    ending, task = settings.pop("ending", "schedule"), TASKS[name]
    task = replace(task, steps=settings.pop("steps", task.steps))
    build = partial(getattr(runs, optimizer), **settings)
    loss = runs.train(task, data, build, seed, ending=ending, device=device)["loss"]
    return loss if isfinite(loss) else inf


@dataclass(frozen=True)
class Workers:
    pool: ProcessPoolExecutor
    cache: Cache
    data: Path
    device: str = "cpu"

    def losses(self, name: str, optimizer: str, seeds: tuple[int, ...] | range, **settings: Any) -> list[float]:
        """A task's held-out loss for each seed. ``optimizer`` names a function in runs.py.

        ``settings`` are that function's arguments, and may also hold the run's ``ending`` and ``steps``.
        """
        settings = dict(sorted(settings.items()))

        def loss(seed: int) -> float:
            job = partial(_train, name, self.data, self.device, optimizer, settings, seed)
            return self.cache.get(f"{name} {optimizer} {settings} {seed}", lambda: self.pool.submit(job).result())

        with ThreadPoolExecutor(len(seeds)) as threads:
            return list(threads.map(loss, seeds))

    def mean_loss(self, name: str, optimizer: str, **settings: Any) -> float:
        """Over the task's own seeds."""
        return fmean(self.losses(name, optimizer, TASKS[name].seeds, **settings))
