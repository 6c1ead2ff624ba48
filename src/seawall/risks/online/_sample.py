"""A batch as one part of a stream: its weights are not normalised, and its labels mean the same in every batch."""

from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks import read_batch, read_labels, read_losses, read_numbers, read_weights
from seawall.risks.online._transfer import HOST, moved
from seawall.subgroups import Subgroups


class Sample(NamedTuple):
    """The rows that are not masked."""

    given: Tensor  # the losses in the input's shape and on its device, with their autograd graph
    rows: Tensor  # the losses above their weights, in float64 on the host
    kept: Tensor | None  # positions in the flattened input, on the host; None when no row is masked

    @property
    def size(self) -> int:
        return self.rows.shape[1]

    def losses(self) -> Tensor:
        """Flat. Even none keep the graph, because under DistributedDataParallel every rank must run backward."""
        flat = self.given.reshape(-1)
        if self.kept is None:
            return flat
        return flat.index_select(0, self.kept.to(flat.device, non_blocking=flat.is_cuda))


def read_sample(losses: Any, sample_weight: Any, *, may_be_empty: bool) -> Sample:
    """Check and flatten a batch. One micro-batch, chunk or shard of several may be empty or fully masked."""
    if may_be_empty and isinstance(losses, Tensor) and losses.numel() == 0:
        return _no_rows(losses.to(torch.promote_types(losses.dtype, torch.float32)))
    given = read_losses(losses)
    copy, sample_weight = moved([given.detach(), sample_weight], HOST)
    flat = copy.reshape(-1).double()
    if sample_weight is None:
        return Sample(given, torch.stack([flat, torch.ones_like(flat)]), None)
    weights = read_weights(sample_weight, copy).double()
    if may_be_empty and not bool(weights.any()):
        return _no_rows(given)
    batch = read_batch(flat, weights)
    return Sample(
        given, torch.stack([batch.losses, weights if batch.kept is None else weights[batch.kept]]), batch.kept
    )


def _no_rows(given: Tensor) -> Sample:
    rows = torch.zeros(2, 0, dtype=torch.float64, device=HOST)
    return Sample(given, rows, rows.new_zeros(0, dtype=torch.long))


def refuse_empty_batch() -> NoReturn:
    """Raise the error for a batch whose parts are all empty."""
    raise InputError("There is no sample, or sample_weight is zero in the whole batch. Skip such batches.")


def read_subgroup_numbers(subgroups: Any, sample: Sample, n_subgroups: int) -> Tensor:
    """The label of each row of a sample on the host. A masked row's label may be anything, such as -100."""
    if sample.size == 0:
        return sample.rows.new_zeros(0, dtype=torch.long)
    rule = f"subgroups must be whole numbers from 0 to {n_subgroups - 1}"
    if isinstance(subgroups, Subgroups):
        raise InputError(
            f"{rule}, one for each sample. Cross the families into one label, or call the risk on each batch."
        )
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
