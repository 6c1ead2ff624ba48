"""Averaged weights, in place of a schedule."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from seawall._core import refuse
from seawall.optim.steepest._drosd import DROSD
from seawall.optim.steepest.length import AVERAGED_SHARE

_POWER = 8  # step t counts as t to this power


def averaged_model(model: nn.Module, optimizer: DROSD) -> AveragedModel:
    """A copy of the model that holds the average of about the last tenth of the run. Evaluate and save that copy.

    It is updated after each step, and can be used at any time, so the run needs no schedule and no fixed length. With
    it the optimizer takes longer steps than it would dare alone. To resume, save and load its state dict too.

    Examples:
        >>> model = nn.Linear(1, 1)
        >>> optimizer = DROSD(model)
        >>> average = averaged_model(model, optimizer)
        >>> model(torch.ones(1)).backward()
        >>> optimizer.step()
        >>> torch.equal(average.module.weight, model.weight)
        True
    """
    if not isinstance(optimizer, DROSD):
        refuse("optimizer", "a DROSD", type(optimizer).__name__, "For others, use torch.optim.swa_utils directly.")
    average = AveragedModel(model, multi_avg_fn=_update, use_buffers=True)
    if optimizer._rule._curvature is None:
        optimizer._progress["scheduled"] = optimizer._progress["scheduled"] or AVERAGED_SHARE
    optimizer.register_step_post_hook(lambda *_: average.update_parameters(model))
    return average


def _update(averages: Sequence[Tensor], present: Sequence[Tensor], count: Tensor | int) -> None:
    if averages[0].is_floating_point():
        torch._foreach_lerp_(list(averages), list(present), (_POWER + 1) / (int(count) + _POWER + 1))
    else:
        torch._foreach_copy_(list(averages), list(present))
