"""The problem of a risk that ties rows together."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from seawall.risks.features import MMD, Marginal
from seawall.risks.sets import SubgroupMeans, SubgroupRows
from seawall.solvers.coupled._kernel_set import KernelSet
from seawall.solvers.coupled._lipschitz_set import LipschitzSet
from seawall.solvers.objective import Problem


def coupled_problem(problem: Problem, risk: Marginal | MMD, features: Tensor) -> Problem:
    """From the problem of the mean. Rows that must get one ratio are one atom.

    Under `Marginal` those are the rows of equal features. A kernel cannot tell them apart, so under `MMD` mass moves
    freely among them, and only rows that are equal in their targets too are merged.
    """
    targets = problem.loss.targets.reshape(-1, len(features)).T
    keys = torch.cat([features, targets], 1) if isinstance(risk, MMD) else features
    _, firsts, codes = np.unique(keys.cpu().numpy(), axis=0, return_index=True, return_inverse=True)
    points, rows = features[torch.from_numpy(firsts)], torch.from_numpy(codes.ravel()).to(features.device)
    base = features.new_zeros(len(points)).index_add_(0, rows, problem.base)
    ambiguity = _coupled_set(risk, points, base)
    if ambiguity is None:
        return problem
    groups = SubgroupMeans.of(SubgroupRows(rows), problem.row_base)
    return replace(problem, ambiguity=ambiguity, groups=groups, group_base=base)


def _coupled_set(risk: Marginal | MMD, points: Tensor, base: Tensor) -> KernelSet | LipschitzSet | None:
    """None if the risk is only the mean."""
    if isinstance(risk, MMD):
        return KernelSet(risk, points, base) if risk.radius else None
    outer = risk.risk._ambiguity()
    if outer is None or outer.is_mean or not risk.lipschitz or len(points) == 1:
        return None
    return LipschitzSet(risk, outer, points)
