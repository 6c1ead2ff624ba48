"""Timing that stays fair on a noisy machine."""

import statistics
import time


def median_seconds(jobs, repeats):
    """Each job's median time. The jobs take turns, so that a slow spell hits them all; a first round warms up."""
    times = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
