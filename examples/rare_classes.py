"""Train a small CNN on Fashion-MNIST with three classes made rare, and compare risks by the worst class's accuracy.

    python examples/rare_classes.py --data /usr/share/datasets/fashion-mnist

The folder holds the four ``.gz`` files of https://github.com/zalandoresearch/fashion-mnist (Xiao, Rasul and Vollgraf,
MIT licence). On Debian and Ubuntu, ``apt install dataset-fashion-mnist`` puts them in the default folder.
"""

import argparse
import gzip
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

import seawall as sw

CLASSES = ("T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")
RARE, SHARE_KEPT = (2, 5, 8), 0.05
BATCH, STEPS = 128, 600
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
RISKS = (
    sw.Mean(),  # ordinary training
    sw.Chi2(radius=2),  # protects whatever is hard, and is told nothing of the classes
    sw.WorstSubgroup(penalty=0.5),  # protects each class, however rare
)


def make_model() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    return nn.Sequential(*block(1, 16), *block(16, 32), nn.Flatten(), nn.Linear(32 * 7 * 7, len(CLASSES)))


def train(risk: sw.Risk, images: Tensor, labels: Tensor, *, steps: int, seed: int, progress: bool = True) -> nn.Module:
    torch.manual_seed(seed)
    model = make_model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=steps)
    criterion = sw.OnlineRisk(risk, n_subgroups=len(CLASSES))

    batches = torch.randint(len(labels), (steps, BATCH))
    for rows in track(batches, description=f"{risk!r:28}", console=Console(stderr=True), disable=not progress):
        # All that differs from ordinary training: one loss for each sample, and the criterion in place of their mean.
        losses = nn.functional.cross_entropy(model(images[rows]), labels[rows], reduction="none")
        loss = criterion(losses, subgroups=labels[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


@torch.no_grad()
def class_accuracies(model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    right = torch.cat([model(batch).argmax(1) for batch in images.split(BATCH)]) == labels
    return labels[right].bincount(minlength=len(CLASSES)) / labels.bincount()


def read(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    """The images and labels of "train" or "t10k"."""

    def content(name: str, header: int) -> Tensor:
        path = folder / f"{part}-{name}-ubyte.gz"
        if not path.exists():
            raise SystemExit(f"{path} is missing. Run this script with --help to see where to get it.")
        return torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8, offset=header)

    return content("images-idx3", 16).view(-1, 1, 28, 28) / 255, content("labels-idx1", 8).long()


def make_rare(images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    lucky = torch.rand(len(labels), generator=torch.Generator().manual_seed(0)) < SHARE_KEPT
    kept = lucky | ~torch.isin(labels, torch.tensor(RARE))
    return images[kept], labels[kept]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DEBIAN_FOLDER)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    training, held_out = make_rare(*read(arguments.data, "train")), read(arguments.data, "t10k")

    models = {risk: train(risk, *training, steps=arguments.steps, seed=arguments.seed) for risk in RISKS}
    print(f"{'Held-out accuracy':30}{'mean':>7}{'worst class':>13}")
    for risk, model in models.items():
        accuracies = class_accuracies(model, *held_out)
        print(f"{risk!r:30}{accuracies.mean():7.1%}{accuracies.min():13.1%}  ({CLASSES[accuracies.argmin()]})")


if __name__ == "__main__":
    main()
