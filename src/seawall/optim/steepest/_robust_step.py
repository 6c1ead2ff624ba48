"""One robust step from a stack of gradients."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.optim.steepest._rule import Evidence, StepRule, check_rule
from seawall.optim.tensors import Geometry, Layout, check_gradients, peak


@dataclass(frozen=True)
class RobustStep:
    """What ``robust_step`` returns.

    Examples:
        >>> step = robust_step(torch.tensor([[3.0, 4.0]]), WassersteinPenalty(kappa=10))
        >>> step.delta, round(step.value.item(), 2)
        (tensor([-0.3000, -0.4000]), -1.25)
    """

    delta: Tensor  # to be added to the parameters
    value: Tensor  # the objective of the rule's subproblem at delta, as a float64 scalar


def robust_step(gradients: Tensor, rule: StepRule, *, norm: str | None = None) -> RobustStep:
    """Solve a rule's subproblem exactly, as on the first step of training.

    Args:
        gradients: N equally weighted gradients of one tensor, shaped (N, ...).
        rule: a step rule whose curvature is given.
        norm: the norm on gradients: "nuclear", "l2" or "l1". None is the rule's default.

    Returns:
        The step ``delta``, to be added to the tensor, and the ``value`` of the rule's objective there (Hu 2025).

    Examples:
        >>> from seawall.optim import WassersteinPenalty
        >>> robust_step(torch.tensor([[2.0, 4.0], [4.0, 4.0]]), WassersteinPenalty(kappa=2.0), norm="l2").delta
        tensor([-1.5000, -2.0000])
    """
    norm, curvature, spread = check_rule(rule)._resolve_norm(norm), rule._given_curvature(), rule._spread()
    samples = check_gradients(gradients, at_least=1 if spread is None else 2)
    shares = samples / len(samples)
    mean, summaries = shares.sum(0), []
    if spread is not None:
        earlier = torch.zeros_like(mean)
        for count, share in enumerate(shares):
            spread.add(share, earlier, count)
            earlier += share
        summaries.append(spread.result(mean, len(shares)))
    geometry = Geometry([norm], [samples.dtype], "exact", Layout())
    descent = rule._descent(Evidence([mean], summaries, geometry, step=0))
    length = rule._unit_length(descent, rule._first_memory()) / curvature
    delta = (-length * descent.direction[0]).to(gradients.dtype)
    if peak([delta]) == math.inf:
        raise InputError(f"A step of length {length:.3g} overflows {delta.dtype}. Rescale the gradients or {rule!r}.")
    return RobustStep(delta, torch.tensor(rule._value(descent, curvature, length), dtype=torch.float64, device="cpu"))
