"""The methods that Zhang et al. (ICLR 2025) compare, each run on a problem to give its curve of the risk."""

import math
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.online.harness import FIGURES, run_all, spread

Rows = Tensor | slice
Curve = dict[str, list[float]]


@dataclass(frozen=True)
class Problem:
    """Per-sample losses of one parameter tensor, with where a run starts and how it samples."""

    losses: Callable[[Tensor, Rows], Tensor]
    size: int
    risk: sw.Risk
    start: Tensor
    threshold: float
    batch: int | None = None  # None for full batches
    large_batch: int | None = None
    period: int = 1

    def draw(self, *, large: bool = False) -> Rows:
        count = self.large_batch if large else self.batch
        return slice(None) if count is None or count == self.size else torch.randint(self.size, (count,))

    def count(self, rows: Rows) -> int:
        return self.size if isinstance(rows, slice) else len(rows)

    def split(self, joint: Tensor) -> tuple[Tensor, Tensor]:
        return joint[:-1].view_as(self.start), joint[-1]

    def joint_gradient(self, joint: Tensor, rows: Rows) -> Tensor:
        """The dual's gradient in the parameters and the threshold as one vector."""
        joint = joint.detach().requires_grad_()
        parameters, threshold = self.split(joint)
        return torch.autograd.grad(self.risk.dual(self.losses(parameters, rows), threshold), joint)[0]


# A method yields, after each step, the parameters and the count of per-sample gradients used.
Method = Callable[[Problem], Iterator[tuple[Tensor, int]]]


def joint_steps(
    problem: Problem, *, lr: float = math.inf, length: float = math.inf, momentum: float = 0.0, spider: bool = False
) -> Iterator[tuple[Tensor, int]]:
    """The baselines, which step by ``min(lr, length / norm)`` times an estimate of the joint gradient."""
    point = previous = torch.cat([problem.start.flatten(), problem.start.new_tensor([problem.threshold])])
    estimate, used, step = None, 0, 0
    while True:
        correcting = spider and step % problem.period > 0
        rows = problem.draw(large=spider and not correcting)
        gradient = problem.joint_gradient(point, rows)
        if correcting:
            estimate = estimate + gradient - problem.joint_gradient(previous, rows)
        else:
            estimate = gradient if estimate is None else gradient.lerp(estimate, momentum)
        previous, point = point, point - min(lr, length / float(estimate.norm())) * estimate
        used, step = used + problem.count(rows) * (1 + correcting), step + 1
        yield point, used


def baseline(**settings: Any) -> Method:
    return lambda problem: ((problem.split(point)[0], used) for point, used in joint_steps(problem, **settings))


def double(kind: type, **settings: Any) -> Method:
    """One of our optimizers. With a ``dual_lr`` it has the paper's starting threshold and separate batch."""

    def steps(problem: Problem) -> Iterator[tuple[Tensor, int]]:
        parameters, printed = problem.start.clone().requires_grad_(), "dual_lr" in settings
        spider = kind is sw.optim.DoubleSpider
        extra = ({"period": problem.period} if spider else {}) | ({"threshold": problem.threshold} if printed else {})
        optimizer = kind([parameters], problem.risk, **settings, **extra)
        while True:
            large = spider and optimizer.needs_large_batch
            loss_fn, dual_loss_fn = (partial(problem.losses, parameters, problem.draw(large=large)) for _ in range(2))
            optimizer.step(loss_fn, dual_loss_fn=dual_loss_fn if printed and problem.batch else None)
            yield parameters, optimizer.gradient_count

    return steps


def online(*, lr: float, max_step: float) -> Method:
    """`OnlineRisk` with torch's SGD and gradient clipping."""

    def steps(problem: Problem) -> Iterator[tuple[Tensor, int]]:
        parameters, criterion, used = problem.start.clone().requires_grad_(), sw.OnlineRisk(problem.risk), 0
        optimizer = torch.optim.SGD([parameters], lr=lr)
        while True:
            rows = problem.draw()
            optimizer.zero_grad()
            criterion(problem.losses(parameters, rows)).backward()
            torch.nn.utils.clip_grad_norm_(parameters, max_step / lr)
            optimizer.step()
            used += problem.count(rows)
            yield parameters, used

    return steps


def trace(method: Method, problem: Problem, steps: int, seed: int, points: int) -> Curve:
    """The exact risk of the whole data, at evenly spaced steps."""

    @torch.no_grad()
    def risk(parameters: Tensor) -> float:
        return problem.risk(problem.losses(parameters, slice(None))).item()

    torch.manual_seed(seed)
    curve = [(0, 0, risk(problem.start))]
    for step, (parameters, used) in zip(range(1, steps + 1), method(problem), strict=False):
        if step % max(steps // points, 1) == 0 or step == steps:
            curve.append((step, used, risk(parameters)))
    return dict(zip(("steps", "gradients", "risk"), map(list, zip(*curve, strict=True)), strict=True))


class Panel(NamedTuple):
    """Methods on one problem."""

    problem: Problem
    methods: dict[str, Method]
    steps: int
    seeds: int
    points: int = 50  # how often the risk of the whole data is taken


def trace_all(benchmark: str, panels: dict[str, Panel], seconds: float) -> dict[str, dict[str, list[Curve]]]:
    """For each panel and method, a curve for each seed."""
    jobs = {
        (title, name, seed): partial(trace, method, panel.problem, panel.steps, seed, panel.points)
        for title, panel in panels.items()
        for name, method in panel.methods.items()
        for seed in range(panel.seeds)
    }
    runs = {title: {name: [] for name in panel.methods} for title, panel in panels.items()}
    for (title, name, _), curve in run_all(benchmark, jobs, seconds).items():
        runs[title][name].append(curve)
    return runs


def report(title: str, runs: dict[str, list[Curve]], form: str) -> None:
    """Print each method's last risk, and its last within the gradients of the thriftiest method."""
    budget = min(curves[0]["gradients"][-1] for curves in runs.values())
    rows = []
    for name, curves in runs.items():
        within = sum(used <= budget for used in curves[0]["gradients"]) - 1
        risks = [spread([curve["risk"][index] for curve in curves], form) for index in (-1, within)]
        rows.append([name, risks[0], f"{curves[0]['gradients'][-1]:,}", risks[1]])
    print(title)
    print_table(["method", "risk at the end", "gradients used", f"risk within {budget:,} gradients"], rows)


def plot(name: str, panels: dict[str, dict[str, list[Curve]]], limits: dict[str, tuple[float, float]]) -> None:
    """For each panel a row: the median risk and its range over seeds, against steps and against gradients."""
    from matplotlib import ticker
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3 * len(panels)), layout="constrained")
    for (title, runs), row in zip(panels.items(), figure.subplots(len(panels), 2, squeeze=False), strict=True):
        for axes, along in zip(row, ("steps", "gradients"), strict=True):
            for method, curves in runs.items():
                risks = list(zip(*(curve["risk"] for curve in curves), strict=True))
                middle, low, high = ([summary(each) for each in risks] for summary in (statistics.median, min, max))
                style = "--" if "automatic" in method or "Online" in method else "-"
                (line,) = axes.plot(curves[0][along], middle, style, label=method, linewidth=1.2)
                axes.fill_between(curves[0][along], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
            axes.set(xlabel=along, yscale="log", ylim=limits.get(title))
            axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
            axes.yaxis.set_major_formatter(ticker.ScalarFormatter())
            axes.yaxis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(1.5, 0.7)))
        row[0].set(ylabel="risk")
        row[0].set_title(title, loc="left")
        row[1].legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"online-{name}.png", dpi=80)
