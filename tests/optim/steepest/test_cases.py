"""The reference values in robust_steps.json, which a conic solver made."""

import json
from pathlib import Path

import pytest
import torch

from seawall.optim import DROSD, AscentAverse, MomentSet, WassersteinBall, WassersteinPenalty, robust_step

FILE = json.loads(Path(__file__).with_name("robust_steps.json").read_text())


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def with_moments(given):
    """Gradients whose sample mean and covariance are the case's."""
    if "gradients" in given:
        return tensor(given["gradients"])
    root = torch.linalg.cholesky(tensor(given["Sigma0"])).T if "Sigma0" in given else None
    root = tensor(given["variances"]).sqrt().diag() if root is None else root
    return tensor(given["mu0"]) + torch.cat([root, -root]) * (len(root) - 0.5) ** 0.5


def step_of(rule, given):
    step = robust_step(with_moments(given), rule, norm=given.get("gradient_norm"))
    return {"step": step.delta, "value": step.value}


def worst_case_of(rule, given):
    return {"value": rule.worst_case(tensor(given["gradients"]), tensor(given["d"]), norm=given["gradient_norm"])}


def moment_worst_case(objective, given):
    rule = MomentSet(gamma1=given["gamma1"], gamma2=given["gamma2"], covariance="full")
    delta = tensor(given["dx"]).requires_grad_()
    value = rule.worst_case(with_moments(given), delta, objective=objective)
    return {"value": value.detach(), "worst_case_mean": torch.autograd.grad(value, delta)[0]}


def moment_step(covariance, given):
    gamma = given["gamma_bar"]
    return step_of(MomentSet(gamma1=gamma, gamma2=gamma + 1, kappa=given["kappa"], covariance=covariance), given)


def ball_step(given):
    blocks = [torch.zeros_like(tensor(block), requires_grad=True) for block in given["mean_gradient_blocks"]]
    for block, gradient in zip(blocks, given["mean_gradient_blocks"], strict=True):
        block.grad = tensor(gradient)
    optimizer = DROSD(blocks, WassersteinBall(given["C"], given["L_w"]), norm=given["gradient_norm"], momentum=0)
    optimizer.step()
    steps = torch.cat([block.detach().flatten() for block in blocks])
    return {"step_blocks": steps, "value": tensor(-optimizer.diagnostics["guaranteed_decrease"])}


SOLVE = {
    "wp_inner_sup": lambda given: worst_case_of(WassersteinPenalty(given["kappa"], given["p"]), given),
    "wp_step": lambda given: step_of(WassersteinPenalty(given["kappa"], given["p"]), given),
    "moment_linear": lambda given: moment_worst_case("linear", given),
    "moment_neg_relu": lambda given: moment_worst_case("negative_relu", given),
    "moment_relu": lambda given: moment_worst_case("relu", given),
    "relu_ball_inner_sup": lambda given: worst_case_of(AscentAverse(weight=1, radius=given["gamma"]), given),
    "loss_averse_step": lambda given: step_of(
        AscentAverse(weight=given["ascent_weight"], radius=given["gamma"], kappa=given["kappa"]), given
    ),
    "moment_step_full": lambda given: moment_step("full", given),
    "moment_step_diagonal": lambda given: moment_step("diagonal", given),
    "moment_step_microbatch": lambda given: moment_step("full", given),
    "theorem7_step": ball_step,
}


@pytest.mark.parametrize("case", FILE["cases"], ids=lambda case: case["id"])
def test_matches_the_conic_solver(case):
    found = SOLVE[case["kind"]](case["inputs"])
    for name, values in case["expected"].items():
        expected = torch.cat([tensor(each).flatten() for each in values]) if name == "step_blocks" else tensor(values)
        torch.testing.assert_close(found[name], expected, rtol=0, atol=FILE["absolute_tolerance"])
