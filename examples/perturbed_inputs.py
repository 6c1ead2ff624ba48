"""Train an MLP on Fashion-MNIST against moves of its inputs, and measure its accuracy under attack and under noise.

    python -m examples.perturbed_inputs --data /usr/share/datasets/fashion-mnist

examples/rare_classes.py says where to get the data.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

import seawall as sw
from examples.rare_classes import DEBIAN_FOLDER, read

BATCH, STEPS = 128, 1000
ATTACK, NOISE = 1.0, 0.5  # the length of an attack on an image, and the deviation of the noise in a pixel
METHODS: dict[str, Callable[..., Tensor]] = {
    "ordinary": lambda loss_fn, images: loss_fn(images),
    "noise added in training": lambda loss_fn, images: loss_fn(images + NOISE * torch.randn_like(images)),
    "wasserstein_losses": partial(sw.wasserstein_losses, penalty=0.5, steps=3),
    "sinkhorn_losses": partial(sw.sinkhorn_losses, penalty=0.5, variance=NOISE**2, samples=2, steps=3),
}


def losses_of(model: nn.Module, labels: Tensor, images: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(images), labels, reduction="none")


def train(method: Callable[..., Tensor], images: Tensor, labels: Tensor, steps: int) -> nn.Module:
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ELU(), nn.Linear(128, 10))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=steps)
    for rows in torch.randint(len(labels), (steps, BATCH)):
        losses = method(partial(losses_of, model, labels[rows]), images[rows])
        optimizer.zero_grad()
        losses.mean().backward()  # or any risk
        optimizer.step()
        schedule.step()
    return model.eval()


def attacked(model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    """Twenty steps of projected gradient ascent."""
    move = torch.zeros_like(images)
    for _ in range(20):
        (gradient,) = torch.autograd.grad(losses_of(model, labels, images + move.requires_grad_()).sum(), move)
        direction = nn.functional.normalize(gradient, dim=(1, 2, 3), eps=1e-30)
        move = (move.detach() + ATTACK / 8 * direction).renorm(2, 0, ATTACK)
    return images + move


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    training, (images, labels) = read(arguments.data, "train"), read(arguments.data, "t10k")
    print(f"{'Held-out accuracy':26}{'clean':>9}{'attacked':>9}{'noisy':>9}")
    for name, method in METHODS.items():
        torch.manual_seed(arguments.seed)
        model = train(method, *training, arguments.steps)
        versions = images, attacked(model, images, labels), images + NOISE * torch.randn_like(images)
        print(f"{name:26}" + "".join(f"{(model(each).argmax(1) == labels).float().mean():9.1%}" for each in versions))


if __name__ == "__main__":
    main()
