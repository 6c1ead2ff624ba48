"""Training tasks. DROSD's constants were chosen on DEVELOPMENT; SET_ASIDE is run only to report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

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
        mask = nn.Transformer.generate_square_subsequent_mask(datasets.CONTEXT)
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
    return nn.Sequential(nn.Embedding(320, 8), nn.Flatten(), nn.Dropout(0.1), *mlp(14 * 8, 64, 64, 2))


squared = nn.functional.mse_loss

DEVELOPMENT = {
    "cnn": Task(datasets.fashion, cnn, cross_entropy, batch=64, steps=400),
    "transformer": Task(datasets.shakespeare, Transformer, cross_entropy, batch=12, steps=300),
    "regression": Task(datasets.bike, lambda: mlp(36, 64, 64, 1), squared, batch=128, steps=800),
    "small-batch": Task(datasets.bike, lambda: mlp(36, 64, 64, 1), squared, batch=8, steps=1500),
    "noisy": Task(datasets.wine, lambda: mlp(11, 64, 64, 1), squared, batch=64, steps=600),
    "low-noise": Task(datasets.teacher, lambda: mlp(16, 64, 64, 4, activation=nn.GELU), squared, batch=128, steps=800),
    "autoencoder": Task(datasets.fashion_pixels, lambda: mlp(196, 64, 16, 64, 196), squared, batch=64, steps=600),
    "t5-lora": Task(pretrained.quotations, pretrained.T5WithLora, cross_entropy, 4, 30, seeds=(0,)),
    "dinov2": Task(pretrained.cifar, pretrained.dinov2, cross_entropy, 32, 30, 0.00005, (0,)),
    "resnet-18": Task(pretrained.cifar, partial(pretrained.resnet, 18), cross_entropy, 32, 30, 0.0005, (0,)),
}
SET_ASIDE = {
    "lstm": Task(datasets.shakespeare, Recurrent, cross_entropy, batch=16, steps=400),
    "tabular": Task(datasets.adult, tabular, cross_entropy, batch=128, steps=500),
    "distilgpt2-lora": Task(pretrained.shakespeare, pretrained.distilgpt2_with_lora, cross_entropy, 2, 30, seeds=(0,)),
    "resnet": Task(pretrained.cifar, partial(pretrained.resnet, 50), cross_entropy, 32, 30, 0.0005, (0,)),
    "language": Task(datasets.shakespeare, partial(Transformer, 144, 4), cross_entropy, 8, 2000, 0.001, (0,)),
}
TASKS = DEVELOPMENT | SET_ASIDE
SMALL = [name for name, task in TASKS.items() if task.steps > 30 and len(task.seeds) > 1]
