"""A batch as one part of a stream: its weights are not normalised, and its labels mean the same in every batch."""

from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from seawall._core import InputError
from seawall.risks import one_per_loss, read_batch, read_losses, read_numbers, read_weights
from seawall.risks.online._transfer import HOST, moved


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


def read_baseline(baseline: Any, sample: Sample) -> Tensor:
    """That of each row that is not masked."""
    if baseline is None or sample.size == 0:
        return torch.zeros_like(sample.rows[0])
    values = one_per_loss("baseline", read_numbers("baseline", baseline), sample.given).double()
    values = values if sample.kept is None else values[sample.kept]
    if not bool(values.isfinite().all()):
        raise InputError("baseline must be finite. Mask the rows that the reference model could not score.")
    return values
