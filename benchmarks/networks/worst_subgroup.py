"""OnlineRisk(WorstSubgroup()) beside exponentiated gradient at its best step, on the worst training loss.

python -m benchmarks.networks.worst_subgroup
"""

from functools import partial
from statistics import mean

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.networks import tasks
from benchmarks.online.harness import options, run_all

STEPS = (0.001, 0.003, 0.01, 0.03, 0.1)


def all_tasks() -> dict[tuple[str, int], tasks.Task]:
    models = {"MLP": partial(tasks.mlp, 196, 10), "CNN": partial(tasks.cnn, 1, 10)}
    found = {(name, count): tasks.images(model, count) for name, model in models.items() for count in (4, 10, 100)}
    return found | {("language model", count): tasks.texts(count) for count in (4, 10, 100)}


def score(task: tasks.Task, method: float | str, seed: int) -> list[float]:
    if isinstance(method, float):
        criterion = tasks.exponentiated_gradient(task, method)
    else:
        criterion = tasks.online(task, sw.Mean() if method == "mean" else sw.WorstSubgroup())
    model = tasks.train(task, criterion, seed, drosd=method == "DROSD")
    return [tasks.subgroup_losses(model, task.training).max().item(), *tasks.accuracies(model, task.held_out)]


if __name__ == "__main__":
    arguments = options(__doc__, seeds=True, data=False).parse_args()
    cases, seeds, methods = all_tasks(), range(arguments.seeds), ("mean", *STEPS, "ours", "DROSD")
    jobs = {
        (*key, method, seed): partial(score, task, method, seed)
        for key, task in cases.items()
        for method in methods
        for seed in seeds
    }
    results, lines = run_all("worst-subgroup", jobs, arguments.seconds), []
    for key in cases:
        found = {
            each: [*map(mean, zip(*(results[*key, each, seed] for seed in seeds), strict=True))] for each in methods
        }
        best = min(STEPS, key=found.__getitem__)
        cells = ["{:.3f}; {:.0%}, {:.0%}".format(*found[each]) for each in ("mean", best, "ours", "DROSD")]
        lines.append([*key, *cells, best])
    print_table(
        ["model", "subgroups", "the mean", "exponentiated gradient", "`OnlineRisk`", "with DROSD", "best step"], lines
    )
