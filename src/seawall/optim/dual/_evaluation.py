"""Calling the user's loss functions, and turning their losses into weighted gradients."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seawall._core import InputError, refuse
from seawall._core.ranks import Ranks
from seawall.optim.passes import rehearsal
from seawall.optim.tensors import working_dtype
from seawall.risks.online import Sample, read_sample, refuse_empty_batch, sent

LossFunction = Callable[[], Tensor | tuple[Tensor, Any]]
Gradients = dict[Tensor, Tensor]

ANOTHER_BATCH = (
    "loss_fn gave another batch when it was called again. Draw the batch outside it, and take any "
    "randomness within it from torch's default generator, which is replayed."
)
_REPEAT_TOLERANCE = 0.05  # wide enough for half precision and for kernels that are not deterministic


class NotFinite(Exception):
    """The step cannot be taken. The message says what was not finite."""


def read_chunks(name: str, functions: object) -> list[LossFunction]:
    """One batch as a list of its chunks."""
    chunks: list[Any] = list(functions) if isinstance(functions, Sequence) else [functions]
    if not chunks or not all(map(callable, chunks)):
        advice = "The optimizer calls backward itself: use optimizer.step(lambda: per_sample_losses)."
        refuse(name, "a function that returns per-sample losses, or a list of them", type(functions).__name__, advice)
    return chunks


class Batches(NamedTuple):
    """What one step is given."""

    chunks: list[LossFunction]
    dual_chunks: list[LossFunction] | None
    parameters: list[Tensor]
    ranks: Ranks

    def check_ranks_match(self) -> None:
        """Each call of a DistributedDataParallel model may communicate, so unequal counts would hang."""
        counts = self.ranks.each(len(self.chunks), len(self.dual_chunks or ()))
        for name, each in zip(("loss_fn", "dual_loss_fn"), counts, strict=True):
            if len(set(each)) > 1:
                advice = "Fill the shorter lists with chunks that have no rows."
                refuse(name, "as many functions on every rank", list(map(int, each)), advice)


class Evaluation:
    """A step's batches at the present parameters, joined over the ranks.

    Attributes:
        rows: The losses of the unmasked samples above their weights.
        dual_rows: Likewise, for the threshold's step.
        all_rows: Both, the parameters' batch first.
    """

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        separate = None
        if batches.dual_chunks is not None:
            with torch.no_grad():
                _, separate, _ = _evaluate(batches.dual_chunks, batches.ranks)
            torch.clear_autocast_cache()  # or an enclosing autocast would reuse casts that have no graph
        if len(batches.chunks) == 1:
            self._samples, self.rows, self._own = _evaluate(batches.chunks, batches.ranks)
        else:
            # A sample's weight depends on all chunks, and only one chunk's graph may be alive at a time.
            with rehearsal(batches.parameters), torch.no_grad():
                self._samples, self.rows, self._own = _evaluate(batches.chunks, batches.ranks)
        self.dual_rows = self.rows if separate is None else separate
        self.all_rows = self.rows if separate is None else torch.cat([self.rows, separate], 1)

    def scalar(self, value: float) -> Tensor:
        """A number in the losses' dtype and on their device."""
        return self._samples[0].given.new_tensor(value)

    def gradients(self, coefficients: Tensor) -> Gradients:
        """The gradient of the losses' sum with these coefficients, for each parameter that it depends on."""
        for parameter in self._batches.parameters:
            parameter.grad = None
        own = self._batches.ranks.size * coefficients[self._own]  # DistributedDataParallel divides by it again
        parts = own.split([sample.size for sample in self._samples])
        for chunk, sample, part in zip(self._batches.chunks, self._samples, parts, strict=True):
            losses = sample.losses() if len(parts) == 1 else _call_again(chunk, sample)
            if not losses.requires_grad:
                raise InputError("The losses do not depend on any parameter. Do not detach them in loss_fn.")
            losses.backward(sent(part, losses))
        return {each: _dense(each.grad) for each in self._batches.parameters if each.grad is not None}


def check_repeated(same: bool) -> None:
    if not same:
        raise InputError(ANOTHER_BATCH)


def _dense(gradient: Tensor) -> Tensor:
    return gradient.detach().to_dense().to(working_dtype(gradient.dtype))


def _call(function: LossFunction) -> Sample:
    result = function()
    if result is None or (isinstance(result, tuple) and len(result) != 2):
        got = "None" if result is None else f"a tuple of {len(result)}"
        raise InputError(f"loss_fn must return per-sample losses or (losses, sample_weight), got {got}.")
    losses, weights = result if isinstance(result, tuple) else (result, None)
    return read_sample(losses, weights, may_be_empty=True)


def _call_again(function: LossFunction, first: Sample) -> Tensor:
    second = _call(function)
    check_repeated(second.size == first.size)
    check_repeated(not (second.rows[0] - first.rows[0]).norm() > _REPEAT_TOLERANCE * first.rows[0].norm())
    return second.losses()


def _evaluate(chunks: list[LossFunction], ranks: Ranks) -> tuple[list[Sample], Tensor, slice]:
    """This rank's samples, the rows of all ranks, and which of them are this rank's."""
    with ranks.before_join():
        samples = [_call(chunk) for chunk in chunks]
    rows, own = ranks.join(torch.cat([sample.rows for sample in samples], 1))
    if rows.shape[1] == 0:
        refuse_empty_batch()
    if not bool(rows[0].isfinite().all()):
        raise NotFinite("A loss is NaN or infinite")
    return samples, rows, own
