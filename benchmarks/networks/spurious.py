"""A colour agrees with the label on most training rows: python -m benchmarks.networks.spurious --data DIR

Every peer's setting and checkpoint are chosen by the worst group's accuracy on the held-out rows, which are as skewed
as the training rows. The test rows have the four groups of class and colour in equal numbers.
"""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.networks import tasks
from benchmarks.networks.tasks import Rows, Task
from benchmarks.online.cifar_features import Images, features_of, resnet
from benchmarks.online.harness import CACHE, options, run_all, spread

Case = tuple[Task, Rows]  # with the test rows


def coloured(pixels: Tensor, labels: Tensor, agreement: float, paint: Callable[[Tensor, Tensor], Tensor]) -> list[Rows]:
    """Training, held-out and test rows."""
    generator = torch.Generator().manual_seed(0)
    parts = torch.randperm(len(labels), generator=generator).tensor_split(
        [int(each * len(labels)) for each in (0.55, 0.8)]
    )
    found = []
    for rows, share in zip(parts, (agreement, agreement, 0.5), strict=True):
        colours = labels[rows] ^ (torch.rand(len(rows), generator=generator) > share)
        found.append(Rows(paint(pixels[rows], colours), labels[rows], 2 * labels[rows] + colours))
    return found


def fashion(make_model: Callable[[], nn.Module], first: list[int], second: list[int], agreement: float) -> Case:
    def paint(pixels, colours):
        return pixels * nn.functional.one_hot(colours)[:, :, None, None]

    pixels, labels = tasks.fashion()[0]
    kept = torch.isin(labels, torch.tensor(first + second))
    *parts, test = coloured(pixels[kept], torch.isin(labels[kept], torch.tensor(second)).long(), agreement, paint)
    return Task(make_model, *parts, batch=64, steps=1000), test


def vehicles(data: Path) -> Case:
    """Cars and lorries of CIFAR-10 in a red or a blue frame. An MLP learns on a frozen ResNet-50."""
    path = CACHE / "framed-vehicles.pt"
    if not path.exists():
        network = resnet()

        def paint(pixels, colours):
            frames = torch.tensor([[255, 0, 0], [0, 0, 255]])[colours, :, None, None].repeat(1, 1, 36, 36)
            frames[:, :, 2:-2, 2:-2] = pixels
            return torch.cat([features_of(network, batch, 64) for batch in frames.split(100)])

        pixels, labels = map(torch.tensor, Images(data).read(0, 50_000))
        kept = (labels == 1) | (labels == 9)
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save([tuple(each) for each in coloured(pixels[kept], (labels[kept] == 9).long(), 0.95, paint)], path)
    *parts, test = (Rows(*each) for each in torch.load(path))
    return Task(partial(tasks.mlp, 2048, 2, 64), *parts, batch=64, steps=500, lr=1e-3), test


def balanced_last_layer(model: nn.Module, rows: Rows) -> nn.Module:
    """scikit-learn's logistic regression with equal weight on each group, and its ridge by cross-validation."""
    with torch.no_grad():
        scaler = StandardScaler()
        features = scaler.fit_transform(model[:-1](rows.inputs).double())
    weights = (len(features) / 4 / rows.subgroups.bincount())[rows.subgroups].numpy()
    grid = {"C": [1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1]}
    search = GridSearchCV(LogisticRegression(solver="newton-cholesky"), grid, scoring="neg_log_loss")
    fit = search.fit(features, rows.targets, sample_weight=weights).best_estimator_
    weight, model = torch.tensor(fit.coef_ / scaler.scale_), copy.deepcopy(model)
    model[-1].weight.data = torch.cat([0 * weight, weight]).float()
    model[-1].bias.data = torch.tensor([0.0, fit.intercept_[0] - weight[0].numpy() @ scaler.mean_]).float()
    return model


def refitted(model: nn.Module, batch: tuple) -> nn.Module:
    model = copy.deepcopy(model)
    sw.refit_head(model, [batch])
    return model


def compare(task: Task, test: Rows, seed: int) -> dict[str, tuple[float, float]]:
    training, draws = task.training, task.batch * task.steps

    def run(criterion=lambda losses, _: losses.mean(), order=None) -> list[nn.Module]:
        kept = []
        tasks.train(task, criterion, seed, order=order, checkpoint=lambda model: kept.append(copy.deepcopy(model)))
        return kept

    def best(*runs: list[nn.Module]) -> nn.Module:
        return max(
            (model for each in runs for model in each), key=lambda each: tasks.accuracies(each, task.held_out)[1]
        )

    def drawn(weights: Tensor) -> list[int]:
        return torch.multinomial(weights, draws, True, generator=torch.Generator().manual_seed(seed)).tolist()

    ordinary, even = run(), drawn(1 / training.subgroups.bincount()[training.subgroups])
    errors = [ordinary[index](training.inputs).argmax(1) != training.targets for index in (0, 2)]
    twice = [run(order=drawn(1.0 + weight * wrong)) for wrong in errors for weight in (5, 20, 100)]
    criterion = sw.OnlineRisk(sw.WorstSubgroup(), n_subgroups=4)
    sampler = sw.SubgroupSampler(training.subgroups, criterion=criterion, num_samples=draws, seed=seed)
    robust = run(lambda losses, rows: criterion(losses, subgroups=training.subgroups[rows]), sampler)
    models = {
        "ordinary": ordinary[-1],
        "balanced sampling, stopped early": best(run(order=even)),
        "group DRO, stopped early": best(
            *(run(tasks.exponentiated_gradient(task, step), even) for step in (0.01, 0.1))
        ),
        "balanced last layer": balanced_last_layer(ordinary[-1], task.held_out),
        "`refit_head`": refitted(ordinary[-1], task.held_out),
        "`SubgroupSampler` and `OnlineRisk`, stopped early": best(robust),
        "those two, then `refit_head`": refitted(robust[-1], task.held_out),
        "JTT, stopped early": best(*twice),
        "JTT's last model": best([each[-1] for each in twice]),
        "`refit_head` with no group labels": refitted(ordinary[-1], task.held_out[:2]),
    }
    return {name: tasks.accuracies(model, test) for name, model in models.items()}


def tuning_cases() -> dict[str, Case]:
    """The constants of refit_head were chosen on these."""
    model = partial(tasks.mlp, 392, 2)
    return {f"MLP, {share:.0%}": fashion(model, [0, 1, 2, 3, 4], [5, 6, 7, 8, 9], share) for share in (0.95, 0.99)}


if __name__ == "__main__":
    arguments = options(__doc__, seeds=True).parse_args()
    cases = {"CNN": fashion(partial(tasks.cnn, 2, 2), [0, 2], [4, 6], 0.98), "ResNet-50": vehicles(arguments.data)}
    seeds = range(arguments.seeds)
    jobs = {(name, seed): partial(compare, *case, seed) for name, case in cases.items() for seed in seeds}
    results = run_all("spurious", jobs, arguments.seconds)
    lines = [
        [method, *(spread([100 * results[name, seed][method][1] for seed in seeds], ".1f") for name in cases)]
        for method in results["CNN", 0]
    ]
    print_table(["worst group's accuracy", *cases], lines)
