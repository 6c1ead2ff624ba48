"""The benchmark's data, each set as (training inputs, training targets, held-out inputs, held-out targets)."""

import csv
import functools
import gzip
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks._data import find

Split = tuple[Tensor, Tensor, Tensor, Tensor]

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
CONTEXT = 32
SNEAKER = 7
TOKENS = 320  # at most, in Adult


def _rows(path: Path, delimiter: str = ",") -> list[list[str]]:
    with find(path).open(newline="") as file:
        return [row for row in csv.reader(file, delimiter=delimiter, skipinitialspace=True) if len(row) > 1]


def _standardise(values: Tensor) -> Tensor:
    return (values - values.mean(0)) / values.std(0)


def _split(inputs: Tensor, targets: Tensor) -> Split:
    order = torch.randperm(len(inputs), generator=torch.Generator().manual_seed(0))
    held_out, training = order[: len(order) // 4], order[len(order) // 4 :]
    return inputs[training], targets[training], inputs[held_out], targets[held_out]


@functools.cache
def fashion(data: Path) -> Split:
    """Fashion-MNIST, pooled to 14 x 14."""
    folder = data / "fashion-mnist" if (data / "fashion-mnist").exists() else DEBIAN_FASHION

    def read(name: str, header: int) -> Tensor:
        content = bytearray(gzip.decompress(find(folder / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header)

    def part(name: str) -> tuple[Tensor, Tensor]:
        images = read(f"{name}-images-idx3", 16).view(-1, 1, 28, 28) / 255
        return nn.functional.avg_pool2d(images, 2), read(f"{name}-labels-idx1", 8).long()

    return *part("train"), *part("t10k")


def fashion_pixels(data: Path) -> Split:
    """The same images, flat, as their own targets."""
    training, _, held_out, _ = (part.flatten(1) if part.ndim > 1 else part for part in fashion(data))
    return training, training, held_out, held_out


def flat_fashion(data: Path) -> Split:
    """The same images, flat, with their classes."""
    training, labels, held_out, held_out_labels = fashion(data)
    return training.flatten(1), labels, held_out.flatten(1), held_out_labels


def _thinned(inputs: Tensor, positive: Tensor) -> tuple[Tensor, Tensor]:
    """Every negative row, and as many positive ones as make 1%."""
    kept = ~positive | (positive.cumsum(0) <= (~positive).sum() / 99)
    return inputs[kept], positive[kept].long()


@functools.cache
def rare_sneakers(data: Path) -> Split:
    """Whether an image is a sneaker, as 1% are."""
    training, labels, held_out, held_out_labels = flat_fashion(data)
    return *_thinned(training, labels == SNEAKER), *_thinned(held_out, held_out_labels == SNEAKER)


@functools.cache
def shakespeare(data: Path) -> Split:
    """Windows of characters and their successors. The last tenth of the text is held out."""
    text = torch.frombuffer(bytearray(find(data / "tinyshakespeare/input.txt").read_bytes()), dtype=torch.uint8)
    tokens = text.unique(return_inverse=True)[1]
    cut = len(tokens) * 9 // 10
    training, held_out = tokens[:cut].unfold(0, CONTEXT + 1, 1), tokens[cut:].unfold(0, CONTEXT + 1, 4 * CONTEXT)
    return training[:, :-1], training[:, 1:], held_out[:, :-1], held_out[:, 1:]


@functools.cache
def bike(data: Path) -> Split:
    """Hourly rentals from the calendar and the weather."""
    table = torch.tensor([[float(cell) for cell in row[2:]] for row in _rows(data / "bike_sharing/hour.csv")[1:]])
    hours = nn.functional.one_hot(table[:, 3].long()).float()
    return _split(torch.cat([_standardise(table[:, :12]), hours], 1), _standardise(table[:, -1:]))


@functools.cache
def wine(data: Path) -> Split:
    """Tasters' scores from chemistry: most of their variance is noise."""
    rows = [row for kind in ("red", "white") for row in _rows(data / f"wine_quality/winequality-{kind}.csv", ";")[1:]]
    table = _standardise(torch.tensor([[float(cell) for cell in row] for row in rows]))
    return _split(table[:, :-1], table[:, -1:])


@functools.cache
def teacher(_: Path) -> Split:
    """A random tanh network's outputs, with noise of a hundredth of their spread."""
    normal = functools.partial(torch.randn, generator=torch.Generator().manual_seed(0))
    inputs = normal(40_000, 16)
    outputs = _standardise(torch.tanh(inputs @ normal(16, 24) / 4) @ normal(24, 4))
    return _split(inputs, outputs + 0.01 * normal(outputs.shape))


@functools.cache
def adult(data: Path) -> Split:
    """Census income. Every column is a token: a category, or one of 32 equal bins of a number."""
    *columns, income = zip(*_rows(data / "adult/adult.data"), strict=True)
    tokens, offset = [], 0
    for column in columns:
        if column[0].isdigit():
            numbers = torch.tensor([float(cell) for cell in column])
            codes = (31 * numbers / numbers.max()).ceil().long()
        else:
            index = {name: code for code, name in enumerate(sorted(set(column)))}
            codes = torch.tensor([index[cell] for cell in column])
        tokens.append(codes + offset)
        offset += int(codes.max()) + 1
    return _split(torch.stack(tokens, 1), torch.tensor([int(cell == ">50K") for cell in income]))


@functools.cache
def rare_income(data: Path) -> Split:
    """Census income with 1% of high earners, and each token as a column of zeros and ones."""
    training, labels, held_out, held_out_labels = adult(data)
    training, held_out = (torch.zeros(len(each), TOKENS).scatter_(1, each, 1.0) for each in (training, held_out))
    return *_thinned(training, labels == 1), *_thinned(held_out, held_out_labels == 1)


@functools.cache
def linear_targets(_: Path) -> Split:
    """Eight linear functions of eight inputs."""
    normal = functools.partial(torch.randn, generator=torch.Generator().manual_seed(0))
    inputs = normal(20_000, 8)
    return _split(inputs, inputs @ normal(8, 8) + 0.3 * normal(20_000, 8))


@functools.cache
def ratings(_: Path) -> Split:
    """Noisy entries of a 200 x 200 matrix of rank 4. An input is a row and a column."""
    generator = torch.Generator().manual_seed(0)
    left, right = torch.randn(2, 200, 4, generator=generator)
    pairs = torch.randint(200, (24_000, 2), generator=generator)
    entries = (left[pairs[:, 0]] * right[pairs[:, 1]]).sum(1, keepdim=True)
    return _split(pairs, entries + 0.5 * torch.randn(entries.shape, generator=generator))
