"""From the losses, weights and labels that a user passes to flat tensors without masked rows."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seawall._core import InputError, check_unmasked
from seawall.risks.sets import SubgroupRows, widest_float
from seawall.subgroups import Membership, Subgroups, as_membership

# Below this ratio of weights, squared likelihood ratios leave float32's range.
_SMALLEST_SINGLE_WEIGHT = 1e-12


class Batch(NamedTuple):
    """The rows that count. ``losses`` keeps its autograd graph, and is float32 or float64."""

    losses: Tensor
    base: Tensor | None  # positive and summing to 1; None when all rows weigh the same
    labels: SubgroupRows | None
    kept: Tensor | None  # positions in the flattened input; None when no row is masked
    shape: torch.Size

    def restore(self, values: Tensor) -> Tensor:
        """Put one value for each kept row back into the input's shape, with 0 for masked rows."""
        if self.kept is not None:
            values = values.new_zeros(self.shape.numel()).index_copy_(0, self.kept, values)
        return values if len(self.shape) == 1 else values.view(self.shape)


def read_batch(losses: Any, sample_weight: Any = None, subgroups: Any = None) -> Batch:
    """Check and flatten a risk's arguments."""
    losses = read_losses(losses)
    flat = losses.flatten()  # unlike reshape, it leaves a vector's graph alone
    base = kept = labels = None
    weights = None if sample_weight is None else read_weights(sample_weight, losses)
    if weights is not None:
        base, kept = _base_probabilities(weights, flat.dtype)
    if subgroups is not None:
        membership = as_membership(subgroups)
        codes = read_labels(subgroups if membership is None else _codes(membership), losses)
        pairs = None if membership is None or membership.pairs is None else _as_tensor(membership.pairs)
        total = None if weights is None else float(weights.sum(dtype=widest_float(weights.device)))
        labels = SubgroupRows(codes if kept is None else codes[kept], pairs, total).to(flat.device)
    if kept is not None:
        flat = flat.index_select(0, kept)
    return Batch(flat, base, labels, kept, losses.shape)


def read_losses(losses: Any) -> Tensor:
    """Per-sample losses as a tensor of at least float32."""
    tensor = read_numbers("losses", losses)
    if tensor.ndim == 0:
        raise InputError(
            "losses must hold one loss for each sample, got a scalar. "
            'Compute the loss with reduction="none", and let the risk do the averaging.'
        )
    if tensor.numel() == 0:
        raise InputError(f"losses must hold at least one loss, got shape {tuple(tensor.shape)}. Skip empty batches.")
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()


def read_weights(sample_weight: Any, losses: Tensor) -> Tensor:
    """One weight for each loss, flat. Their values are not checked."""
    if isinstance(sample_weight, Subgroups):  # as an array it could pass for a mask
        raise InputError("sample_weight must hold numbers, got Subgroups. Those serve as subgroups= of WorstSubgroup.")
    return one_per_loss("sample_weight", read_numbers("sample_weight", sample_weight), losses)


def read_labels(subgroups: Any, losses: Tensor) -> Tensor:
    """One numeric label for each loss, flat. Text is numbered in order of appearance."""
    check_unmasked("subgroups", subgroups)
    try:
        labels = _as_tensor(subgroups)
    except (TypeError, ValueError, RuntimeError):
        labels = _number_labels(subgroups)
    return one_per_loss("subgroups", labels, losses)


def _as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values
    if hasattr(values, "__array__"):
        return torch.from_numpy(values.__array__().copy())
    tensor = torch.tensor(values, device="cpu")
    # Python's floats are doubles, whatever torch's default dtype is.
    return torch.tensor(values, dtype=torch.float64, device="cpu") if tensor.is_floating_point() else tensor


def read_numbers(name: str, values: Any) -> Tensor:
    if isinstance(values, list | tuple) and any(isinstance(item, Tensor) and item.requires_grad for item in values):
        raise InputError(f"{name} is a list of tensors, which would lose their gradients. Join them with torch.stack.")
    check_unmasked(name, values)
    try:
        tensor = _as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a tensor or an array of numbers, got {type(values).__name__}.") from error
    if tensor.is_complex():
        raise InputError(f"{name} must be real, got {tensor.dtype}.")
    return tensor


def _number_labels(subgroups: Any) -> Tensor:
    if not isinstance(subgroups, list | tuple) and not hasattr(subgroups, "__array__"):
        raise InputError(f"subgroups must be a tensor, array or list of labels, got {type(subgroups).__name__}.")
    try:
        return _codes(Membership.of(subgroups)).view(getattr(subgroups, "shape", -1))
    except TypeError as error:
        raise InputError("subgroups must hold one label for each sample, got nested lists. Pass an array.") from error


def _codes(membership: Membership) -> Tensor:
    """NaN for a missing label."""
    codes = _as_tensor(membership.codes)
    return codes if membership.missing < 0 else codes.float().masked_fill(codes == membership.missing, math.nan)


def one_per_loss(name: str, values: Tensor, losses: Tensor) -> Tensor:
    """Values for the losses or their leading axes, repeated for each loss, flat and on the losses' device."""
    if values.ndim == 0 or values.shape != losses.shape[: values.ndim]:
        raise InputError(
            f"{name} must be shaped like losses, {tuple(losses.shape)}, or like its leading axes, "
            f"got {tuple(values.shape)}. Give one entry for each sample."
        )
    values = values.detach()
    if values.dtype == torch.float64 and widest_float(losses.device) != torch.float64:
        if name == "subgroups" and bool(((values.float() - values).abs() > 0).any()):  # rounding might merge labels
            values = torch.where(values.isnan(), values, values.unique(return_inverse=True)[1])
        values = values.float()
    values = values.to(losses.device)
    padded_shape = values.shape + (1,) * (losses.ndim - values.ndim)
    return values.view(padded_shape).expand(losses.shape).reshape(-1)


def _base_probabilities(weights: Tensor, dtype: torch.dtype) -> tuple[Tensor | None, Tensor | None]:
    """The normalised positive weights, and where they are."""
    weights = weights.to(widest_float(weights.device))
    least, most = map(float, weights.aminmax())
    if not (least >= 0 and most < math.inf):
        raise InputError(
            f"sample_weight must be finite and not negative, got {most if least >= 0 else least}. "
            "Use a weight of 0 to leave a sample out."
        )
    if most == 0:
        raise InputError("sample_weight is zero everywhere, so no sample is left. Skip batches that are fully masked.")
    kept = None
    if least == 0:
        kept = weights.nonzero().squeeze(1)
        weights = weights[kept]
        least = float(weights.min())
    if least == most:
        return None, kept
    weights = weights / most
    base = weights / weights.sum()
    return base if least / most < _SMALLEST_SINGLE_WEIGHT else base.to(dtype), kept
