"""Training tasks. DROSD's constants were chosen on DEVELOPMENT; SET_ASIDE is run only to report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.drosd import datasets, pretrained

CHARACTERS = 65


@dataclass(frozen=True)
class Task:
    data: Callable[[Path], datasets.Split]
    model: Callable[[], nn.Module]
    loss: Callable[[Tensor, Tensor], Tensor]
    batch: int
    steps: int
    rate: float = 0.005  # where the search for AdamW's starts
    seeds: tuple[int, ...] = (0, 1, 2)
    heavy_tails: bool = False  # each batch's loss is multiplied by 1 plus a draw from Student's t(1.5)
    earlier_steps: int = 0  # which AdamW takes first, at a rate of 0.01


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten())


def mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def cnn() -> nn.Module:
    def block(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(*block(1, 8, 1), *block(8, 16, 2), *block(16, 32, 2), nn.Flatten(), nn.Linear(512, 10))


class Transformer(nn.Module):
    """Pre-norm blocks, with tied embeddings drawn at 0.02."""

    def __init__(self, width: int = 48, depth: int = 2) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(CHARACTERS, width), nn.Embedding(datasets.CONTEXT, width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True, norm_first=True)
            for _ in range(depth)
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, CHARACTERS, bias=False)
        self.head.weight = self.tokens.weight
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.tokens(tokens) + self.positions.weight
        mask = nn.Transformer.generate_square_subsequent_mask(datasets.CONTEXT, tokens.device)
        for block in self.blocks:
            hidden = block(hidden, mask, is_causal=True)
        return self.head(self.norm(hidden))


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.lstm = nn.Embedding(CHARACTERS, 32), nn.LSTM(32, 96, batch_first=True)
        self.head = nn.Linear(96, CHARACTERS)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.lstm(self.tokens(tokens))[0])


def tabular() -> nn.Module:
    return nn.Sequential(nn.Embedding(datasets.TOKENS, 8), nn.Flatten(), nn.Dropout(0.1), *mlp(14 * 8, 64, 64, 2))


class Heads(nn.Module):
    """One small network for each of eight targets. A training batch reaches one of them, drawn at random."""

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(mlp(8, 16, 1, activation=nn.Tanh) for _ in range(8))

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return torch.cat([head(inputs) for head in self.heads], 1)
        chosen, outputs = int(torch.randint(8, ())), inputs.new_full((len(inputs), 8), torch.nan)
        outputs[:, chosen] = self.heads[chosen](inputs)[:, 0]
        return outputs


def squared_where_predicted(outputs: Tensor, targets: Tensor) -> Tensor:
    predicted = ~outputs[0].isnan()
    return nn.functional.mse_loss(outputs[:, predicted], targets[:, predicted])


class RandomBlocks(nn.Module):
    """A residual network of six blocks, of which one, drawn at random, has gradients in each step."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(196, 48), nn.Linear(48, 10)
        self.middle = nn.ModuleList(nn.Sequential(nn.LayerNorm(48), *mlp(48, 48, 48)) for _ in range(4))

    def forward(self, inputs: Tensor) -> Tensor:
        if self.training:
            chosen = int(torch.randint(6, ()))
            for index, block in enumerate([self.first, *self.middle, self.last]):
                block.requires_grad_(index == chosen)
        hidden = self.first(inputs)
        for block in self.middle:
            hidden = hidden + block(hidden)
        return self.last(hidden)


class Factorisation(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rows, self.columns, self.head = nn.Embedding(200, 8), nn.Embedding(200, 8), nn.Linear(8, 1)

    def forward(self, pairs: Tensor) -> Tensor:
        return self.head(self.rows(pairs[:, 0]) * self.columns(pairs[:, 1]))


squared = nn.functional.mse_loss
bike_mlp, fashion_mlp = partial(mlp, 36, 64, 64, 1), partial(mlp, 196, 64, 64, 10)

DEVELOPMENT = {
    "cnn": Task(datasets.fashion, cnn, cross_entropy, batch=64, steps=400),
    "transformer": Task(datasets.shakespeare, Transformer, cross_entropy, batch=12, steps=300),
    "regression": Task(datasets.bike, bike_mlp, squared, batch=128, steps=800, rate=0.01),
    "small-batch": Task(datasets.bike, bike_mlp, squared, batch=8, steps=1500),
    "noisy": Task(datasets.wine, partial(mlp, 11, 64, 64, 1), squared, batch=64, steps=600),
    "low-noise": Task(datasets.teacher, partial(mlp, 16, 64, 64, 4, activation=nn.GELU), squared, 128, 800, 0.02),
    "autoencoder": Task(datasets.fashion_pixels, partial(mlp, 196, 64, 16, 64, 196), squared, batch=64, steps=600),
    "factorisation": Task(datasets.ratings, Factorisation, squared, batch=128, steps=1000, rate=0.04),
    "heavy-bike": Task(datasets.bike, bike_mlp, squared, batch=128, steps=600, heavy_tails=True),
    "rare-sneakers": Task(datasets.rare_sneakers, partial(mlp, 196, 32, 2), cross_entropy, batch=32, steps=1000),
    "heads": Task(datasets.linear_targets, Heads, squared_where_predicted, batch=64, steps=1200, rate=0.04),
    "trained-bike": Task(datasets.bike, bike_mlp, squared, batch=128, steps=40, rate=0.0003, earlier_steps=1500),
    "long-bike": Task(datasets.bike, bike_mlp, squared, batch=32, steps=8000),
    "t5-lora": Task(pretrained.quotations, pretrained.T5WithLora, cross_entropy, 4, 30, seeds=(0,)),
    "dinov2": Task(pretrained.cifar, pretrained.dinov2, cross_entropy, 32, 30, 0.00005),
    "resnet-18": Task(pretrained.cifar, partial(pretrained.resnet, 18), cross_entropy, 32, 30, 0.0005),
}
SET_ASIDE = {
    "lstm": Task(datasets.shakespeare, Recurrent, cross_entropy, batch=16, steps=400, rate=0.01),
    "tabular": Task(datasets.adult, tabular, cross_entropy, batch=128, steps=500, rate=0.02),
    "language": Task(datasets.shakespeare, partial(Transformer, 144, 4), cross_entropy, 8, 2000, 0.001, (0,)),
    "distilgpt2-lora": Task(pretrained.shakespeare, pretrained.distilgpt2_with_lora, cross_entropy, 2, 30, seeds=(0,)),
    "resnet": Task(pretrained.cifar, partial(pretrained.resnet, 50), cross_entropy, 32, 30, 0.001, (0,)),
    "heavy-tails": Task(datasets.flat_fashion, fashion_mlp, cross_entropy, batch=64, steps=800, heavy_tails=True),
    "rare-class": Task(datasets.rare_income, partial(mlp, datasets.TOKENS, 32, 2), cross_entropy, 64, 600),
    "random-blocks": Task(datasets.flat_fashion, RandomBlocks, cross_entropy, batch=64, steps=900),
    "trained": Task(datasets.fashion, cnn, cross_entropy, batch=64, steps=40, rate=0.0003, earlier_steps=800),
    "long": Task(datasets.flat_fashion, fashion_mlp, cross_entropy, batch=32, steps=8000, rate=0.0025),
}
TASKS = DEVELOPMENT | SET_ASIDE
TIMED = ["cnn", "transformer", "regression", "small-batch", "noisy", "low-noise", "autoencoder", "lstm", "tabular"]
HARD = ["heavy-tails", "heavy-bike", "rare-class", "random-blocks", "heads", "trained", "long"]
