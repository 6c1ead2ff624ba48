"""What the benchmarks share: options, and results that are kept on disk so that a run can stop and go on."""

import argparse
import json
import math
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks._cache import for_this_code
from benchmarks._data import OUT_OF_TIME

CACHE = Path(".cache/online")
FIGURES = Path("docs/figures")


def options(
    description: str, *, resumable: bool = True, seeds: bool = False, data: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if data:
        parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    if resumable:
        parser.add_argument("--seconds", type=float, default=math.inf, help="start no new piece of work after this")
    if seeds:
        parser.add_argument("--seeds", type=int, default=3)
        torch.set_num_threads(1)  # a process that has started threads cannot safely fork
    return parser


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.end = time.monotonic() + seconds

    def check(self) -> None:
        if time.monotonic() > self.end:
            print("Stopped at --seconds. Run the same command to go on.")
            raise SystemExit(OUT_OF_TIME)


def run_all(benchmark: str, jobs: dict[tuple, Callable[[], Any]], seconds: float) -> dict[tuple, Any]:
    """Each job's result, from disk if an earlier run left it there. Jobs share the cores, on one thread each."""
    folder = for_this_code(CACHE / benchmark)
    paths = {name: folder / ("-".join(re.findall(r"[\w.]+", str(name))) + ".json") for name in jobs}
    missing = [name for name in jobs if not paths[name].exists()]
    deadline, workers = Deadline(seconds), os.cpu_count() or 1

    def work(names: list[tuple]) -> None:
        torch.set_num_threads(1)
        for name in names:
            deadline.check()
            paths[name].write_text(json.dumps(jobs[name]()))

    fork = multiprocessing.get_context("fork")  # jobs are closures, which cannot be pickled
    processes = [fork.Process(target=work, args=(missing[index::workers],)) for index in range(workers)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if codes := {process.exitcode for process in processes} - {0}:
        raise SystemExit(OUT_OF_TIME if codes == {OUT_OF_TIME} else "A job failed.")
    return {name: json.loads(path.read_text()) for name, path in paths.items()}


def spread(values: Sequence[float], form: str) -> str:
    """The median over seeds, with the least and the most."""
    if not all(map(math.isfinite, values)):
        return "diverged"
    middle = format(statistics.median(values), form)
    return middle if len(values) == 1 else f"{middle} ({min(values):{form}} to {max(values):{form}})"
