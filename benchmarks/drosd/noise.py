"""The rules that measure noise, beside the default: python -m benchmarks.drosd.noise --data FOLDER

An MLP on bike rentals takes 600 steps of 4 micro-batches, whose gradients are made worse in one of three ways.
"""

from functools import partial
from statistics import fmean

import torch

from benchmarks._markdown import print_table
from benchmarks.drosd.runs import held_out_loss
from benchmarks.drosd.tasks import TASKS
from benchmarks.online.harness import options, run_all
from seawall import optim

TASK, STEPS, MICRO_BATCHES = TASKS["regression"], 600, 4
NOISES = {  # rows in a micro-batch, and a factor on its gradient
    "clean": (32, lambda: 1.0),
    "tiny batches": (1, lambda: 1.0),
    "heavy tails": (32, lambda: 1 + torch.distributions.StudentT(1.5).sample()),
    "5% reversed and ten times larger": (32, lambda: -10.0 if torch.rand(()) < 0.05 else 1.0),
}
OPTIMIZERS = {
    "the default": [optim.DROSD],
    "`WassersteinBall`": [partial(optim.DROSD, rule=optim.WassersteinBall())],
    "`MomentSet`": [partial(optim.DROSD, rule=optim.MomentSet(gamma1=each, gamma2=each)) for each in (0.1, 1)],
    "`AscentAverse`": [partial(optim.DROSD, rule=optim.AscentAverse(weight=each, radius=0.0)) for each in (0.3, 1)],
    "AdamW": [partial(torch.optim.AdamW, lr=each) for each in (0.003, 0.01, 0.03)],
}
METHODS = [*((name, False) for name in OPTIMIZERS), ("AdamW", True)]  # and whether the gradient's norm is clipped


def train(data, noise, build, is_clipped, seed):
    (rows, factor), (inputs, targets, *_) = NOISES[noise], TASK.data(data)
    torch.manual_seed(seed)
    model = TASK.model()
    optimizer = build(model.parameters())
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, STEPS)
    is_drosd = isinstance(optimizer, optim.DROSD)

    for micro_batches in torch.randint(len(inputs), (STEPS, MICRO_BATCHES, rows)):
        optimizer.zero_grad()
        for chosen in micro_batches:
            (TASK.loss(model(inputs[chosen]), targets[chosen]) * factor() / MICRO_BATCHES).backward()
            if is_drosd:
                optimizer.observe()
        if is_clipped:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    return held_out_loss(TASK, data, model)


if __name__ == "__main__":
    arguments = options(__doc__, seeds=True).parse_args()
    seeds = range(arguments.seeds)
    jobs = {
        (noise, name, is_clipped, at, seed): partial(train, arguments.data, noise, build, is_clipped, seed)
        for noise in NOISES
        for name, is_clipped in METHODS
        for at, build in enumerate(OPTIMIZERS[name])
        for seed in seeds
    }
    results = run_all("drosd-noise", jobs, arguments.seconds)

    def best(noise, name, is_clipped):
        settings = range(len(OPTIMIZERS[name]))
        return min(fmean(results[noise, name, is_clipped, at, seed] for seed in seeds) for at in settings)

    lines = [
        [f"{name}, clipped" if is_clipped else name, *(f"{best(noise, name, is_clipped):.3f}" for noise in NOISES)]
        for name, is_clipped in METHODS
    ]
    print_table(["optimizer", *NOISES], lines)
