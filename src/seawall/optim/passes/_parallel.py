"""What DistributedDataParallel and FSDP do to parameters and their gradients."""

from typing import TYPE_CHECKING, NoReturn, TypeGuard

from torch import Tensor

from seawall._core import InputError

if TYPE_CHECKING:
    from torch.distributed.tensor import DTensor


def is_sharded(tensor: object) -> "TypeGuard[DTensor]":
    """Whether it is a DTensor, without the slow import of that class."""
    return hasattr(tensor, "device_mesh")


def local(tensor: Tensor) -> Tensor:
    """The part that this rank holds, in the same memory."""
    return tensor.to_local() if is_sharded(tensor) else tensor


def in_bucket(gradient: Tensor | None) -> TypeGuard[Tensor]:
    """Whether the next backward may overwrite it even after ``.grad = None``, as under ``gradient_as_bucket_view``."""
    # The method is private. Without it, any gradient may be a view, which only costs a copy.
    return gradient is not None and getattr(gradient, "_is_view", lambda: True)()


def refuse_unequal_ranks(optimizer: str) -> NoReturn:
    """Raise the error for ranks that are not copies of one another."""
    raise InputError(
        f"The ranks hold different gradients or state, so {optimizer} cannot step them as one. Call the model through "
        "DistributedDataParallel, run the last backward outside no_sync, and load checkpoints on every rank. "
        "If the ranks train different models, give each model's own ranks as process_group."
    )
