"""Flipped labels, and a domain of random letters: python -m benchmarks.networks.wrong_data"""

import warnings
from functools import partial

import torch

import seawall as sw
from benchmarks._markdown import print_table
from benchmarks.networks import tasks
from benchmarks.online.harness import options, run_all, spread

RISKS = [
    sw.Mean(),
    sw.CVaR(tail=0.1),
    *(sw.Trimmed(sw.CVaR(tail=0.1), outliers=share) for share in (0.1, 0.15, 0.2, 0.3)),
    sw.MeanCVaR(),
    sw.Chi2(penalty=1),
    sw.WorstSubgroup(),
]


def with_flipped_labels(risk: sw.Risk, seed: int) -> list[float]:
    task, generator = tasks.images(partial(tasks.mlp, 196, 10), 10), torch.Generator().manual_seed(seed)
    inputs, labels, _ = task.training
    is_flipped = torch.rand(len(labels), generator=generator) < 0.1
    labels = (labels + is_flipped * torch.randint(1, 10, labels.shape, generator=generator)) % 10
    task = task._replace(training=tasks.Rows(inputs, labels, labels))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = tasks.train(task, tasks.online(task, risk), seed)
    return [*tasks.accuracies(model, task.held_out), any(each.category is sw.CollapseWarning for each in caught)]


def with_a_junk_domain(seed: int) -> dict[str, list[float]]:
    """The junk's averaged weight, and the other domains' mean held-out loss."""
    task, found = tasks.texts(4, junk=True), {}
    reference = tasks.train(task, tasks.online(task, sw.Mean()), seed + 100)
    baseline = tasks.losses_of(reference, task.training).detach()
    for name, risk, given in (
        ("`Mean()`", sw.Mean(), 0 * baseline),
        ("`WorstSubgroup()`", sw.WorstSubgroup(), 0 * baseline),
        ("with a baseline by token", sw.WorstSubgroup(), baseline),
    ):
        criterion = sw.OnlineRisk(risk, n_subgroups=4)

        def excess(losses, rows, criterion=criterion, given=given):
            return criterion(losses, subgroups=task.training.subgroups[rows], baseline=given[rows])

        losses = tasks.subgroup_losses(tasks.train(task, excess, seed), task.held_out)
        found[name] = [criterion.averaged_subgroup_weights[-1].item(), losses[:-1].mean().item()]
    return found


if __name__ == "__main__":
    arguments = options(__doc__, seeds=True, data=False).parse_args()
    seeds = range(arguments.seeds)
    jobs = {(risk, seed): partial(with_flipped_labels, risk, seed) for risk in RISKS for seed in seeds}
    results = run_all(
        "wrong-data", jobs | {(seed,): partial(with_a_junk_domain, seed) for seed in seeds}, arguments.seconds
    )
    lines = []
    for risk in RISKS:
        overall, worst, warned = zip(*(results[risk, seed] for seed in seeds), strict=True)
        lines.append([f"`{risk}`", spread(overall, ".1%"), spread(worst, ".1%"), sum(warned)])
    print_table(["risk", "accuracy", "worst class", "runs that warned"], lines)
    lines = [
        [
            name,
            *(
                spread([results[seed,][name][index] for seed in seeds], form)
                for index, form in enumerate([".1%", ".3f"])
            ),
        ]
        for name in results[0,]
    ]
    print_table(["training", "the junk's weight", "the others' loss"], lines)
