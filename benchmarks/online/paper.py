"""The methods that Zhang et al. (ICLR 2025) compare, each run on a problem to give its curve of the risk."""

import math
import statistics
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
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
    optimum: float = 0.0  # which is subtracted from the curves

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
        previous, point = point, point - min(lr, length / (float(estimate.norm()) or 1.0)) * estimate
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


def trace(method: Method, problem: Problem, steps: int, seed: int, points: int) -> Curve:
    """The exact risk of the whole data, at evenly spaced steps."""

    @torch.no_grad()
    def risk(parameters: Tensor) -> float:
        return problem.risk(problem.losses(parameters, slice(None))).item()

    torch.manual_seed(seed)
    curve = [(0, 0, risk(problem.start) - problem.optimum)]
    for step, (parameters, used) in zip(range(1, steps + 1), method(problem), strict=False):
        if step % max(steps // points, 1) == 0 or step == steps:
            curve.append((step, used, risk(parameters) - problem.optimum))
    return dict(zip(("steps", "gradients", "risk"), map(list, zip(*curve, strict=True)), strict=True))


class Panel(NamedTuple):
    """Methods on one problem. Each is a function of the factors on its steps, which start at 1."""

    problem: Problem
    methods: dict[str, Callable[..., Method]]
    steps: int
    seeds: int
    points: int = 25  # how often the risk of the whole data is taken


def scaled(make: Callable[..., Method], *kind: type, **settings: Any) -> Callable[..., Method]:
    """One factor is on the parameters' step. A method with a ``dual_lr`` has a second one for that."""

    def method(factor: float, dual_factor: float = 1.0) -> Method:
        factors = {"lr": factor, "max_step": factor, "length": factor, "dual_lr": dual_factor}
        return make(
            *kind, **{name: value * factors[name] if name in factors else value for name, value in settings.items()}
        )

    method.axes = 1 + ("dual_lr" in settings)
    return method


def tuned(method: Callable[..., Method], panel: Panel) -> dict[str, Any]:
    """The curves at the best step, found on the first seed by moving each factor by threes while that helps."""

    @cache
    def curve(powers: tuple[int, ...], seed: int = 0) -> Curve:
        with warnings.catch_warnings(action="ignore", category=sw.SkippedStepWarning):
            return trace(method(*(3.0**each for each in powers)), panel.problem, panel.steps, seed, panel.points)

    def end(powers: tuple[int, ...]) -> float:
        risk = statistics.fmean(curve(powers)["risk"][-3:])
        return risk if math.isfinite(risk) else math.inf

    best = (0,) * method.axes
    for axis, way in product(range(method.axes), (1, -1)):
        while abs(best[axis]) < 8:
            trial = tuple(each + way * (index == axis) for index, each in enumerate(best))
            if not (end(trial) < end(best) or (way < 0 and end(best) == math.inf)):
                break
            best = trial
    return {"powers": best, "curves": [curve(best, seed) if seed else curve(best) for seed in range(panel.seeds)]}


def trace_all(benchmark: str, panels: dict[str, Panel], seconds: float) -> dict[str, dict[str, list[Curve]]]:
    """For each panel and method, a curve for each seed. It prints the factors that were best."""
    jobs = {
        (title, name): partial(tuned, method, panel)
        for title, panel in panels.items()
        for name, method in panel.methods.items()
    }
    runs = {title: {} for title in panels}
    for (title, name), found in run_all(benchmark, jobs, seconds).items():
        runs[title][name] = found["curves"]
        print(f"{title}, {name}: steps times 3 to the power of {found['powers']}")
    return runs


def report(panels: dict[str, dict[str, list[Curve]]], form: str) -> None:
    """Print each method's risk, averaged over the last three points of its curve."""
    names = dict.fromkeys(name for runs in panels.values() for name in runs)

    def cell(curves: list[Curve]) -> str:
        return spread([statistics.fmean(curve["risk"][-3:]) for curve in curves], form) if curves else ""

    print_table(
        ["method", *panels], [[name, *(cell(runs.get(name, [])) for runs in panels.values())] for name in names]
    )


def plot(
    name: str, panels: dict[str, dict[str, list[Curve]]], limits: dict[str, tuple[float, float]], label: str = "risk"
) -> None:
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
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(1.5, 0.7)))
        row[0].set(ylabel=label)
        row[0].set_title(title, loc="left")
        row[1].legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"online-{name}.png", dpi=80)
