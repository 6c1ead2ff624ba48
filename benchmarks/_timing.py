"""Timing that stays fair on a noisy machine, and peak memory."""

import ctypes
import re
import statistics
import sys
import time
from pathlib import Path


def median_seconds(jobs, repeats, pause=0.0):
    """Each job's median time. The jobs take turns, so that a slow spell hits them all; a first round warms up.

    A ``pause`` lets one library's idle threads stop spinning before another's start.
    """
    times = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            time.sleep(pause)
            start = time.perf_counter()
            job()
            _wait_for_gpu()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def _wait_for_gpu():
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def added_bytes(job):
    """How far the job raises this process's resident memory at its peak. NaN on other systems than Linux."""
    if sys.platform != "linux":
        job()
        return float("nan")

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # or the job would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    job()
    return peak() - before
