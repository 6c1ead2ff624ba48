"""The search for each baseline's best rate."""

from collections.abc import Callable
from functools import partial
from math import inf, isfinite
from pathlib import Path
from statistics import fmean

from benchmarks.drosd import runs
from benchmarks.drosd.cache import Cache
from benchmarks.drosd.tasks import TASKS


def best_rate(loss_at: Callable[[float], float], start: float) -> float:
    """The best of some rates a factor of 2 apart. The grid grows until it encloses the best, or has eight."""
    losses = {rate: loss_at(rate) for rate in (start, 2 * start)}
    while (best := min(losses, key=losses.get)) in (min(losses), max(losses)) and len(losses) < 8:
        beyond = best / 2 if best == min(losses) else best * 2
        losses[beyond] = loss_at(beyond)
    return best


def tune(name: str, data: Path, cache: Cache) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Each peer's settings with the lowest mean held-out loss over the seeds, and that loss."""
    task = TASKS[name]

    def mean_loss(peer: str, rate: float | None = None, **fixed: float) -> float:
        settings = dict(sorted(fixed.items())) | ({"rate": rate} if rate else {})
        run = partial(runs.train, task, data, partial(getattr(runs, peer), **settings))
        loss = fmean(cache.get(f"{name} {peer} {settings} {seed}", partial(run, seed))["loss"] for seed in task.seeds)
        return loss if isfinite(loss) else inf

    adamw_rate = best_rate(partial(mean_loss, "adamw"), task.rate)
    muon = {"adamw_rate": adamw_rate, "weight_decay": 0.1}
    muon["rate"] = best_rate(partial(mean_loss, "muon", **muon), min(4 * adamw_rate, 0.02))
    settings = {
        "adamw": {"rate": adamw_rate},
        # torch's default decay is strong, and DROSD runs with none, so Muon may drop it.
        "muon": min(muon, muon | {"weight_decay": 0.0}, key=lambda each: mean_loss("muon", **each)),
        "prodigy": {},
        "schedule_free": {"rate": best_rate(partial(mean_loss, "schedule_free"), adamw_rate)},
    }
    untrained = cache.get(f"{name} untrained", partial(runs.untrained_loss, task, data))
    return settings, {peer: mean_loss(peer, **each) for peer, each in settings.items()} | {"untrained": untrained}
