"""A batch as one part of a stream: its weights are not normalised, and its labels mean the same in every batch."""

from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks import read_batch, read_labels, read_losses, read_numbers, read_weights
from seawall.risks.sets import widest_float


class Sample(NamedTuple):
    """The rows that are not masked, flat. ``losses`` keeps its autograd graph."""

    losses: Tensor
    weights: Tensor
    kept: Tensor | None  # positions in the flattened input; None when no row is masked
    given: Tensor  # the losses in the input's shape

    def rows(self, device: torch.device) -> Tensor:
        """The detached losses above their weights, in the device's widest float."""
        return torch.stack([self.losses.detach(), self.weights]).to(device, widest_float(device))


def read_sample(losses: Any, sample_weight: Any, *, may_be_empty: bool) -> Sample:
    """Check and flatten a batch. One micro-batch, chunk or shard of several may be empty or fully masked."""
    if may_be_empty and isinstance(losses, Tensor) and losses.numel() == 0:
        return _no_rows(losses.to(torch.promote_types(losses.dtype, torch.float32)))
    given = read_losses(losses)
    if sample_weight is None:
        flat = given.reshape(-1)
        return Sample(flat, torch.ones_like(flat), None, given)
    weights = read_weights(sample_weight, given).to(widest_float(given.device))
    if may_be_empty and not bool(weights.any()):
        return _no_rows(given)
    batch = read_batch(given.reshape(-1), weights)
    return Sample(batch.losses, weights if batch.kept is None else weights[batch.kept], batch.kept, given)


def _no_rows(given: Tensor) -> Sample:
    """It keeps the graph, because under DistributedDataParallel every rank must run backward."""
    losses = given.reshape(-1)[:0]
    return Sample(losses, losses.new_zeros(0), losses.new_zeros(0, dtype=torch.long), given)


def refuse_empty_batch() -> NoReturn:
    """Raise the error for a batch whose parts are all empty."""
    raise InputError("There is no sample, or sample_weight is zero in the whole batch. Skip such batches.")


def read_subgroup_numbers(subgroups: Any, sample: Sample, n_subgroups: int) -> Tensor:
    """The label of each row of ``sample``. A masked row's label may be anything, such as -100."""
    if len(sample.losses) == 0:
        return sample.losses.new_zeros(0, dtype=torch.long)
    rule = f"subgroups must be whole numbers from 0 to {n_subgroups - 1}"
    try:
        # Text would be numbered anew in each batch.
        numbers = read_numbers("subgroups", subgroups)
    except InputError as error:
        raise InputError(f"{rule}, the same in every batch. Number the subgroups once, for the whole data.") from error
    labels = read_labels(numbers, sample.given)
    labels = labels if sample.kept is None else labels[sample.kept]
    whole = labels.long().clamp(0, n_subgroups - 1)
    if not torch.equal(whole, labels):
        raise InputError(f"{rule}, got {labels[whole != labels][0].item()}. Number them from 0, or raise n_subgroups.")
    return whole
