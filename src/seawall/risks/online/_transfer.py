"""Moving small tensors between a device and the host, where each transfer may wait for all of the device's work."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

HOST = torch.device("cpu")


def moved(values: Sequence[Any], device: torch.device) -> list[Any]:
    """The values, with detached copies of the tensors that are elsewhere. Those of one device make one transfer."""
    result, away = list(values), dict[torch.device, list[int]]()
    for index, value in enumerate(values):
        if isinstance(value, Tensor) and value.device != device:
            away.setdefault(value.device, []).append(index)
    for indices in away.values():
        parts = [_bytes(values[index]) for index in indices]
        # CUDA has read the host's memory by the time the call returns. Other devices do not promise that.
        joined = torch.cat(parts).to(device, non_blocking=device.type == "cuda")
        for index, part in zip(indices, joined.split([len(part) for part in parts]), strict=True):
            result[index] = part.clone().view(values[index].dtype).view(values[index].shape)
    return result


def _bytes(tensor: Tensor) -> Tensor:
    return tensor.detach().reshape(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8)


def sent(values: Tensor, like: Tensor) -> Tensor:
    """The host's values in the dtype and on the device of ``like``. They are cast first, since MPS has no float64."""
    return values.to(like.dtype).to(like.device, non_blocking=like.is_cuda)
