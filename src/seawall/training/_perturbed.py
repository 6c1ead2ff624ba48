"""Each row's loss in the worst case of moves of its inputs."""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from seawall._core import InputError, check_integer, check_number
from seawall.optim.passes import rehearsal
from seawall.risks import eager

LossFunction = Callable[[Tensor], Tensor]

_PENALTY_ADVICE = "It is the price of half a squared unit of distance, and a smaller one is more robust."


@eager
def wasserstein_losses(loss_fn: LossFunction, inputs: Tensor, *, penalty: float, steps: int = 10) -> Tensor:
    """For each row, the largest ``loss(moved) - penalty * |moved - input|^2 / 2`` (Sinha et al., 2018).

    The search finds it where ``penalty`` exceeds the loss's curvature in the inputs. Otherwise, as under ReLU, the
    result is a lower estimate, and never below the plain loss. The search leaves no trace in gradients, buffers or
    random streams: only the last pass counts. See Sinha, Namkoong and Duchi, "Certifying Some Distributional Robustness
    with Principled Adversarial Training".

    Args:
        loss_fn: From inputs to one loss for each row.
        inputs: Floating point, with the rows first. For text, pass embeddings.
        penalty: In the loss's units for each squared unit of the inputs.
        steps: Of the search. Each is a forward and a backward pass.

    Returns:
        One loss for each row, differentiable in the model's parameters.

    Examples:
        >>> losses = wasserstein_losses(lambda x: 3 * x[:, 0], torch.zeros(1, 1), penalty=2)
        >>> losses.tolist()
        [2.25]
    """
    penalty = check_number("penalty", penalty, above=0, advice=_PENALTY_ADVICE)
    move = _worst_move(loss_fn, inputs, penalty, check_integer("steps", steps, at_least=1))
    return _losses_at(loss_fn, inputs, move) - penalty / 2 * _dot(move, move)


@eager
def sinkhorn_losses(
    loss_fn: LossFunction, inputs: Tensor, *, penalty: float, variance: float, samples: int = 8, steps: int = 5
) -> Tensor:
    """For each row, ``T log E exp(loss(input + noise) / T)`` with ``T = penalty * variance`` (Wang et al., 2021).

    It is `wasserstein_losses` with the worst case blurred by Gaussian noise. The noise is drawn around that
    function's move, since draws around the input would mostly miss the worst case. Buffers move once.
    See Wang, Gao and Xie, "Sinkhorn Distributionally Robust Optimization".

    Args:
        loss_fn: From inputs to one loss for each row.
        inputs: Floating point, with the rows first.
        penalty: As in `wasserstein_losses`.
        variance: Of the noise in each input.
        samples: The noisy copies. Each is a forward pass, which is kept for the backward pass.
        steps: Of the search for the centre. 0 draws around the inputs.

    Returns:
        One loss for each row, differentiable in the model's parameters.

    Examples:
        >>> losses = sinkhorn_losses(lambda x: 3 * x[:, 0], torch.zeros(1, 1), penalty=2, variance=0.1)
        >>> round(losses.item(), 4)
        2.25
    """
    penalty = check_number("penalty", penalty, above=0, advice=_PENALTY_ADVICE)
    variance, samples = check_number("variance", variance, above=0), check_integer("samples", samples, at_least=1)
    move = _worst_move(loss_fn, inputs, penalty, check_integer("steps", steps, at_least=0))
    noise, copies = torch.zeros_like(move), []
    for sample in range(samples):
        noise = -noise if sample % 2 else math.sqrt(variance) * torch.randn_like(move)  # in opposite pairs
        with rehearsal([inputs]) if sample < samples - 1 else nullcontext():
            copies.append(_losses_at(loss_fn, inputs, move + noise) - penalty * _dot(move, move / 2 + noise))
    losses, temperature = torch.stack(copies), penalty * variance
    largest = losses.detach().amax(0)
    return largest + temperature * ((losses - largest) / temperature).expm1().mean(0).log1p()


def _worst_move(loss_fn: LossFunction, inputs: Tensor, penalty: float, steps: int) -> Tensor:
    """Steps towards ``gradient / penalty``. A row that a step would harm stays, and its later steps are shorter."""
    if not (isinstance(inputs, Tensor) and inputs.is_floating_point() and inputs.ndim):
        got = f"{inputs.dtype} of shape {tuple(inputs.shape)}" if isinstance(inputs, Tensor) else type(inputs).__name__
        raise InputError(
            f"inputs must be a floating-point tensor of rows, got {got}. For tokens, pass their embeddings."
        )
    with torch.inference_mode(False), torch.enable_grad():
        inputs = inputs.detach().clone()
        move = torch.zeros_like(inputs, dtype=torch.promote_types(inputs.dtype, torch.float32))
        if not steps:
            return move
        best, wanted = _try(loss_fn, inputs, move, penalty)
        lengths = torch.ones_like(best)
        for _ in range(steps):
            trial = move.lerp(wanted, lengths.to(move))
            value, goal = _try(loss_fn, inputs, trial, penalty)
            is_better = (value >= best) & value.isfinite()
            move, wanted, best = (
                trial.where(is_better, move),
                goal.where(is_better, wanted),
                value.where(is_better, best),
            )
            lengths = lengths.where(is_better, lengths / 2)
        return move


def _try(loss_fn: LossFunction, inputs: Tensor, move: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """The rows' values, shaped to broadcast with the inputs, and where their gradients point."""
    probe = move.detach().requires_grad_()
    with rehearsal([inputs]):
        losses = _losses_at(loss_fn, inputs, probe)
        gradient = torch.autograd.grad(losses.sum(), probe, allow_unused=True)[0] if losses.requires_grad else None
    if gradient is None:
        raise InputError(
            "loss_fn's result does not depend on its argument. Compute the losses from it, with gradients."
        )
    values = losses.detach() - penalty / 2 * _dot(move, move)
    return values.view(-1, *[1] * (move.ndim - 1)), gradient / penalty


def _losses_at(loss_fn: LossFunction, inputs: Tensor, move: Tensor) -> Tensor:
    losses = loss_fn((inputs + move).to(inputs.dtype))
    if not isinstance(losses, Tensor) or losses.shape != inputs.shape[:1]:
        got = f"shape {tuple(losses.shape)}" if isinstance(losses, Tensor) else type(losses).__name__
        raise InputError(
            f'loss_fn must return one loss for each of the {len(inputs)} rows, got {got}. Use reduction="none", and '
            "sum or average over any other axes."
        )
    return losses


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).unsqueeze(-1).flatten(1).sum(1)
