"""Training from small batches reaches the optimum that a conic solver finds."""

import cvxpy as cp
import numpy as np
import pytest
import torch

import seawall as sw
from tests.support.risks import labels_for, solve

ROWS = 400
RANDOM = np.random.default_rng(0)
LABELS = np.repeat([0, 1, 2], [320, 56, 24])
FEATURES = np.column_stack([np.ones(ROWS), RANDOM.choice([-1.0, 1.0], ROWS)])
TARGETS = (FEATURES * np.array([[0, 0], [0.5, 0], [1, 1.5]])[LABELS]).sum(1) + 0.2 * RANDOM.normal(size=ROWS)


def optimum(risk):
    weights, threshold = cp.Variable(2), cp.Variable()
    losses = cp.square(FEATURES @ weights - TARGETS)
    if isinstance(risk, sw.WorstSubgroup):
        objective = cp.maximum(*(cp.mean(losses[np.flatnonzero(label == LABELS)]) for label in range(3)))
    elif isinstance(risk, sw.CVaR):
        objective = threshold + cp.mean(cp.pos(losses - threshold)) / risk.tail
    elif risk.radius is not None:
        objective = threshold + np.sqrt((1 + 2 * risk.radius) / ROWS) * cp.norm(cp.pos(losses - threshold))
    else:
        objective = threshold + risk.penalty * (cp.mean(cp.pos(1 + (losses - threshold) / risk.penalty) ** 2) - 1) / 2
    return solve(cp.Problem(cp.Minimize(objective)))


def gap_left(risk, criterion, batches):
    features, targets, labels = map(torch.tensor, (FEATURES, TARGETS, LABELS))

    def objective(function, weights, rows=slice(None)):
        return function((features[rows] @ weights - targets[rows]).square(), **labels_for(risk, labels[rows]))

    ordinary = torch.linalg.lstsq(features, targets).solution
    weights = ordinary.clone().requires_grad_()
    for step, rows in enumerate(batches):
        gradient = torch.autograd.grad(objective(criterion, weights, rows), weights)[0]
        weights.data -= 5e-3 * (1 - step / len(batches)) ** 2 * gradient
    best = optimum(risk)
    return (objective(risk, weights).item() - best) / (objective(risk, ordinary).item() - best)


@pytest.mark.parametrize(
    "risk", [sw.CVaR(tail=0.1), sw.Chi2(radius=2), sw.Chi2(penalty=0.1), sw.WorstSubgroup()], ids=repr
)
def test_batches_of_8_close_the_gap_that_the_batch_risk_leaves(risk):
    batches = torch.randint(ROWS, (1500, 8), generator=torch.Generator().manual_seed(0))
    criterion = sw.OnlineRisk(risk, n_subgroups=3 if isinstance(risk, sw.WorstSubgroup) else None)
    online = gap_left(risk, criterion, batches)
    assert -1e-6 < online < 0.05
    assert gap_left(risk, risk, batches) > 2 * online


def test_one_subgroup_in_each_batch_gives_the_same_optimum():
    random, risk = np.random.default_rng(0), sw.WorstSubgroup()
    batches = [random.choice(np.flatnonzero(step % 3 == LABELS), 8) for step in range(1500)]
    assert gap_left(risk, sw.OnlineRisk(risk, n_subgroups=3), batches) < 0.05
