"""One training run, and the optimizers that are compared."""

import copy
import functools
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from benchmarks.drosd.tasks import Task
from seawall.optim import DROSD, averaged_model

Optimizers = list[torch.optim.Optimizer]


def trainable(model: nn.Module) -> list[nn.Parameter]:
    return [each for each in model.parameters() if each.requires_grad]


def drosd(model: nn.Module, *rule: object, **options: float) -> Optimizers:
    return [DROSD(model, *rule, **options)]


def adamw(model: nn.Module, rate: float) -> Optimizers:
    return [torch.optim.AdamW(trainable(model), lr=rate)]


def schedule_free(model: nn.Module, rate: float) -> Optimizers:
    from schedulefree import AdamWScheduleFree

    return [AdamWScheduleFree(trainable(model), lr=rate)]


def muon(model: nn.Module, rate: float, adamw_rate: float, weight_decay: float) -> Optimizers:
    """Muon for hidden weights and AdamW for embeddings, the output layer, biases and gains, as its authors advise.

    torch's Muon takes only 2-D tensors, so it gets flat views, which lets it train the convolutions too.
    """
    head = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
    outer = {head.weight, *(module.weight for module in model.modules() if isinstance(module, nn.Embedding))}
    views = {p: p.detach().view(len(p), -1) for p in trainable(model) if p.ndim > 1 and p not in outer}

    def share_gradients(*_: object) -> None:
        for parameter, view in views.items():
            view.grad = None if parameter.grad is None else parameter.grad.reshape(view.shape)

    hidden = torch.optim.Muon(list(views.values()), lr=rate, weight_decay=weight_decay)
    hidden.register_step_pre_hook(share_gradients)
    rest = [p for p in trainable(model) if p not in views]
    return [hidden, *([torch.optim.AdamW(rest, lr=adamw_rate)] if rest else [])]


def train(
    task: Task,
    data: Path,
    build: Callable[[nn.Module], Optimizers],
    seed: int,
    *,
    ending: str = "schedule",
    device: str = "cpu",
) -> dict[str, float]:
    """The held-out loss at the end, and the seconds of training.

    ``ending`` is "schedule" for a linear decay to zero, "average" for averaged weights, or "none".
    """
    model = starting_model(task, data, seed).to(device)
    final, seconds = _fit(task, data, model, build(model), ending)
    return {"loss": held_out_loss(task, data, final), "seconds": seconds}


def starting_model(task: Task, data: Path, seed: int) -> nn.Module:
    trained = copy.deepcopy(_trained_model(task, data)) if task.earlier_steps else None
    torch.manual_seed(seed)
    return task.model() if trained is None else trained


@functools.cache
def _trained_model(task: Task, data: Path) -> nn.Module:
    torch.manual_seed(1000)  # so that no later run sees the same batches
    model = task.model()
    return _fit(replace(task, steps=task.earlier_steps), data, model, adamw(model, 0.01), "schedule")[0]


def _fit(task: Task, data: Path, model: nn.Module, optimizers: Optimizers, ending: str) -> tuple[nn.Module, float]:
    """The model to score, and the seconds that the steps took."""
    inputs, targets = (each.to(next(model.parameters()).device) for each in task.data(data)[:2])
    batches = torch.randint(len(inputs), (task.steps, task.batch))
    factors = 1 + torch.distributions.StudentT(1.5).sample((task.steps,)) if task.heavy_tails else None
    is_schedule_free = hasattr(optimizers[0], "eval")
    scheduled = optimizers if ending == "schedule" and not is_schedule_free else []
    schedules = [torch.optim.lr_scheduler.LambdaLR(each, lambda t: 1 - t / task.steps) for each in scheduled]
    final = averaged_model(model, *optimizers) if ending == "average" else model
    if is_schedule_free:
        optimizers[0].train()
    start = time.perf_counter()
    for step, rows in enumerate(batches):
        model.zero_grad()
        loss = task.loss(model(inputs[rows]), targets[rows])
        (loss if factors is None else factors[step] * loss).backward()
        for each in optimizers + schedules:
            each.step()
    seconds = time.perf_counter() - start
    if is_schedule_free:
        optimizers[0].eval()
    with torch.no_grad():
        for rows in batches[:30] if is_schedule_free and list(model.buffers()) else ():
            model(inputs[rows])  # its authors' advice for BatchNorm
    return final, seconds


@torch.no_grad()
def held_out_loss(task: Task, data: Path, model: nn.Module) -> float:
    inputs, targets = (each.to(next(model.parameters()).device) for each in task.data(data)[2:])
    return task.loss(torch.cat([model.eval()(chunk) for chunk in inputs.split(256)]), targets).item()


def untrained_loss(task: Task, data: Path) -> float:
    return held_out_loss(task, data, starting_model(task, data, 0))
