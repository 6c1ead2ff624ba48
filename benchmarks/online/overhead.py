"""What OnlineRisk adds to a training step of the example's CNN, and its memory on a long stream.

python -m benchmarks.online.overhead --threads 1
"""

import resource
import statistics
import time

import torch
from torch import nn

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.online.harness import options
from examples.rare_classes import BATCH, CLASSES, DEBIAN_FOLDER, make_rare, read, train

RISKS = [sw.CVaR(tail=0.1), sw.Chi2(penalty=1), sw.Chi2(radius=2), sw.WorstSubgroup(penalty=0.5)]


def criterion_of(risk: sw.Risk | None):
    if risk is None:
        return lambda losses, _: losses.mean()
    if isinstance(risk, sw.WorstSubgroup):
        by_class = sw.OnlineRisk(risk, n_subgroups=len(CLASSES))
        return lambda losses, labels: by_class(losses, subgroups=labels)
    by_row = sw.OnlineRisk(risk)
    return lambda losses, _: by_row(losses)


def time_steps(images: torch.Tensor, labels: torch.Tensor, rounds: int) -> None:
    """The criteria take turns. At a rate of 0 the losses do not drift, so each works on its whole window."""
    model = train(sw.Mean(), images, labels, steps=50, seed=0, progress=False).train()
    optimizer, criteria = torch.optim.AdamW(model.parameters(), lr=0), [criterion_of(risk) for risk in [None, *RISKS]]
    seconds, warm_up = [[] for _ in criteria], 20
    for rows in torch.randint(len(labels), (warm_up + rounds, BATCH)):
        for index in torch.randperm(len(criteria)).tolist():
            start = time.perf_counter()
            losses = nn.functional.cross_entropy(model(images[rows]), labels[rows], reduction="none")
            loss = criteria[index](losses, labels[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            seconds[index].append(time.perf_counter() - start)
    plain, *others = (each[warm_up:] for each in seconds)
    print(f"A step on losses.mean() takes {1000 * statistics.median(plain):.1f} ms.")
    ratios = [statistics.median(ours / theirs for ours, theirs in zip(each, plain, strict=True)) for each in others]
    print_table(["risk", "added time"], [[risk, f"{ratio - 1:.1%}"] for risk, ratio in zip(RISKS, ratios, strict=True)])


def measure_memory() -> None:
    criterion, rows = sw.OnlineRisk(sw.CVaR(tail=0.1)), []
    for batch in range(1, 5001):
        criterion(torch.rand(BATCH, requires_grad=True)).backward()
        if batch in (500, 5000):
            state = sum(buffer.nbytes for buffer in criterion.buffers())
            rows.append([f"{batch * BATCH:,}", f"{state:,}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:,}"])
    print_table(["losses seen", "bytes of state", "peak resident memory (KiB on Linux)"], rows)


if __name__ == "__main__":
    parser = options(__doc__, resumable=False, data=False)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=120)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    measure_memory()  # first, while the peak is not the data's
    time_steps(*make_rare(*read(DEBIAN_FOLDER, "train")), arguments.rounds)
