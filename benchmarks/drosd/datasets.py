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
