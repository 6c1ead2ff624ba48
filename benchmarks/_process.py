"""The time and peak memory of a command."""

import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Finished(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, of the process and its children together, sampled every 20 ms
    code: int | None  # None if it ran out of time
    output: str
    errors: str


def run_measured(command, timeout=float("inf"), **options):
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        while time.perf_counter() - start < timeout:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                texts = process.communicate(timeout=0.02)
                return Finished(time.perf_counter() - start, peak, process.returncode, *texts)
        process.kill()
        return Finished(timeout, peak, None, *process.communicate())
