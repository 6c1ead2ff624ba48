"""One training run, and the optimizers that are compared."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.drosd.tasks import Task
from seawall.optim import DROSD

Optimizers = list[torch.optim.Optimizer]


def drosd(model: nn.Module) -> Optimizers:
    return [DROSD(model)]


def adamw(model: nn.Module, rate: float) -> Optimizers:
    return [torch.optim.AdamW(model.parameters(), lr=rate)]


def muon(model: nn.Module, rate: float, adamw_rate: float, weight_decay: float) -> Optimizers:
    """Muon for hidden weights and AdamW for embeddings, the output layer, biases and gains, as its authors advise.

    torch's Muon takes only 2-D tensors, so it gets flat views, which lets it train the convolutions too.
    """
    head = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
    outer = {head.weight, *(module.weight for module in model.modules() if isinstance(module, nn.Embedding))}
    views = {p: p.detach().view(len(p), -1) for p in model.parameters() if p.ndim > 1 and p not in outer}

    def share_gradients(*_: object) -> None:
        for parameter, view in views.items():
            view.grad = parameter.grad.view_as(view)

    hidden = torch.optim.Muon(list(views.values()), lr=rate, weight_decay=weight_decay)
    hidden.register_step_pre_hook(share_gradients)
    return [hidden, torch.optim.AdamW([p for p in model.parameters() if p not in views], lr=adamw_rate)]


def train(
    task: Task, data: Path, build: Callable[[nn.Module], Optimizers], seed: int, *, steps: int = 0, decay: bool = True
) -> dict[str, float]:
    """Train with a linear decay to zero. Return the held-out loss at the start and end, and the seconds of training."""
    inputs, targets, held_out_inputs, held_out_targets = task.data(data)
    steps = steps or task.steps
    torch.manual_seed(seed)
    model = task.model()
    batches = torch.randint(len(inputs), (steps, task.batch))
    optimizers = build(model)
    schedules = [torch.optim.lr_scheduler.LambdaLR(each, lambda t: 1 - t / steps) for each in optimizers if decay]

    @torch.no_grad()
    def held_out_loss() -> float:
        model.eval()
        outputs = torch.cat([model(chunk) for chunk in held_out_inputs.split(256)])
        model.train()
        return task.loss(outputs, held_out_targets).item()

    def closure() -> Tensor:
        model.zero_grad()
        loss = task.loss(model(inputs[rows]), targets[rows])
        loss.backward()
        return loss

    initial = held_out_loss()
    start = time.perf_counter()
    for rows in batches:  # noqa: B007 (the closure reads it)
        if len(optimizers) == 1:
            optimizers[0].step(closure)
        else:
            closure()
            for optimizer in optimizers:
                optimizer.step()
        for schedule in schedules:
            schedule.step()
    seconds = time.perf_counter() - start
    return {"initial": initial, "loss": held_out_loss(), "seconds": seconds}
