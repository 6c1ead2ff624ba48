"""The comparison of examples/rare_classes.py over several seeds.

python -m benchmarks.online.fashion --data DIR
"""

from functools import partial
from pathlib import Path

from torch import Tensor

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.online.harness import options, run_all, spread
from examples.rare_classes import DEBIAN_FOLDER, RISKS, STEPS, class_accuracies, make_rare, read, train

Part = tuple[Tensor, Tensor]


def load(data: Path) -> tuple[Part, Part]:
    """The training and held-out images with their labels."""
    folder = data / "fashion-mnist" if (data / "fashion-mnist").exists() else DEBIAN_FOLDER
    return make_rare(*read(folder, "train")), read(folder, "t10k")


def score(risk: sw.Risk, seed: int, training: Part, held_out: Part) -> list[float]:
    accuracies = class_accuracies(train(risk, *training, steps=STEPS, seed=seed, progress=False), *held_out)
    return [accuracies.mean().item(), accuracies.min().item()]


if __name__ == "__main__":
    arguments = options(__doc__, seeds=True).parse_args()
    parts, seeds = load(arguments.data), range(arguments.seeds)
    jobs = {(risk, seed): partial(score, risk, seed, *parts) for risk in RISKS for seed in seeds}
    scores = run_all("fashion", jobs, arguments.seconds)
    rows = [[risk, *(spread([scores[risk, seed][i] for seed in seeds], ".1%") for i in (0, 1))] for risk in RISKS]
    print_table(["risk", "mean accuracy", "worst class's accuracy"], rows)
