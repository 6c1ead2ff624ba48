"""The search for each baseline's best rate."""

from collections.abc import Callable
from functools import partial
from math import inf, isfinite
from pathlib import Path
from statistics import fmean

from benchmarks.drosd import runs
from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tasks import TASKS

SEEDS = (0, 1, 2)


def best_rate(loss_at: Callable[[float], float], start: float) -> tuple[float, int]:
    """The best of at least four rates a factor of 2 apart, and their number. The grid grows to enclose the best."""
    losses = {rate: loss_at(rate) for rate in (start / 2, start, 2 * start, 4 * start)}
    while (best := min(losses, key=losses.get)) in (min(losses), max(losses)):
        beyond = best / 2 if best == min(losses) else best * 2
        losses[beyond] = loss_at(beyond)
    return best, len(losses)


def tune(name: str, data: Path, cache: Cache) -> dict[str, dict[str, float]]:
    """The settings of AdamW and of Muon with the lowest mean held-out loss over the seeds."""

    def mean_loss(build: Callable[..., runs.Optimizers], rate: float, **fixed: float) -> float:
        run = partial(runs.train, TASKS[name], data, partial(build, rate=rate, **fixed))
        key = f"{name} {build.__name__} {rate} {fixed}"
        loss = fmean(cache.get(f"{key} {seed}", partial(run, seed))["loss"] for seed in SEEDS)
        return loss if isfinite(loss) else inf

    adamw_rate, _ = best_rate(partial(mean_loss, runs.adamw), 0.005)
    muon = {"adamw_rate": adamw_rate, "weight_decay": 0.1}
    muon["rate"], _ = best_rate(partial(mean_loss, runs.muon, **muon), 0.01)
    # torch's default decay is strong, and DROSD runs with none, so Muon may drop it.
    settings = [muon, muon | {"weight_decay": 0.0}]
    return {"adamw": {"rate": adamw_rate}, "muon": min(settings, key=lambda each: mean_loss(runs.muon, **each))}
