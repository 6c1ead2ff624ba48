"""Checks and sums shared by the functions that take a stack of N gradients."""

import math

import torch
from torch import Tensor

from seawall._core import InputError, refuse
from seawall.optim.tensors._arithmetic import check_real_tensor, narrowed_like, peak, widened, working_dtype


def check_gradients(gradients: Tensor, *, at_least: int = 1) -> Tensor:
    """Return a finite stack (N, ...) of gradients in its working dtype."""
    check_real_tensor("gradients", gradients)
    if gradients.ndim == 0 or gradients.numel() == 0 or len(gradients) < at_least:
        advice = "Stack one gradient for each micro-batch along the first dimension."
        refuse("gradients", f"shaped (N, ...) with N at least {at_least}", tuple(gradients.shape), advice)
    gradients = gradients.detach().to(working_dtype(gradients.dtype))
    if peak([gradients]) == math.inf:
        first = int(torch.nonzero(~gradients.isfinite())[0, 0])
        raise InputError(f"gradients must be finite, but gradients[{first}] is not. Drop that micro-batch.")
    return gradients


def slopes(gradients: Tensor, delta: Tensor, *, at_least: int = 1) -> Tensor:
    """<delta, G_i> for each of the N gradients, differentiable in ``delta``."""
    gradients = check_gradients(gradients, at_least=at_least)
    if check_real_tensor("delta", delta).shape != gradients.shape[1:]:
        refuse("delta", f"shaped like one gradient, {tuple(gradients.shape[1:])}", tuple(delta.shape))
    return (gradients * delta).reshape(len(gradients), -1).sum(1)


def combine(weights: Tensor, stacks: list[Tensor]) -> list[Tensor]:
    """sum_i weights_i G_i. In float64, because the rules look for combinations that nearly cancel."""
    pairs = zip(stacks, map(widened, stacks), strict=True)
    return [narrowed_like(stack, torch.tensordot(weights.to(wide.device), wide, 1)) for stack, wide in pairs]
