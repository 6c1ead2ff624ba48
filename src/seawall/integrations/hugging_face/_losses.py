"""One loss for each label of a batch, where a model of transformers gives only their mean."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seawall._core import InputError, refuse
from seawall.optim.passes import rehearsal

LossFunction = Callable[[Any, Tensor], Tensor]

_IGNORED = -100
_SINGLE_TOLERANCE, _HALF_TOLERANCE = 1e-4, 2e-2  # above the rounding of a mean loss in float32, and in bfloat16
_WAY_OUT = "Pass loss_fn=, which takes the model's outputs and the targets and returns one loss for each target."


class Losses(NamedTuple):
    """Both are shaped (rows, targets of a row). A loss of weight 0 is 0."""

    values: Tensor
    weights: Tensor

    def by_row(self) -> "Losses":
        """Each row's mean, weighing as much as its targets did, so that the overall mean stays."""
        weights = self.weights.sum(1, keepdim=True)
        return Losses((self.values * self.weights).sum(1, keepdim=True) / weights.clamp(min=1), weights)

    def mean(self) -> Tensor:
        return (self.values * self.weights).sum() / self.weights.sum()


def labels_of(inputs: Mapping[str, Any]) -> Tensor:
    """A batch's labels, as the collator made them."""
    labels = inputs.get("shift_labels", inputs.get("labels"))
    if not isinstance(labels, Tensor):
        raise InputError(
            f"A batch must hold a tensor named 'labels', and this one holds {sorted(inputs)}. "
            "Add that column, or a collator that makes it, such as DataCollatorForLanguageModeling."
        )
    return labels


def shifted(labels: Tensor) -> Tensor:
    """Each label at the position of the output before it."""
    return nn.functional.pad(labels[..., 1:], (0, 1), value=_IGNORED)


def shifts_labels(model: Any, inputs: Mapping[str, Any]) -> bool:
    """Whether the model's own loss shifts its labels. Most decoders do, BART's does not, and no attribute tells.

    So it is given only a first label, which a shift drops: the loss is then NaN or 0, whatever the weights are.
    """
    if not (hasattr(model, "can_generate") and model.can_generate()) or model.config.is_encoder_decoder:
        return False
    labels = torch.full_like(inputs["labels"], _IGNORED)
    labels[..., 0] = 1
    with rehearsal(model.parameters()), torch.no_grad():
        outputs = model(**{**inputs, "labels": labels})
    loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs[0]
    return not (isinstance(loss, Tensor) and loss.numel() == 1 and float(loss) > 0)


def count(targets: Tensor) -> Tensor:
    return (targets != _IGNORED).sum()


def losses_of(outputs: Any, targets: Tensor, loss_fn: LossFunction | None, *, half_precision: bool) -> Losses:
    """The losses of ``loss_fn``, or else the cross-entropies, which must average to the model's own loss."""
    values = (loss_fn or _cross_entropies)(outputs, targets)
    if not isinstance(values, Tensor) or values.shape != targets.shape:
        got = tuple(values.shape) if isinstance(values, Tensor) else values
        refuse("loss_fn's result", f"shaped like the targets, {tuple(targets.shape)}", got, 'Use reduction="none".')
    kept = (targets != _IGNORED).to(values.device).reshape(len(targets), -1)
    values = values.reshape(kept.shape).to(torch.promote_types(values.dtype, torch.float32))
    losses = Losses(values.masked_fill(~kept, 0.0), kept.long())
    own = outputs.get("loss") if loss_fn is None else None
    if own is not None:
        _check_mean(losses, own, _HALF_TOLERANCE if half_precision or own.itemsize < 4 else _SINGLE_TOLERANCE)
    return losses


def hits_of(outputs: Any, targets: Tensor) -> Tensor | None:
    """Whether each target is the likeliest class, shaped like `Losses`. None if the targets are no classes."""
    logits = outputs.get("logits") if isinstance(outputs, Mapping) else None
    if not isinstance(logits, Tensor) or not _are_classes(targets, logits):
        return None
    return (logits.argmax(-1).view(targets.shape) == targets.to(logits.device)).reshape(len(targets), -1).float()


def _are_classes(targets: Tensor, logits: Tensor) -> bool:
    return not targets.is_floating_point() and logits.numel() == targets.numel() * logits.shape[-1]


def _cross_entropies(outputs: Any, targets: Tensor) -> Tensor:
    logits = outputs.get("logits") if isinstance(outputs, Mapping) else None
    if not isinstance(logits, Tensor):
        raise InputError(f"The model's outputs have no 'logits'. {_WAY_OUT}")
    if not _are_classes(targets, logits):
        raise InputError(
            f"The labels, {targets.dtype} of shape {tuple(targets.shape)}, are not one class for each of the logits, "
            f"of shape {tuple(logits.shape)}. {_WAY_OUT}"
        )
    logits = logits.flatten(0, -2).to(torch.promote_types(logits.dtype, torch.float32))
    flat = targets.to(logits.device).flatten()
    return nn.functional.cross_entropy(logits, flat, ignore_index=_IGNORED, reduction="none").view(targets.shape)


@torch.no_grad()
def _check_mean(losses: Losses, own: Tensor, tolerance: float) -> None:
    """A model may shift its labels otherwise, or add a term. Training for another loss would go unnoticed."""
    ours, theirs = float(losses.mean()), float(own)
    if abs(ours - theirs) > tolerance * (1 + abs(theirs)):  # false for NaN, which is the criterion's business
        raise InputError(
            f"The model's own loss, {theirs:.6g}, is not the mean cross-entropy of its labels, {ours:.6g}. "
            f"It may add a term, such as a router's. {_WAY_OUT}"
        )
