"""Small networks with subgroups, and one loop that trains them."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

import seawall as sw
from examples.rare_classes import DEBIAN_FOLDER, read
from examples.text_domains import DEBIAN_FILES, FORTUNES

CONTEXT = 24
TOPICS = ("computers", "songs-poems", "definitions", "science", "law", "linux")


class Rows(NamedTuple):
    inputs: Tensor
    targets: Tensor
    subgroups: Tensor

    def take(self, rows) -> "Rows":
        return Rows(*(each[rows] for each in self))


class Task(NamedTuple):
    make_model: Callable[[], nn.Module]
    training: Rows
    held_out: Rows
    batch: int = 128
    steps: int = 800
    lr: float = 3e-3

    @property
    def n_subgroups(self) -> int:
        return int(self.training.subgroups.max()) + 1


def mlp(inputs: int, outputs: int, width: int = 128) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


def cnn(channels: int, outputs: int) -> nn.Module:
    def block(inputs, width):
        return [nn.Conv2d(inputs, width, 3, 2, 1), nn.BatchNorm2d(width), nn.ReLU()]

    return nn.Sequential(*block(channels, 16), *block(16, 32), *mlp(32 * 16, outputs, 64))


class LanguageModel(nn.Module):
    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.letters, self.places = nn.Embedding(256, width), nn.Embedding(CONTEXT, width)
        self.block = nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True, norm_first=True)
        self.head, self.mask = nn.Linear(width, 256), nn.Transformer.generate_square_subsequent_mask(CONTEXT)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.block(self.letters(tokens) + self.places.weight, self.mask, is_causal=True))


@cache
def fashion() -> list[tuple[Tensor, Tensor]]:
    """At 14 x 14."""
    parts = (read(DEBIAN_FOLDER, part) for part in ("train", "t10k"))
    return [(nn.functional.avg_pool2d(images, 2), labels) for images, labels in parts]


def images(make_model: Callable[[], nn.Module], count: int) -> Task:
    """The subgroups are four kinds of wear; the classes; or the classes by tenths of brightness."""

    def rows(pixels, labels):
        tenths = torch.zeros_like(labels)
        for label in range(10):
            ranks = pixels[labels == label].flatten(1).mean(1).argsort().argsort()
            tenths[labels == label] = 10 * ranks // len(ranks)
        kinds = torch.tensor([0, 1, 0, 1, 0, 2, 0, 2, 3, 2])[labels]
        return Rows(pixels, labels, {4: kinds, 10: labels, 100: 10 * labels + tenths}[count])

    return Task(make_model, *(rows(*part) for part in fashion()))


def texts(count: int, *, junk: bool = False) -> Task:
    """Bytes of quotations, in four languages, with six English topics, or with each of those in ten parts."""
    paths = [FORTUNES / name for name in (*DEBIAN_FILES.values(), *TOPICS)][: min(count, 10)]
    parts, generator = [], torch.Generator().manual_seed(0)
    for number, path in enumerate(paths):
        tokens = torch.tensor(list(Path(path).read_bytes()[:50_000])).unfold(0, CONTEXT + 1, CONTEXT)
        if junk and number == count - 1:
            tokens = torch.randint(97, 123, tokens.shape, generator=generator)
        pieces = max(count // 10, 1)
        parts.append(
            Rows(tokens[:, :-1], tokens[:, 1:], number * pieces + torch.arange(len(tokens)) * pieces // len(tokens))
        )
    rows = Rows(*map(torch.cat, zip(*parts, strict=True)))
    is_held = torch.arange(len(rows.inputs)) % 5 == 0
    return Task(LanguageModel, rows.take(~is_held), rows.take(is_held), batch=16, steps=600, lr=1e-2)


def losses_of(model: nn.Module, rows: Rows) -> Tensor:
    logits = model(rows.inputs).flatten(0, -2)
    return nn.functional.cross_entropy(logits, rows.targets.flatten(), reduction="none").view(rows.targets.shape)


def train(
    task: Task,
    criterion: Callable[[Tensor, Tensor], Tensor],
    seed: int,
    *,
    order: Iterable[int] | None = None,
    drosd: bool = False,
    checkpoint: Callable[[nn.Module], None] | None = None,
) -> nn.Module:
    """``criterion`` takes a batch's losses and its rows' numbers. ``checkpoint`` is called ten times."""
    torch.manual_seed(seed)
    model = task.make_model()
    optimizer = sw.optim.DROSD(model) if drosd else torch.optim.AdamW(model.parameters(), task.lr, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, task.steps)
    if order is None:
        order = torch.randint(len(task.training.inputs), (task.steps * task.batch,)).tolist()
    for step, rows in enumerate(map(torch.tensor, torch.utils.data.BatchSampler(order, task.batch, True)), 1):
        optimizer.zero_grad()
        criterion(losses_of(model, task.training.take(rows)), rows).backward()
        optimizer.step()
        schedule.step()
        if checkpoint and step % (task.steps // 10) == 0:
            checkpoint(model.eval())
            model.train()
    return model.eval()


def online(task: Task, risk: sw.Risk) -> Callable[[Tensor, Tensor], Tensor]:
    criterion = sw.OnlineRisk(risk, n_subgroups=task.n_subgroups)
    return lambda losses, rows: criterion(losses, subgroups=task.training.subgroups[rows])


def exponentiated_gradient(task: Task, step: float) -> Callable[[Tensor, Tensor], Tensor]:
    """Group DRO, as Sagawa et al. (2020) give it."""
    logits = torch.zeros(task.n_subgroups)

    def criterion(losses, rows):
        means = by_subgroup(losses, task.training.subgroups[rows], task.n_subgroups)
        return logits.add_(means.detach(), alpha=step).softmax(0) @ means

    return criterion


def by_subgroup(values: Tensor, subgroups: Tensor, count: int = 0) -> Tensor:
    sizes = subgroups.bincount(minlength=count)
    return torch.zeros(len(sizes)).index_add(0, subgroups, values.reshape(len(values), -1).mean(1)) / sizes.clamp(min=1)


@torch.no_grad()
def subgroup_losses(model: nn.Module, rows: Rows) -> Tensor:
    chunks = torch.arange(len(rows.inputs)).split(1000)
    return by_subgroup(torch.cat([losses_of(model, rows.take(each)) for each in chunks]), rows.subgroups)


@torch.no_grad()
def accuracies(model: nn.Module, rows: Rows) -> tuple[float, float]:
    """Of all rows, and of the worst subgroup."""
    right = (model(rows.inputs).argmax(-1) == rows.targets).float()
    return right.mean().item(), by_subgroup(right, rows.subgroups).min().item()
