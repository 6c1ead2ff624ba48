"""How near training with small batches comes to a risk's certified optimum, in linear regression.

python -m benchmarks.online.small_batches --data DIR

The figure is the share that is left of the gap between the ordinary fit's risk and the optimum.
"""

import csv
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

import seawall as sw
from benchmarks._data import find
from benchmarks._markdown import print_table
from benchmarks.online.harness import options, run_all, spread

RISKS = [sw.CVaR(tail=0.1), sw.Chi2(radius=2), sw.Chi2(penalty=0.3), sw.WorstSubgroup()]
SUBGROUPS = 24
FORMS = ("OnlineRisk", "batch risk")


class Table(NamedTuple):
    features: Tensor
    targets: Tensor
    subgroups: Tensor

    def labels(self, risk: sw.Risk, rows: Tensor | slice = slice(None)) -> dict[str, Tensor]:
        return {"subgroups": self.subgroups[rows]} if isinstance(risk, sw.WorstSubgroup) else {}


def synthetic() -> Table:
    """Subgroups of 1% to 12% of the rows. The smaller one is, the further its slopes lie from the others'."""
    generator = torch.Generator().manual_seed(0)
    normal = partial(torch.randn, generator=generator, dtype=torch.float64)
    subgroups = torch.multinomial(torch.logspace(0, -1.1, SUBGROUPS), 10_000, replacement=True, generator=generator)
    features, distance = normal(len(subgroups), 5), torch.linspace(0, 1, SUBGROUPS).square()[:, None]
    slopes = normal(5) + distance * (normal(5) + 0.3 * normal(SUBGROUPS, 5))
    targets = (features * slopes[subgroups]).sum(1) + 0.5 * normal(len(subgroups))
    return Table(features, targets / targets.std(), subgroups)


def bike(data: Path) -> Table:
    """Hourly rentals from the year, the working day and the weather. The subgroups are the hours."""
    with find(data / "bike_sharing/hour.csv").open(newline="") as file:
        records = list(csv.DictReader(file))
    names = ("hr", "yr", "workingday", "weathersit", "temp", "hum", "windspeed", "cnt")
    table = torch.tensor([[float(record[name]) for name in names] for record in records], dtype=torch.float64)
    standard = (table - table.mean(0)) / table.std(0)
    return Table(standard[:, :-1], standard[:, -1], table[:, 0].long())


def exact_fit(table: Table, risk: sw.Risk) -> sw.DROLinearRegressor:
    labels = {name: values.numpy() for name, values in table.labels(risk).items()}
    return sw.DROLinearRegressor(risk, l2=0).fit(table.features.numpy(), table.targets.numpy(), **labels)


def train(table: Table, risk: sw.Risk, form: str, batch: int, steps: int, seed: int) -> Tensor:
    """Predictions after plain SGD from zero, with a rate that falls linearly to 0."""
    torch.manual_seed(seed)
    inputs = torch.cat([table.features, torch.ones(len(table.targets), 1)], 1)
    weights = torch.zeros(inputs.shape[1], dtype=inputs.dtype, requires_grad=True)
    extra = {"n_subgroups": SUBGROUPS} if isinstance(risk, sw.WorstSubgroup) else {}
    criterion = sw.OnlineRisk(risk, **extra) if form == "OnlineRisk" else risk
    for step, rows in enumerate(torch.randint(len(inputs), (steps, batch))):
        value = criterion((inputs[rows] @ weights - table.targets[rows]).square(), **table.labels(risk, rows))
        weights.data -= 1e-3 * (1 - step / steps) * torch.autograd.grad(value, weights)[0]
    return inputs @ weights.detach()


def gap_left(table: Table, risk: sw.Risk, *settings) -> float:
    def risk_of(predictions) -> float:
        return risk((torch.as_tensor(predictions) - table.targets).square(), **table.labels(risk)).item()

    best = exact_fit(table, risk)
    floor = best.objective_ - best.gap_
    ordinary = risk_of(exact_fit(table, sw.Mean()).predict(table.features.numpy()))
    return (risk_of(train(table, risk, *settings)) - floor) / (ordinary - floor)


def main() -> None:
    parser = options(__doc__, seeds=True)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--steps", type=int, default=8000)
    arguments = parser.parse_args()
    tables, seeds = {"synthetic": synthetic(), "bike": bike(arguments.data)}, range(arguments.seeds)
    cases = [(name, risk) for name in tables for risk in RISKS]
    jobs = {
        (name, risk, form, seed): partial(gap_left, tables[name], risk, form, arguments.batch, arguments.steps, seed)
        for name, risk in cases
        for form in FORMS
        for seed in seeds
    }
    gaps = run_all(f"small-batches-{arguments.batch}-{arguments.steps}", jobs, arguments.seconds)
    rows = [[*case, *(spread([gaps[*case, form, seed] for seed in seeds], ".1%") for form in FORMS)] for case in cases]
    print_table(["data", "risk", *FORMS], rows)


if __name__ == "__main__":
    main()
