"""The search for each baseline's best rate."""

from collections.abc import Callable
from functools import partial

from benchmarks.drosd.tasks import TASKS
from benchmarks.drosd.workers import Workers

Settings = dict[str, float]


def best_rate(loss_at: Callable[[float], float], start: float) -> float:
    """The best of some rates a factor of 2 apart. The grid grows until it encloses the best, or has eight."""
    losses = {rate: loss_at(rate) for rate in (start, 2 * start)}
    while (best := min(losses, key=losses.get)) in (min(losses), max(losses)) and len(losses) < 8:
        beyond = best / 2 if best == min(losses) else best * 2
        losses[beyond] = loss_at(beyond)
    return best


def tune_adamw(name: str, workers: Workers) -> Settings:
    return {"rate": best_rate(lambda rate: workers.mean_loss(name, "adamw", rate=rate), TASKS[name].rate)}


def tune(name: str, workers: Workers) -> dict[str, Settings]:
    """Each peer's settings with the lowest mean held-out loss over the seeds."""
    loss = partial(workers.mean_loss, name)
    adamw_rate = tune_adamw(name, workers)["rate"]
    muon = {"adamw_rate": adamw_rate, "weight_decay": 0.1}
    muon["rate"] = best_rate(lambda rate: loss("muon", **muon | {"rate": rate}), min(4 * adamw_rate, 0.02))
    return {
        "adamw": {"rate": adamw_rate},
        # torch's default decay is strong, and DROSD runs with none, so Muon may drop it.
        "muon": min(muon, muon | {"weight_decay": 0.0}, key=lambda each: loss("muon", **each)),
        "schedule_free": {"rate": best_rate(lambda rate: loss("schedule_free", rate=rate), adamw_rate)},
    }
